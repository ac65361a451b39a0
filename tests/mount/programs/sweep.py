"""sweep HASTY_MOUNT OPERATION...: spoils each request of each operation, in each way.

A clean run shows which requests an operation makes. Stalls are tried on HASTY_MOUNT, which has
short timeouts, and all else on $MNT, where no deadline passes on a busy machine.
"""
import concurrent.futures
import errno
import pathlib
import sys
import time

import operations
from rig import MNT, descriptors, eventually, fake, is_tidy, requests

FACTS_FRESH_S = 3.1
POOLED_CONNECTIONS = 16
SPOILERS = ("reset", "lost_reply", "status", "html", "truncated", "wrong_type")
WORK_IS_DONE = ("lost_reply", "truncated", "wrong_type")
REPEATED = ("list", "get", "create", "fork", "patch", "extend", "destroy", "download", "upload",
            "usage", "top", "ports", "previews", "snapshots", "unpublish", "unsnapshot")
CONFIRMED_BY_LOOKING = ("create", "fork", "patch", "pause", "stop", "resume", "destroy", "publish",
                        "unpublish", "snapshot", "unsnapshot", "restore", "extend")


class Trial:
    """One operation, with a fault in the `nth` request of a route, or lasting from there on."""

    def __init__(self, operation, route=None, nth=1, fault=None, lasting=False):
        self.operation, self.route, self.nth = operation, route, nth
        self.fault, self.lasting = fault, lasting

    def __str__(self):
        return (f"{type(self.operation).__name__}, {self.route} {self.nth}, {self.fault}"
                f"{' lasting' * self.lasting}")

    def is_harmless(self):
        route, fault = self.route, self.fault
        if not fault or route == "terminal_delete":
            return True
        if self.operation.on_channel and route in ("terminal", "socket"):  # it is tried again
            falls_back = isinstance(self.operation, (
                operations.ChannelCommand, operations.BrowserVerb, operations.Fetch))
            return falls_back or (fault != "stall" and (fault, route) != ("429", "socket"))
        if route == "get" and isinstance(self.operation, operations.Extend):  # it is done by then
            return True
        if fault in ("429", "stall"):
            return fault == "429" and route != "socket"
        if route == "download" and fault in ("html", "truncated", "wrong_type"):
            return fault == "wrong_type"  # it is no JSON; the others are found by their size
        if route in REPEATED and not self.lasting:
            return True
        if route == "upload":  # its reply's body means nothing
            return fault in ("truncated", "wrong_type")
        if route == "extend" and isinstance(self.operation, operations.Extend):
            return fault == "wrong_type"
        return route in CONFIRMED_BY_LOOKING and fault in WORK_IS_DONE

    def batch(self):
        """A refusal that looks like the limit on terminals must find no unused channel to close."""
        if self.operation.on_channel and (self.fault, self.route) == ("429", "socket"):
            return "refusals"
        return "stalls" if self.fault == "stall" else "others"

    def expected(self):
        if self.is_harmless():
            return "success"
        if not self.operation.has_errno:
            return "failure"
        if self.route == "stream" and self.fault != "status":  # it may have run
            return self.operation.lost
        return {"stall": "ETIMEDOUT", "429": "EBUSY"}.get(self.fault, "EIO")

    def requests(self):
        return requests(**self.operation.filter)[self.earlier:]

    def run(self):
        operation = self.operation
        self.earlier = len(requests(**operation.filter))
        if self.fault:
            fake("fault", self.fault, route=self.route, nth=self.nth, count=int(not self.lasting),
                 retry_after=0, **operation.filter)
        errors = operation.errors()
        try:
            operation.run()
            outcome = "success"
            assert operation.effects() == 1, "it reported a success that did not happen"
        except OSError as error:
            outcome = errno.errorcode.get(error.errno, "failure")
            news = operation.errors().splitlines()
            assert any("; " in line and line not in errors for line in news), "nothing in errors"
        self.routes = [each["route"] for each in self.requests()]
        if not any("spoilt" in each for each in self.requests()):
            # A slow clean run may have asked once more for what had gone stale meanwhile.
            assert not self.fault or (self.route in ("get", "exec") and self.nth > 1), "no fault"
            self.fault = None
        # A command's own stream may tell of its death before the kill's reply is missed.
        is_race = isinstance(operation, operations.Kill) and self.fault in WORK_IS_DONE
        is_race = is_race and self.route == "exec" and outcome == "success"
        assert outcome == self.expected() or is_race, f"{outcome}, not {self.expected()}"

    def finish(self):
        self.operation.finish()
        assert self.operation.effects() <= 1, "the work was done twice"


def attempt(trial, step):
    try:
        step(trial)
        return True
    except (AssertionError, OSError) as problem:
        routes = [each["route"] for each in trial.requests()]
        print(f"{trial}: {problem!r} after {routes}", trial.operation.errors().splitlines()[-1:],
              flush=True)
        return False


def run_together(trials):
    """Returns the number of failures."""
    with concurrent.futures.ThreadPoolExecutor(16 if trials[0].fault == "stall" else 4) as pool:
        passed = list(pool.map(lambda trial: attempt(trial, Trial.run), trials))
    fake("clear")
    passed += [attempt(trial, Trial.finish) for trial in trials]
    eventually(lambda: is_tidy(trials[0].operation.mount), "nothing is left on the service")
    return passed.count(False)


def run_all(trials):
    for trial in trials:
        trial.operation.enter()
    if trials[0].operation.filter:
        batches = [[trial for trial in trials if trial.batch() == batch]
                   for batch in ("others", "refusals", "stalls")]
    else:
        batches = [[trial] for trial in trials]
    failures, listings = 0, None
    for batch in filter(None, batches):
        for trial in batch:
            trial.operation.prepare()
        # What the mount has learnt must go stale, so that it asks the same as in the clean run.
        if batch[0].operation.filter or batch[0].route in (None, "list"):
            known, listings = listings, sum("spoilt" not in each for each in requests(route="list"))
            time.sleep(FACTS_FRESH_S if listings != known else 0)
        failures += run_together(batch)
    return failures


def spoilt_trials(clean, hasty_mount):
    kind, routes = type(clean.operation), clean.routes
    assert routes, f"{kind.__name__} made no request"
    for index, route in enumerate(routes):
        if kind.only_route not in (None, route):
            continue
        nth = routes[:index + 1].count(route)
        yield Trial(kind(hasty_mount), route, nth, "stall")
        yield Trial(kind(MNT), route, nth, "429")
        for fault in SPOILERS:
            if route != "list" or kind is operations.List:  # each success there costs a wait
                yield Trial(kind(MNT), route, nth, fault)
            if route in REPEATED + ("terminal_delete",):
                yield Trial(kind(MNT), route, nth, fault, lasting=True)


def main(hasty_mount, *names):
    mounts = (MNT, pathlib.Path(hasty_mount))
    clean = [Trial(getattr(operations, name)(MNT)) for name in names]
    assert run_all(clean) == 0
    ceiling = descriptors() + POOLED_CONNECTIONS
    trials = [trial for each in clean for trial in spoilt_trials(each, mounts[1])]
    failures = run_all(trials)
    eventually(lambda: all(descriptors(mount) <= ceiling for mount in mounts), "flat descriptors")
    print(f"{failures} failures in {len(trials)} trials")
    return failures > 0


sys.exit(main(*sys.argv[1:]))

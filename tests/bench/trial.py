"""Runs a job through the mount and through its peers, checks what each did, and prints the row.

A job's shell lines start in an empty directory, with these variables:
  SAMPLES  the originals
  GUEST    the job's real directory in the guest, for checks
  THERE    the same, through the mount
  REMOTE   the words that run a shell line in the guest, which sees that directory as DIR
  SSH_FLAGS, SSH_HOST  the parts of REMOTE, if that is ssh
"""
import concurrent.futures
import contextlib
import math
import os
import pathlib
import signal
import subprocess
import tempfile
import threading
import typing

import table
import ways
from link import BROADBAND, Cost, linked
from rig import SCRATCH
from samples import SAMPLES, sample

PEER_SECONDS = 30
MOUNT_SECONDS = 300
# What ends sooner is noisy and cheap, so it runs three times.
BRIEF_SECONDS = 1.5
MOUNTS = {"sshfs": ways.sshfs, "rclone": ways.rclone}
has_peers = True


class Job(typing.NamedTuple):
    line: str
    given: tuple = ()  # the samples that the guest has
    check: str = ""  # by default, the line must print what it prints on the real directory
    before: str = ""  # through the same way, and not timed


class Outcome(typing.NamedTuple):
    cost: Cost
    fault: str = ""  # why the time is not that of a finished job

    def rank(self):
        return math.inf if self.fault else self.cost.seconds

    def __str__(self):
        return self.fault or table.duration(self.cost.seconds)


class Trial:
    def __init__(self, way, guest, here):
        self.way, self.guest, self.here = way, guest, here
        self.there = way.workspace and way.workspace / guest.name
        words = way.remote.split()
        self.variables = {"SAMPLES": SAMPLES, "GUEST": guest, "THERE": self.there, "BOX": way.box,
                          "REMOTE": way.remote, "SSH_FLAGS": " ".join(words[1:-1]),
                          "SSH_HOST": words and words[-1],
                          "DIR": way.remote_workspace and way.remote_workspace / guest.name}

    @contextlib.contextmanager
    def started(self, line, stdout=subprocess.DEVNULL, stdin=subprocess.DEVNULL, **variables):
        variables = {name: str(value) for name, value in (self.variables | variables).items()
                     if value}
        with subprocess.Popen(["bash", "-eo", "pipefail", "-c", line], cwd=self.here, stdin=stdin,
                              stdout=stdout, env=os.environ | variables,
                              stderr=None if self.way.box else subprocess.DEVNULL,
                              start_new_session=True) as process:
            try:
                yield process
            finally:
                kill(process)

    def shell(self, line, seconds=MOUNT_SECONDS, **how):
        """Returns the line's status, which is that of SIGKILL if it has run out of time."""
        with self.started(line, **how) as process:
            limit = threading.Timer(seconds, kill, [process])
            limit.start()
            status = process.wait()
            limit.cancel()
        return status

    def is_right(self, job):
        if job.check:
            return self.shell(job.check) == 0
        return self.shell(f"({job.line}) | cmp - output; test -s output", THERE=self.guest) == 0

    def run(self, job, seconds=MOUNT_SECONDS):
        statuses = [self.shell(job.before)] if job.before else []
        with open(self.here / "output", "w") as output:
            cost = self.way.relay.cost(
                lambda: statuses.append(self.shell(job.line, seconds, stdout=output)))
        if statuses[-1] == -signal.SIGKILL:
            return Outcome(cost, f"over {seconds} s")
        if any(statuses):
            return Outcome(cost, f"fails after {table.duration(cost.seconds)}")
        return Outcome(cost, "" if self.is_right(job) else "is wrong")


def kill(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@contextlib.contextmanager
def prepared(site, connect, given=()):
    """Yields a trial with a new connection and directories of its own, so nothing is cached."""
    with tempfile.TemporaryDirectory(dir=site.far.workspace) as guest, \
            tempfile.TemporaryDirectory(dir=SCRATCH) as here:
        os.chmod(guest, 0o755)
        for name in given:
            subprocess.run(["cp", "-a", sample(name), guest], check=True)
        site.far.give_to_guest(guest)
        with connect(site) as way:
            yield Trial(way, pathlib.Path(guest), pathlib.Path(here))


def measure(site, connect, job, seconds):
    def once():
        with prepared(site, connect, job.given) as trial:
            return trial.run(job, seconds)

    outcomes = [once()]
    if outcomes[0].rank() < BRIEF_SECONDS:
        outcomes += once(), once()
    outcomes.sort(key=Outcome.rank)
    return outcomes[-1] if outcomes[-1].fault else outcomes[len(outcomes) // 2]


class Race(typing.NamedTuple):
    own: Outcome
    peers: dict

    def trips_at_most(self, limit):
        return table.at_most(self.own.cost.trips, limit, " round trips")

    def of_best_peer(self, limit=None):
        best = min(self.peers.values(), key=Outcome.rank, default=None)
        if not best or best.fault:
            return ""
        ratio = self.own.cost.seconds / best.cost.seconds
        return table.at_most(ratio, limit, "×") if limit else f"{table.number(ratio)}×"

    def report(self, work, *results):
        if self.own.fault:
            raise RuntimeError(f"{work}: the mount {self.own.fault}")
        _, trips, down, up = self.own.cost
        peers = sorted(self.peers.items(), key=lambda peer: peer[1].rank())
        table.row(work, f"{self.own}, {trips:,} trip{'s' * (trips != 1)}, "
                  f"{table.traffic(down + up)}", *results, peers=table.listed(dict(peers), str))


def race(job, peers, connect=ways.mount, link=BROADBAND):
    """`peers` gives each one's name its way and its job. They wait for their links far more than
    for a core, so they run at once, after the mount has run alone."""
    with linked(link) as site, concurrent.futures.ThreadPoolExecutor() as pool:
        own = measure(site, connect, job, MOUNT_SECONDS)
        others = {name: pool.submit(measure, site, *peer, PEER_SECONDS)
                  for name, peer in peers.items() if has_peers}
        return Race(own, {name: other.result() for name, other in others.items()})


def on_mounts(job):
    return {name: (connect, job) for name, connect in MOUNTS.items()}


def over_ssh(name, job, line):
    return {name: (ways.compressed_ssh, job._replace(line=line, before=""))}

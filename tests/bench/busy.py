"""Small calls while a transfer or a flood fills the link."""
import functools
import statistics
import time

import trial
import ways
from latency import keyboard
from link import BROADBAND, SLOW, linked, timed
from samples import sample
from table import at_most, duration, listed, number, row
from trial import prepared

ROUNDS = 3
CALL_SECONDS = 10
IN_TERMINAL = "exec 3<>$BOX/pty/new; echo '{}' >&3; exec cat <&3"
# Each load's line for the mount, and for ssh.
LOADS = {
    "a file going out": ("cat $THERE/huge", '$REMOTE "cat $DIR/huge"'),
    "a file going in": ("cat $SAMPLES/huge >$THERE/copy",
                        '$REMOTE "cat >$DIR/copy" <$SAMPLES/huge'),
    "a command's output": ('$REMOTE "cat $DIR/huge"',) * 2,
    "`yes` in a terminal": (IN_TERMINAL.format("yes"), "$REMOTE -tt yes"),
    "random text in a terminal": (IN_TERMINAL.format("base64 /dev/urandom"),
                                  "$REMOTE -tt base64 /dev/urandom"),
}


def call(each, line):
    """A call that fails counts as one that never ends."""
    statuses = []
    seconds, = timed(lambda: statuses.append(each.shell(line, CALL_SECONDS)))
    return CALL_SECONDS if statuses[0] else seconds


def small_calls(each, press, rounds):
    calls = {"key": lambda _: timed(press)[0],
             "command": lambda _: call(each, "$REMOTE 'echo done' | grep -x done")}
    if each.there:
        calls["save"] = lambda name: call(each, f"echo x >$THERE/{name}; grep x $GUEST/{name}")
    times = {name: [] for name in calls}
    for turn in range(rounds):
        for name, work in calls.items():
            if CALL_SECONDS not in times[name]:
                times[name].append(min(work(turn), CALL_SECONDS))
    return {name: statistics.median_high(values) for name, values in times.items()}


def under_load(site, connect, line, rounds):
    """Returns each call's time, and the Mbit/s that crossed meanwhile."""
    with prepared(site, connect) as each, keyboard(each.way) as press:
        (each.guest / "huge").hardlink_to(sample("huge"))
        each.shell("test -z $THERE || ls $THERE")
        with each.started(line) as load:
            time.sleep(1 + site.link.round_trip_ms / 100)  # for queues and read-ahead to fill
            times = {}
            cost = each.way.relay.cost(lambda: times.update(small_calls(each, press, rounds)))
            if load.poll() is not None and CALL_SECONDS not in times.values():
                raise RuntimeError(f"`{line}` ended before the calls did")
    return times, max(cost.down, cost.up) * 8 / 1e6 / cost.seconds


def capped(seconds):
    return f"over {CALL_SECONDS} s" if seconds == CALL_SECONDS else duration(seconds)


def beside(link, where):
    @functools.cache
    def of_ssh(line):
        times, _ = under_load(site, ways.compressed_ssh, line, 1 if link == SLOW else ROUNDS)
        return "`ssh -C`: " + listed(times, capped)

    with linked(link) as site:
        for load, (own_line, ssh_line) in LOADS.items():
            times, rate = under_load(site, ways.mount, own_line, ROUNDS)
            row(f"Beside {load}{where}", f"{listed(times, capped)}; {number(rate)} Mbit/s",
                at_most(max(times.values()) * 1000 / link.round_trip_ms, 3, " round trips"),
                peers=of_ssh(ssh_line) if trial.has_peers else "")


def busy_link():
    beside(BROADBAND, "")


def busy_slow_link():
    beside(SLOW, ", at 1 Mbit/s and 300 ms")

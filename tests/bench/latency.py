"""How soon a small thing is answered: on a quiet link, after a rest, and after a break."""
import contextlib
import functools
import os
import socket
import statistics
import subprocess
import sys
import time

import trial
import ways
from link import BROADBAND, LOOPBACK, linked, read_until, timed
from rig import STALE_SECONDS, Process
from table import at_most, duration, row
from trial import Job, Race, prepared

REST_SECONDS = 130  # between two pings, as one that is under way would add a round trip
INSTALL_KB = 211  # what the program took with no zlib in it, as plain base64
COMMAND = Job("$REMOTE 'echo done'", check="grep -qx done output")
ECHO = "stty raw -echo; echo RE''ADY; exec cat"
SERVER_PORT, LOCAL_PORT = 3000, 4000
SERVER = f"""
import socket
listener = socket.create_server(("127.0.0.1", {SERVER_PORT}))
print(flush=True)
while True:
    with listener.accept()[0] as link:
        link.sendall(link.recv(1))
"""


@contextlib.contextmanager
def keyboard(way):
    """Yields a function that types a key into `cat` in a terminal, and waits for it."""
    with contextlib.ExitStack() as stack:
        if way.box:
            into = back = os.open(way.box / "pty/new", os.O_RDWR)
            stack.callback(os.close, into)
            os.write(into, f"{ECHO}\n".encode())
        else:
            shell = stack.enter_context(Process(*way.remote.split(), "-tt", ECHO)).process
            into, back = shell.stdin.fileno(), shell.stdout.fileno()
        read_until(back, b"READY\n")

        def press():
            os.write(into, b"x")
            read_until(back, b"x")

        yield press


def beside_ssh(link, sample):
    """`sample` takes a way and returns durations. Returns the mount's median, and ssh's cell."""
    def median(connect):
        with connect(site) as way:
            return statistics.median(sample(way))

    with linked(link) as site:
        return median(ways.mount), f"ssh {duration(median(ways.ssh))}" if trial.has_peers else ""


def trips_at_most(seconds, limit, link=BROADBAND):
    """By the clock. A quarter of a round trip is left for the programs' own work."""
    return at_most(round(seconds * 1000 / link.round_trip_ms - 0.25), limit, " round trips")


def command():
    with linked(BROADBAND) as site, contextlib.ExitStack() as stack:
        contenders = {"mount": ways.mount, **({"ssh": ways.ssh} if trial.has_peers else {})}
        trials = {name: stack.enter_context(prepared(site, connect))
                  for name, connect in contenders.items()}
        for work, rest in (("A command", STALE_SECONDS),
                           ("The same, after two minutes of rest", REST_SECONDS)):
            time.sleep(rest)
            outcomes = {name: each.run(COMMAND) for name, each in trials.items()}
            result = Race(outcomes.pop("mount"), outcomes)
            result.report(work, result.trips_at_most(1))


def first_command():
    job = COMMAND._replace(before=f"sleep {STALE_SECONDS}")
    unconnected = functools.partial(ways.mount, is_open=False)
    with linked(BROADBAND) as site:
        with prepared(site, unconnected) as own:
            first = own.run(job)
        closed = trial.measure(site, unconnected, job, trial.MOUNT_SECONDS)
        listed = trial.measure(site, unconnected, COMMAND._replace(before="ls $BOX/.."),
                               trial.MOUNT_SECONDS)
        peers = {"ssh with no master": trial.measure(
            site, functools.partial(ways.ssh, is_open=False), COMMAND, trial.PEER_SECONDS)
            } if trial.has_peers else {}
    result = Race(closed, peers)
    result.report("A command, with the channel closed", result.trips_at_most(4))
    result = Race(listed, peers)
    result.report("The same, within 3 s of a listing of the account", result.trips_at_most(4))
    install = first.cost.up - closed.cost.up
    Race(first, peers).report("A sandbox's first command, which installs the guest's program",
                              at_most(install / 1e3, INSTALL_KB, " KB for that"))


def terminal():
    def first_byte(way):
        began = time.perf_counter()
        if way.box:
            with open(way.box / "pty/new", "r+b", buffering=0) as shell:
                shell.read(1)
                return time.perf_counter() - began
        with Process(*way.remote.split(), "-tt", "sh") as shell:
            shell.process.stdout.read(1)
            return time.perf_counter() - began

    own, peer = beside_ssh(BROADBAND, lambda way: [first_byte(way) for _ in range(5)])
    row("A new terminal's first byte", duration(own), trips_at_most(own, 1), peers=peer)


def keystroke():
    def type_keys(way):
        with keyboard(way) as press:
            return [timed(press)[0] for _ in range(2000)]

    own, peer = beside_ssh(LOOPBACK, type_keys)
    row("A keystroke's echo, on loopback", duration(own), peers=peer)


def exchange(port):
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.sendall(b"x")
        if link.recv(1) != b"x":
            raise RuntimeError("the forwarded connection ended")


def forward():
    def connect(way):
        port = LOCAL_PORT + bool(way.box)
        if way.box:
            (way.box / "ctl").write_text(f"forward {SERVER_PORT} {port}\n")
        else:
            subprocess.run([*way.remote.split(), "-Oforward", f"-L{port}:127.0.0.1:{SERVER_PORT}"],
                           check=True)
        with Process("nsenter", f"--net={way.relay.network}", sys.executable, "-c",
                     SERVER) as server:
            server.read_line()
            return [timed(lambda: exchange(port))[0] for _ in range(20)]

    own, peer = beside_ssh(BROADBAND, connect)
    row("A forwarded port's first reply", duration(own), trips_at_most(own, 1), peers=peer)


def reset():
    def type_after_reset():
        time.sleep(2)  # so that the sandbox's state has to be asked for again
        site.relay.tell("reset")
        return timed(press)[0]

    with linked(BROADBAND) as site, ways.mount(site) as way, keyboard(way) as press:
        own = statistics.median(type_after_reset() for _ in range(3))
    row("From a reset to a keystroke's echo", duration(own), at_most(own * 1000, 500, " ms"))


def dead_link():
    def save(connect):
        with prepared(site, connect) as each:
            each.shell("echo old >$THERE/f; sleep 1")
            each.way.relay.tell("silence")
            return each.run(Job("echo new | cat >$THERE/f", check="grep -qx new $GUEST/f"), 60)

    with linked(BROADBAND) as site:
        result = Race(save(ways.mount), {"sshfs with `reconnect`": save(
            lambda site: ways.sshfs(site, "-oreconnect,ServerAliveInterval=1"))
            } if trial.has_peers else {})
    result.report("A save over a link that has died silently",
                  at_most(result.own.cost.seconds, 5, " s"))

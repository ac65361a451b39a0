"""How fast a terminal is."""
import contextlib
import functools
import time

from files import STALE_SECONDS
from rig import SCHEMES, Client, Mount, Server, interleave, one_core
from table import at_least, at_most, p50, p99, row

WAYS = ("mount", "floor", "peer", "bare")
TRANSFER_SIZE = 8 << 20
CROWD = 5000
KEY_PAUSE_US = 1000


@contextlib.contextmanager
def connected(scheme, *ways):
    """Yields a client for each way, with a terminal open on one server."""
    with Server(scheme) as server, Mount(server) as mount, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(way, server, mount)) for way in ways]
        for client in clients:
            client.run("open")
        yield clients


def race(rounds, names, clients, *command):
    return interleave(rounds, **{name: functools.partial(client.run, *command)
                                 for name, client in zip(names, clients)})


def keystroke():
    for scheme in SCHEMES:
        with one_core(), connected(scheme, *WAYS) as clients:
            times = p50(race(40, WAYS, clients, "type", 500))
        row(f"Keystroke round trip, p50, {scheme}", times, "µs",
            at_most(times["mount"] / times["floor"], 1.7, "× floor"))


def crowd():
    for scheme in SCHEMES:
        with one_core(), Server(scheme) as server, Mount(server) as one, Mount(server) as many, \
                Client("mount", server, one) as alone, Client("mount", server, many) as crowded:
            alone.run("open")
            crowded.run("open")
            before = many.resident_bytes()
            with many.terminals(CROWD, at_once=4):
                each = (many.resident_bytes() - before) / CROWD
                times = p50(race(40, ("crowded", "alone"), (crowded, alone), "type", 500))
        row(f"Keystroke beside 5,000 terminals, p50, {scheme}", times, "µs",
            at_most(times["crowded"] / times["alone"], 1.1, "× alone"))
        row(f"Memory for each idle terminal, {scheme}", {"mount": each}, "KiB",
            at_most(each / 1024, 40, " KiB"))


def flood():
    def type_beside(typist, flooder):
        with flooder.meanwhile("flood"):
            return typist.run("type", 200, KEY_PAUSE_US)

    for scheme in SCHEMES:
        with connected(scheme, "mount", "mount", "floor", "floor") as clients:
            samples = interleave(10, mount=functools.partial(type_beside, *clients[:2]),
                                 floor=functools.partial(type_beside, *clients[2:]))
        times = p99(samples)
        row(f"Keystroke beside a flood, p50, {scheme}", p50(samples), "µs")
        row(f"Keystroke beside a flood, p99, {scheme}", times, "µs",
            at_most(times["mount"] / times["floor"], 1.5, "× floor"))


def throughput():
    for scheme in SCHEMES:
        with one_core(), connected(scheme, *WAYS) as clients:
            for direction in ("download", "upload"):
                times = p50(race(35, WAYS, clients, direction, TRANSFER_SIZE))
                rates = {way: TRANSFER_SIZE / time for way, time in times.items()}
                row(f"Terminal {direction}, {scheme}", rates, "MB/s",
                    at_least(rates["mount"] / rates["floor"], 0.9, "× floor"),
                    at_least(rates["mount"] / rates["peer"], 1, "× peer"))


def first_byte():
    def start_and_end(client, server, requests):
        with server.counting() as calls:
            durations = client.run("open")
            client.run("close")
            time.sleep(0.004)  # the mount deletes it after the close has returned
        requests.append(calls.total())
        return durations

    for scheme in SCHEMES:
        requests = {"mount": [], "peer": []}
        with one_core(), Server(scheme) as server, Mount(server) as mount, \
                Client("mount", server, mount) as files, Client("peer", server) as peer:
            times = p50(interleave(
                200, mount=functools.partial(start_and_end, files, server, requests["mount"]),
                peer=functools.partial(start_and_end, peer, server, requests["peer"])))
            time.sleep(STALE_SECONDS)
            start_and_end(files, server, after_pause := [])
        row(f"`pty/new` to the first byte, p50, {scheme}", times, "ms",
            at_most(times["mount"] / times["peer"], 1.1, "× peer"))
        each = p50(requests)
        row(f"Requests for a terminal, {scheme}", each, "",
            at_most(each["mount"] - each["peer"], 0, " extra"),
            "on an idle mount, " + at_most(after_pause[0] - each["peer"], 0, " extra"))

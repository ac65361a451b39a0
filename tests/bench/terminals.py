"""How fast a terminal is."""
import contextlib
import functools
import time

from channel import await_word, frame
from files import STALE_SECONDS
from link import LOOPBACK, linked
from rig import SCHEMES, Bridge, Client, Mount, Server, interleave, one_core
from table import at_least, at_most, p50, row

WAYS = {"mount": "mount", "direct": "floor", "Node": "peer", "bare": "bare"}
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


def cpu_for_each_key(daemon, client):
    before = daemon.cpu_seconds()
    client.run("type", 500)
    return [(daemon.cpu_seconds() - before) / 500]


def keystroke():
    for scheme in SCHEMES:
        with one_core(), Server(scheme) as server, Mount(server) as mount, \
                Bridge(server.url) as bridge, Client("mount", server, mount) as files, \
                Client("mount", server, bridge) as bridged, Client("peer", server) as peer, \
                Client("floor", server) as floor:
            clients = {"mount": files, "bridge": bridged, "direct": floor, "Node": peer}
            for client in clients.values():
                client.run("open")
            times = p50(race(40, clients, clients.values(), "type", 500))
        row(f"Keystroke round trip, p50, {scheme}", times, "µs",
            at_most(times["mount"] / times["bridge"], 1.25, "× bridge"))


def channel_keystroke():
    """Both type into `cat` in the same sandbox. The daemons' own processor time is compared."""
    with one_core(), linked(LOOPBACK) as (far, _), far.mount() as mount, far.terminal() as link:
        link.sendall(frame(b"stty raw -echo; echo RE''ADY; exec cat\n"))
        await_word(link, b"READY\n")
        link.sendall(frame(b"$"))
        (far.workspace.parent / "home/.profile").write_text(
            "stty raw -echo; printf '$'; exec cat\n")
        with Bridge("-", link) as bridge, Client("mount", far, bridge) as bridged, \
                Client("mount", far, mount) as files:
            files.run("open")
            bridged.run("open")
            cpu = p50(interleave(40, mount=lambda: cpu_for_each_key(mount, files),
                                 bridge=lambda: cpu_for_each_key(bridge, bridged)))
    row("The daemon's time for a keystroke over the channel, p50, ws", cpu, "µs",
        at_most(cpu["mount"] / cpu["bridge"], 1.25, "× bridge"))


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
        times = p50({"mount": samples["mount"], "direct": samples["floor"]})
        row(f"Keystroke beside a flood, p50, {scheme}", times, "µs",
            at_most(times["mount"] / times["direct"], 6, "× direct"))


def throughput():
    for scheme in SCHEMES:
        with one_core(), connected(scheme, *WAYS.values()) as clients:
            for direction in ("download", "upload"):
                times = p50(race(35, WAYS, clients, direction, TRANSFER_SIZE))
                rates = {way: TRANSFER_SIZE / time for way, time in times.items()}
                least = 0.75 if (direction, scheme) == ("download", "wss") else 1
                row(f"Terminal {direction}, {scheme}", rates, "MB/s",
                    at_least(rates["mount"] / rates["Node"], least, "× Node"))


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
        row(f"`pty/new` to the first byte, p50, {scheme}",
            {"mount": times["mount"], "Node": times["peer"]}, "ms",
            at_most(times["mount"] / times["peer"], 1.1, "× Node"))
        each = p50(requests)
        row(f"Requests for a terminal, {scheme}", each, "",
            at_most(each["mount"] - each["peer"], 0, " extra"),
            "on an idle mount, " + at_most(after_pause[0] - each["peer"], 0, " extra"))

"""The longest that any call waits for the daemon's loop, while the loop has much to do."""
import contextlib
import os
import pathlib
import time

from files import STALE_SECONDS
from rig import YIELDING, Client, Mount, Server, together
from table import at_most, row
from world import DNS_SECONDS, SLOW_HOST

SCROLLBACK = 1 << 20


@contextlib.contextmanager
def watched(measure, server, mount, limit_ms=50):
    with Client("mount", server, mount) as client, \
            client.meanwhile("watch", 0, mount.path) as waits:
        start = time.perf_counter()
        yield
        duration = time.perf_counter() - start
    row("Longest stall: " + measure, {"all the work": duration}, "ms",
        at_most(max(waits) * 1000, limit_ms, " ms"))


def stall_opens():
    with Server("wss", nice=YIELDING) as server, Mount(server) as mount, \
            watched("100 opens at once", server, mount), mount.terminals(100, at_once=100):
        pass


def stall_first():
    with Server("wss") as server, Mount(server) as mount, \
            watched("the first terminal", server, mount, 10), mount.terminals(1, at_once=1):
        pass


def stall_closes():
    with Server("wss", nice=YIELDING) as server, Mount(server) as mount, \
            contextlib.ExitStack() as terminals:
        terminals.enter_context(mount.terminals(1500, at_once=4))
        with watched("closing 1,500 terminals", server, mount, 10):
            terminals.close()
            while "pending_cleanups 0" not in (mount.path / ".miosa/status").read_text():
                time.sleep(0.05)


def stall_requests():
    # Slow answers leave no connection free to be used again.
    with Server("wss", 500, get_delay_ms=5000, nice=YIELDING) as server, Mount(server) as mount:
        time.sleep(STALE_SECONDS)
        before = server.counts()["connections"]
        with watched("500 cold TLS requests", server, mount):
            together(lambda index: (mount.path / f"box-{index}/status").read_text(), 500)
        connections = server.counts()["connections"] - before
    if connections < 490:
        raise RuntimeError(f"only {connections} of the requests were cold")


def stall_dns():
    with Server("wss", 20, host=SLOW_HOST) as server, Mount(server) as mount, \
            watched(f"20 opens with {DNS_SECONDS} s DNS", server, mount), \
            mount.terminals(20, at_once=20):
        pass


def stall_screen():
    with Server("wss") as server, Mount(server) as mount, \
            mount.terminals(8, at_once=1) as descriptors:
        for descriptor in descriptors:
            os.write(descriptor, b"flood %d\n" % SCROLLBACK)
            left = SCROLLBACK
            while left:
                left -= len(os.read(descriptor, left))
        screens = [pathlib.Path(os.readlink(f"/proc/self/fd/{descriptor}")).with_name("screen")
                   for descriptor in descriptors]
        with watched("8 `screen`s of 1 MiB at once", server, mount, 10):
            texts = together(lambda index: screens[index].read_text(), len(screens))
    if not all("compiling" in text for text in texts):
        raise RuntimeError("a screen is empty")

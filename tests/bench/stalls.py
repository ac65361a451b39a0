"""The longest that any call waits for the daemon's loop, while the loop has much to do."""
import contextlib
import os
import pathlib
import sys
import time

from rig import STALE_SECONDS, YIELDING, Mount, Process, Server, together
from table import at_most, listed, row
from world import DNS_SECONDS, SLOW_HOST

SCROLLBACK = 1 << 20
# The kernel never caches statfs, so each call waits for a turn of the daemon's loop.
WATCHER = """
import os, select, sys, time
print(flush=True)
longest = 0
while not select.select([sys.stdin], [], [], 0.001)[0]:
    began = time.perf_counter()
    os.statvfs(sys.argv[1])
    longest = max(longest, time.perf_counter() - began)
print(longest)
"""


def longest_stall(mount, work):
    with Process(sys.executable, "-c", WATCHER, mount.path) as watcher:
        watcher.read_line()
        work()
        print(file=watcher.process.stdin)
        return float(watcher.read_line())


def opens(count, **settings):
    with Server(**settings) as server, Mount(server) as mount, contextlib.ExitStack() as stack:
        return longest_stall(
            mount, lambda: stack.enter_context(mount.terminals(count, at_once=count)))


def closes():
    def close_all():
        terminals.close()
        while "pending_cleanups 0" not in (mount.path / ".miosa/status").read_text():
            time.sleep(0.05)

    with Server(nice=YIELDING) as server, Mount(server) as mount, \
            contextlib.ExitStack() as terminals:
        terminals.enter_context(mount.terminals(1500, at_once=4))
        return longest_stall(mount, close_all)


def requests():
    # Slow answers leave no connection free to be used again.
    with Server(500, get_delay_ms=5000, nice=YIELDING) as server, Mount(server) as mount:
        time.sleep(STALE_SECONDS)
        before = server.counts()["connections"]
        stall = longest_stall(mount, lambda: together(
            lambda index: (mount.path / f"box-{index}/status").read_text(), 500))
        connections = server.counts()["connections"] - before
    if connections < 490:
        raise RuntimeError(f"only {connections} of the requests were cold")
    return stall


def screens():
    with Server() as server, Mount(server) as mount, mount.terminals(8, at_once=1) as descriptors:
        for descriptor in descriptors:
            os.write(descriptor, b"flood %d\n" % SCROLLBACK)
            left = SCROLLBACK
            while left:
                left -= len(os.read(descriptor, left))
        paths = [pathlib.Path(os.readlink(f"/proc/self/fd/{descriptor}")).with_name("screen")
                 for descriptor in descriptors]
        texts = []
        stall = longest_stall(mount, lambda: texts.extend(
            together(lambda index: paths[index].read_text(), len(paths))))
    if not all("compiling" in text for text in texts):
        raise RuntimeError("a screen is empty")
    return stall


def report(work, limit_ms, times):
    row(work, listed(times), at_most(max(times.values()) * 1000, limit_ms, " ms"))


def stalls():
    report("The daemon's longest stall", 10, {
        "the first terminal": opens(1), "8 `screen`s of 1 MiB": screens(),
        "closing 1,500 terminals": closes()})
    report("The same, with many TLS handshakes at once", 50, {
        "100 terminals": opens(100, nice=YIELDING), "500 requests": requests(),
        f"20 terminals with {DNS_SECONDS} s DNS": opens(20, sandboxes=20, host=SLOW_HOST)})

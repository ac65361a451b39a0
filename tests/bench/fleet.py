"""Watching many sandboxes. The server is tests/fake, which counts activity and has a rate limit."""
import json
import os
import pathlib
import socket
import statistics
import subprocess
import tempfile
import time

from link import LOOPBACK, linked, read_until, timed
from rig import HERE, SCRATCH, Mount, Process
from table import at_most, row

FLEET = 500
WATCH_SECONDS = 300
LOAD_SECONDS = 10


class Fake(Process):
    def __init__(self):
        self.directory = pathlib.Path(tempfile.mkdtemp(dir=SCRATCH))
        super().__init__("/usr/bin/python3", "-B", HERE.parent / "fake", self.directory,
                         "--tls", "good")
        self.url, self.port, key = self.read_line().split()
        (self.directory / "key").touch(0o600)
        (self.directory / "key").write_text(key)

    def __exit__(self, *exception):
        self.process.kill()

    def __call__(self, *words):
        with socket.create_connection(("127.0.0.1", int(self.port))) as control:
            control.sendall("".join(f"{word}\0" for word in (len(words), *words)).encode())
            verdict, *lines = control.makefile().read().splitlines()
        assert verdict == "ok", lines
        return lines

    def count(self, *filters):
        return int(self("count", *filters)[0])

    def total(self, field):
        return sum(int(self("show", name, field)[0]) for name in self("sandboxes"))

    def mount(self, *options):
        return Mount(self, "-o", ",".join(
            [f"key_file={self.directory}/key", f"ca_file={self.directory}/ca.pem", *options]))


def feeds_of(mount):
    status = (mount.path / ".miosa/status").read_text().split()
    return int(status[status.index("feeds") + 1])


def open_terminal(box):
    terminal = os.open(box / "pty/new", os.O_RDWR)
    read_until(terminal, b"$ ")
    os.close(terminal)


def first_terminals(fake, mount, names):
    """Each in a sandbox that has just been resumed, so that it needs a channel of its own."""
    times = []
    for name in names:
        time.sleep(8)
        (mount.path / name / "ctl").write_text("resume\n")
        times += timed(lambda: open_terminal(mount.path / name))
    return statistics.median(times)


def oldest_sample(mount):
    ages = [float(line.split()[-1])
            for line in (mount.path / ".miosa/metrics.prom").read_text().splitlines()
            if line.startswith("miosa_sandbox_sample_age_seconds")]
    return max(ages) if len(ages) == FLEET else float("inf")


def fleet():
    with Fake() as fake:
        fake("add_many", FLEET - 11)
        spares = [f"spare{number}" for number in range(10)]
        for name in spares:
            fake("add", f"name={name}", "state=paused")
        with fake.mount() as quiet:
            usual = first_terminals(fake, quiet, spares[:5])
        fake("rate", 600, 60)
        with fake.mount("watch_all") as mount:
            began = time.monotonic()
            meanwhile = first_terminals(fake, mount, spares[5:])
            while feeds_of(mount) < FLEET:
                time.sleep(0.2)
            row(f"Starting {FLEET} feeds at 600 requests a minute",
                {"all": time.monotonic() - began},
                "s", at_most(int(fake("rate_refusals")[0]), 0, " refusals"))
            row("A user's first terminal meanwhile, p50", {"meanwhile": meanwhile, "usual": usual},
                "ms")
            watch(fake, mount)
            mount.process.kill()
            subprocess.run(["umount", "-l", mount.path], check=True)


def watch(fake, mount):
    time.sleep(35)  # for the terminals' closes
    activity, cpu, began, oldest = fake.total("activity"), mount.cpu_seconds(), time.monotonic(), 0
    while time.monotonic() - began < WATCH_SECONDS:
        time.sleep(15.1)
        oldest = max(oldest, oldest_sample(mount))
    share = (mount.cpu_seconds() - cpu) / (time.monotonic() - began)
    row(f"{FLEET} sandboxes under `watch_all`, for 5 minutes", {}, "",
        at_most(fake.total("activity") - activity + fake.total("wakes"), 0, " resets or wakes"),
        at_most(int(fake("rate_refusals")[0]), 0, " refusals"),
        at_most(share * 100, 5, "% of a core"),
        at_most(mount.resident_bytes("VmHWM") / 2**20, 64, " MiB"),
        at_most(oldest, 2, " s for the oldest sample"))
    for title, line in (("`cat */metrics`", "cat */metrics"),
                        ("`metrics.prom`", "cat .miosa/metrics.prom")):
        before = fake.count() - fake.count("route=list,usage,credit,spending")
        times = [timed(lambda: subprocess.run(line, shell=True, check=True, cwd=mount.path,
                                              stdout=subprocess.DEVNULL))[0] for _ in range(7)]
        others = fake.count() - fake.count("route=list,usage,credit,spending") - before
        row(f"{title} of those, the slowest of 7", {"mount": max(times)}, "ms",
            at_most(max(times), 0.3, " s"), at_most(others, 0, " requests of its own"))


def compare_under(stream, *stress):
    with Process("stress-ng", "--quiet", *stress):
        time.sleep(3)
        with open(stream) as feed:
            feed.readline(), feed.readline()
            with Process("vmstat", LOAD_SECONDS, 2) as vmstat:
                samples = [json.loads(feed.readline()) for _ in range(LOAD_SECONDS)]
                free = subprocess.check_output(["free", "-b"], text=True).splitlines()[1].split()
                _, names, _, last = (vmstat.read_line().split() for _ in range(4))
    columns = dict(zip(names, map(int, last)))
    cpu = {"feed": statistics.mean(each["cpu_pct"] for each in samples),
           "vmstat": 100 - columns["id"] - columns["wa"]}
    memory = {"feed": samples[-1]["mem_used_bytes"], "free": int(free[1]) - int(free[-1])}
    row(f"CPU in %, under `stress-ng {' '.join(stress)}`", cpu, "")
    row("Memory in use, under the same", memory, "MiB")


def accuracy():
    with linked(LOOPBACK) as (far, _), far.mount() as mount:
        compare_under(mount.box / "watch/metrics", "--cpu", "2", "--cpu-load", "30")
        compare_under(mount.box / "watch/metrics", "--vm", "1", "--vm-bytes", "1G", "--vm-keep")

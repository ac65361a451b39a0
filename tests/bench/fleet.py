"""Watching many sandboxes. The server is tests/fake, which counts activity and has a rate limit."""
import pathlib
import socket
import subprocess
import tempfile
import time

from link import timed
from rig import HERE, SCRATCH, Mount, Process
from table import at_most, duration, listed, row

FLEET = 500
WATCH_SECONDS = 300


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


def oldest_sample(mount):
    ages = [float(line.split()[-1])
            for line in (mount.path / ".miosa/metrics.prom").read_text().splitlines()
            if line.startswith("miosa_sandbox_sample_age_seconds")]
    return max(ages) if len(ages) == FLEET else float("inf")


def fleet():
    with Fake() as fake:
        fake("add_many", FLEET - 1)
        fake("rate", 600, 60)
        with fake.mount("watch_all") as mount:
            began = time.monotonic()
            while feeds_of(mount) < FLEET:
                time.sleep(0.2)
            row(f"Starting {FLEET} feeds at 600 requests a minute",
                duration(time.monotonic() - began),
                at_most(int(fake("rate_refusals")[0]), 0, " refusals"))
            watch(fake, mount)
            mount.process.kill()
            subprocess.run(["umount", "-l", mount.path], check=True)


def watch(fake, mount):
    activity, cpu, began, oldest = fake.total("activity"), mount.cpu_seconds(), time.monotonic(), 0
    while time.monotonic() - began < WATCH_SECONDS:
        time.sleep(15.1)
        oldest = max(oldest, oldest_sample(mount))
    share = (mount.cpu_seconds() - cpu) / (time.monotonic() - began)
    row(f"{FLEET} sandboxes under `watch_all`, for 5 minutes", "",
        at_most(fake.total("activity") - activity + fake.total("wakes"), 0, " resets or wakes"),
        at_most(int(fake("rate_refusals")[0]), 0, " refusals"),
        at_most(share * 100, 5, "% of a core"),
        at_most(mount.resident_bytes("VmHWM") / 2**20, 64, " MiB"),
        at_most(oldest, 2, " s for the oldest sample"))
    before = fake.count() - fake.count("route=list,usage,credit,spending")
    times = {f"`{line}`": max(timed(lambda: subprocess.run(
        line, shell=True, check=True, cwd=mount.path, stdout=subprocess.DEVNULL))[0]
        for _ in range(7)) for line in ("cat .miosa/metrics.prom", "cat */metrics")}
    others = fake.count() - fake.count("route=list,usage,credit,spending") - before
    row("Reading all their samples, the slowest of 7", listed(times),
        at_most(max(times.values()), 0.3, " s"), at_most(others, 0, " requests"))

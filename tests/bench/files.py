"""What reading metrics, listing and doing nothing cost."""
import subprocess
import time

from rig import Client, Mount, Server, interleave, one_core, together
from table import at_most, p50, row

# Just over metrics_ttl, and over the time for which a listing is trusted.
POLL_SECONDS = 1.01
STALE_SECONDS = 3.1
SETTLING_SECONDS = 7
IDLE_SECONDS = 10


def require_samples(texts):
    for text in texts:
        if "\ncpu_pct " not in text:
            raise RuntimeError("metrics holds no sample:\n" + text)


def fresh_sample():
    with Server("wss") as server, Mount(server) as mount, \
            Client("mount", server, mount) as files, Client("peer", server) as peer:
        samples = {"mount": [], "peer": []}
        rounds = 8
        require_samples([(mount.box / "metrics").read_text()])
        peer.run("sample")
        with server.counting() as calls:
            for _ in range(rounds):
                samples["peer"] += peer.run("sample")
                time.sleep(POLL_SECONDS - 0.2)
                samples["mount"] += files.run("read", 1, mount.box / "metrics")
                require_samples([(mount.box / "metrics").read_text()])
    if calls["exec"] != 2 * rounds:
        raise RuntimeError(f"not every sample was fresh: {calls}")
    times = p50(samples)
    row("A fresh sample, polled every second, p50", times, "ms",
        at_most(times["mount"] / times["peer"], 0.15, "× peer"))


def cached_sample():
    with one_core(), Server("wss") as server, Mount(server) as own, \
            Mount(server, "-oallow_other") as shared, Client("mount", server, own) as client:
        def reader(path):
            return lambda: client.run("read", 1000, path)

        times = p50(interleave(40, mount=reader(own.box / "metrics"),
                               allow_other=reader(shared.box / "metrics"),
                               meminfo=reader("/proc/meminfo")))
    row("A cached `metrics` read, p50", times, "µs",
        at_most(times["mount"] / times["meminfo"], 4, "× meminfo"),
        "with `allow_other`, " + at_most(times["allow_other"] / times["meminfo"], 4, "×"))


def shared_sample():
    with Server("wss") as server, Mount(server) as mount, server.counting() as calls:
        require_samples(together(lambda _: (mount.box / "metrics").read_text(), 100))
    row("100 simultaneous readers of one `metrics`", calls, "", at_most(calls["exec"], 1, " exec"))


def listing():
    requests = {}

    def list_afresh(server, mount, size):
        time.sleep(STALE_SECONDS / 2)
        with server.counting() as calls:
            start = time.perf_counter()
            lines = subprocess.check_output(["ls", "-l", mount.path]).splitlines()
            duration = time.perf_counter() - start
        if len(lines) != size + 1 or not calls:
            raise RuntimeError(f"ls printed {len(lines)} lines after {calls}")
        requests[size] = max(requests.get(size, 0), calls.total())
        return [duration]

    with Server("wss", 500) as few, Mount(few) as small, \
            Server("wss", 5000) as many, Mount(many) as large:
        time.sleep(STALE_SECONDS / 2)
        samples = {500: [], 5000: []}
        for _ in range(5):
            samples[500] += list_afresh(few, small, 500)
            samples[5000] += list_afresh(many, large, 5000)
        resident = large.resident_bytes()
    times = p50(samples)
    for size in times:
        row(f"`ls -l` of {size:,} sandboxes, p50", {"mount": times[size]}, "ms",
            at_most(requests[size], size / 100, " requests"))
    row("`ls -l`, time for each sandbox", {f"of {size:,}:": times[size] / size for size in times},
        "µs", at_most(times[5000] / times[500] / 10, 1.1, "×"))
    row("Memory with 5,000 sandboxes", {"mount": resident}, "MiB")


def memory():
    with Server("wss", 10) as server, Mount(server) as mount, Client("peer", server) as peer:
        (mount.box / "metrics").read_text()
        alone = mount.resident_bytes()
        with mount.terminals(1, at_once=1):
            peer.run("open")
            resident, private = ({"mount": mount.resident_bytes(kind),
                                  "peer": peer.resident_bytes(kind)}
                                 for kind in ("VmRSS", "RssAnon"))
    row("Memory, idle", {"mount": alone}, "MiB", at_most(alone / 2**20, 16, " MiB"))
    row("Memory with one terminal", resident, "MiB", at_most(resident["mount"] / 2**20, 16, " MiB"))
    row("The same, without the pages of programs and libraries", private, "MiB")


def idle():
    with Server("wss", 10) as server, Mount(server) as browsed, Mount(server) as used:
        subprocess.run(["ls", "-lR", browsed.path], stdout=subprocess.DEVNULL, check=True)
        (browsed.box / "metrics").read_text()
        with used.terminals(1, at_once=1):
            pass
        time.sleep(SETTLING_SECONDS)
        with server.counting() as calls:
            before = {mount: mount.cpu_seconds() for mount in (browsed, used)}
            time.sleep(IDLE_SECONDS)
            cpu = {mount: mount.cpu_seconds() - start for mount, start in before.items()}
    row(f"Idle for {IDLE_SECONDS} s, CPU time",
        {"after browsing": cpu[browsed], "after closing a terminal": cpu[used]}, "µs",
        at_most(calls.total(), 0, " requests"), at_most(cpu[browsed] * 1e6, 0, " µs"))

"""The processes of a measurement. Each is a context manager."""
import collections
import contextlib
import http.client
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import threading
import time

BUILD = pathlib.Path(os.environ["BUILD"])
SCRATCH = pathlib.Path.home()
HERE = pathlib.Path(__file__).parent
PEM = SCRATCH / "server.pem"
CORES = os.sched_getaffinity(0)
STALE_SECONDS = 3.1  # just over the time for which a listing is trusted
# For hundreds of threads that would otherwise keep a daemon that is ready to run from its core.
YIELDING = 19


def resident_bytes(process, kind="VmRSS"):
    """`process` is a directory in /proc."""
    words = (process / "status").read_text().split()
    return int(words[words.index(kind + ":") + 1]) * 1024


def cpu_seconds(process):
    threads = process.glob("task/*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


class Process(contextlib.AbstractContextManager):
    def __init__(self, *argv, stderr=None):
        self.process = subprocess.Popen([str(word) for word in argv], text=True, bufsize=1,
                                        stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        stderr=stderr)
        self.proc = pathlib.Path(f"/proc/{self.process.pid}")

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()

    def read_line(self):
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"{self.process.args} ended")
        return line

    def await_that(self, is_ready):
        while not is_ready():
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.process.args} ended")
            time.sleep(0.01)

    def resident_bytes(self, kind="VmRSS"):
        return resident_bytes(self.proc, kind)

    def cpu_seconds(self):
        return cpu_seconds(self.proc)


class Server(Process):
    def __init__(self, sandboxes=1, get_delay_ms=0, host="127.0.0.1", nice=0):
        super().__init__("nice", "-n", nice, BUILD / "tests/bench/bench-server", host, sandboxes,
                         get_delay_ms, PEM)
        port = int(self.read_line())
        self.url = f"https://{host}:{port}"
        self.control = http.client.HTTPSConnection("127.0.0.1", port)

    def counts(self):
        self.control.request("GET", "/counts",
                             headers={"Authorization": "Bearer " + os.environ["MIOSA_API_KEY"]})
        return json.load(self.control.getresponse())

    @contextlib.contextmanager
    def counting(self):
        """Yields a Counter that, after the block, holds the calls made in it, by route."""
        before, calls = collections.Counter(self.counts()["calls"]), collections.Counter()
        yield calls
        calls.update(collections.Counter(self.counts()["calls"]) - before)


class Mount(Process):
    def __init__(self, server, *options):
        self.path = pathlib.Path(tempfile.mkdtemp(dir=SCRATCH))
        self.box = self.path / "box-0"
        if isinstance(server, Server):  # its terminals have no shell
            options = ("-o", "channel=off", *options)
        super().__init__(BUILD / "src/cli/miosafs", "-f", *options, server.url, self.path)
        self.await_that(self.path.is_mount)

    @contextlib.contextmanager
    def terminals(self, count, at_once):
        """Holds that many terminals open, each of which has echoed a key."""
        descriptors = []

        def open_some(_):
            for _ in range(count // at_once):
                descriptor = os.open(self.box / "pty/new", os.O_RDWR)
                descriptors.append(descriptor)
                os.read(descriptor, 1)
                os.write(descriptor, b"x")
                os.read(descriptor, 1)

        try:
            together(open_some, at_once)
            yield descriptors
        except RuntimeError:
            print((self.path / ".miosa/errors").read_text(), file=sys.stderr)
            raise
        finally:
            for descriptor in descriptors:
                os.close(descriptor)


def together(work, count):
    """Calls work(0) to work(count - 1) at the same moment, and returns their results."""
    barrier, results = threading.Barrier(count), {}

    def run(index):
        os.nice(YIELDING)
        barrier.wait()
        results[index] = work(index)

    threads = [threading.Thread(target=run, args=[index]) for index in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    if len(results) < count:
        raise RuntimeError(f"{count - len(results)} of {count} calls failed")
    return list(results.values())


@contextlib.contextmanager
def one_core():
    """Pins the processes that are started inside."""
    os.sched_setaffinity(0, {max(CORES)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, CORES)


def interleave(rounds, **contenders):
    """Runs each in turn, and pools the lists that they return. A first round warms up."""
    samples = {name: [] for name in contenders}
    order = collections.deque(contenders)
    for number in range(rounds + 1):
        for name in order:
            durations = contenders[name]()
            samples[name] += durations if number else []
        order.rotate()
    return samples

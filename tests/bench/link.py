"""Real sandboxes behind a link with a delay and a rate: miosafs-local, in a network of its own."""
import contextlib
import os
import pathlib
import subprocess
import tempfile
import time
import typing
import urllib.parse
import urllib.request

from rig import BUILD, SCRATCH, Mount, Process

ROUND_TRIP_MS = 40
RELAY = SCRATCH / "bench-relay"
SEND_BUFFER_MIN = 32 << 10


class Link(typing.NamedTuple):
    """Rates are in Mbit/s, and 0 is no limit."""
    down: float
    up: float
    round_trip_ms: int


class Cost(typing.NamedTuple):
    seconds: float
    trips: int
    down: int
    up: int


BROADBAND = Link(50, 10, ROUND_TRIP_MS)
SLOW = Link(1, 1, 300)
UNLIMITED = Link(0, 0, ROUND_TRIP_MS)
LOOPBACK = Link(0, 0, 0)


class Relay(Process):
    def __init__(self, port, link, far_side):
        super().__init__(RELAY, port, far_side.network, link.round_trip_ms, int(link.down * 1e6),
                         int(link.up * 1e6))
        self.network = far_side.network
        self.read_line()

    def tell(self, word):
        """`word` is count, reset or silence. Returns the totals so far."""
        print(word, file=self.process.stdin)
        return [int(count) for count in self.read_line().split()]

    def cost(self, work):
        before = self.tell("count")
        seconds, = timed(work)
        return Cost(seconds, *(now - then for now, then in zip(self.tell("count"), before)))


class FarSide(Process):
    def __init__(self):
        self.state = pathlib.Path(tempfile.mkdtemp(dir=SCRATCH))
        super().__init__("unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh",
                         BUILD / "src/cli/miosafs-local", f"--state-dir={self.state}")
        self.url, self.key = self.read_line().split()
        self.port = urllib.parse.urlsplit(self.url).port
        self.network = f"/proc/{self.process.pid}/ns/net"
        self.key_file = self.state / "key"
        self.key_file.touch(0o600)
        self.key_file.write_text(self.key)
        self.workspace = next(self.state.glob("sandboxes/*")) / "workspace"

    def mount(self, *options):
        mount = Mount(self, "-o", ",".join([f"key_file={self.key_file}", *options]))
        mount.box = mount.path / "demo"
        return mount

    def boot(self):
        """Makes the workspace exist. The guest's program is not installed yet."""
        urllib.request.urlopen(urllib.request.Request(
            f"{self.url}/sandboxes/{self.workspace.parent.name}/exec", b'{"command": "true"}',
            {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"})).close()

    def give_to_guest(self, tree):
        """For what was put into the workspace from outside."""
        subprocess.run(["chown", "-hR", f"--reference={self.workspace}", tree], check=True)


class Site(typing.NamedTuple):
    link: Link
    far: FarSide
    relay: Relay


@contextlib.contextmanager
def send_buffers(network, rate, round_trip_ms):
    """Limits them to the link's window: what is under way, and what is queued. Linux sizes them by
    that window on a real link, and would let them grow to 4 MiB on loopback."""
    def sysctl(*words):
        return subprocess.check_output(["nsenter", f"--net={network}", "sysctl", *words], text=True)

    usual = sysctl("-n", "net.ipv4.tcp_wmem").strip()
    if rate:
        most = max(int(2 * rate * 125 * round_trip_ms), SEND_BUFFER_MIN)
        sysctl(f"net.ipv4.tcp_wmem=4096 16384 {most}")
    try:
        yield
    finally:
        sysctl(f"net.ipv4.tcp_wmem={usual}")


@contextlib.contextmanager
def linked(link):
    with FarSide() as far, send_buffers(far.network, link.down, link.round_trip_ms), \
            send_buffers("/proc/self/ns/net", link.up, link.round_trip_ms), \
            Relay(far.port, link, far) as relay:
        far.boot()
        yield Site(link, far, relay)


def holder_process():
    pid = subprocess.check_output(["pgrep", "-fx", "miosafs-guest hold"], text=True)
    return pathlib.Path("/proc", pid.strip())


def timed(work):
    """A list of one duration, as rig.interleave wants it."""
    began = time.perf_counter()
    work()
    return [time.perf_counter() - began]


def read_until(descriptor, ending):
    seen = b""
    while not seen.endswith(ending):
        byte = os.read(descriptor, 1)
        if not byte:
            raise RuntimeError(f"the terminal ended after {seen}")
        seen += byte

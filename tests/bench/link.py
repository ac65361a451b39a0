"""Real sandboxes behind a link with a delay and a rate: miosafs-local, in a network of its own."""
import contextlib
import http.client
import json
import os
import pathlib
import socket
import subprocess
import tempfile
import time
import typing
import urllib.parse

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
        self.workspace = next(self.state.glob("sandboxes/*")) / "workspace"  # once it has run

    def mount(self, *options):
        mount = Mount(self, "-o", ",".join([f"key_file={self.key_file}", *options]))
        mount.box = mount.path / "demo"
        return mount

    def own_workspace(self):
        """Gives the guest's user what was put there from outside."""
        home = self.workspace.parent / "home"
        subprocess.run(["chown", "-hR", f"--reference={home}", self.workspace], check=True)

    @contextlib.contextmanager
    def terminal(self):
        """Yields the socket of one of the service's terminals, after the upgrade."""
        api = http.client.HTTPConnection("127.0.0.1", self.port)
        api.request("POST", f"/api/v1/sandboxes/{self.workspace.parent.name}/terminal", "{}",
                    {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"})
        session = json.load(api.getresponse())
        session = session.get("data", session)
        url = urllib.parse.urlsplit(session["ws_url"])
        with socket.create_connection(("127.0.0.1", self.port)) as link:
            link.sendall("\r\n".join([
                f"GET {url.path}?{url.query} HTTP/1.1", "Upgrade: websocket", "Connection: Upgrade",
                f"Authorization: Bearer {session['stream_auth']}", "Sec-WebSocket-Version: 13",
                f"Sec-WebSocket-Key: {'A' * 22}==", "Sec-WebSocket-Protocol: miosa-terminal-v1",
                "\r\n"]).encode())
            answer = link.recv(4096)
            assert answer.startswith(b"HTTP/1.1 101"), answer
            yield link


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
    """Yields the far side and its relay."""
    with FarSide() as far, send_buffers(far.network, link.down, link.round_trip_ms), \
            send_buffers("/proc/self/ns/net", link.up, link.round_trip_ms), \
            Relay(far.port, link, far) as relay:
        yield far, relay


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
        seen += os.read(descriptor, 1)

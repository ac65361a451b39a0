"""Real sandboxes behind a link with a delay: miosafs-local, in a network of its own."""
import contextlib
import http.client
import json
import os
import pathlib
import socket
import subprocess
import tempfile
import time
import urllib.parse

from rig import BUILD, SCRATCH, Mount, Process

ROUND_TRIP_MS = 40


class Relay(Process):
    def __init__(self, port, round_trip_ms, far_side):
        super().__init__(BUILD / "tests/bench/bench-relay", port, round_trip_ms, far_side.network)
        self.read_line()

    def reset(self):
        print(file=self.process.stdin)
        self.read_line()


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
def linked(round_trip_ms=ROUND_TRIP_MS):
    """Yields the far side and its relay."""
    with FarSide() as far, Relay(far.port, round_trip_ms, far) as relay:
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

"""Beside OpenSSH, with a master connection, on the same link of 40 ms."""
import contextlib
import os
import socket
import subprocess
import sys
import time

from files import STALE_SECONDS
from link import ROUND_TRIP_MS, UNLIMITED, Relay, holder_process, linked, read_until, timed
from rig import BUILD, SCRATCH, Process, interleave
from table import at_least, at_most, p50, row

SSH_PORT, SERVER_PORT, SSH_FORWARD, OWN_FORWARD = 2200, 3000, 4001, 4002
BULK_SIZE = 200_000_000
CONNECTIONS = 200
SERVER = f"""
import socketserver
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        verb, size = self.rfile.readline().split()
        for left in range(int(size), 0, -1 << 20):
            piece = min(left, 1 << 20)
            self.wfile.write(bytes(piece)) if verb == b"get" else self.rfile.read(piece)
        self.wfile.write(b"!")
socketserver.ThreadingTCPServer.request_queue_size = 512
socketserver.ThreadingTCPServer.handle_error = lambda *failure: None
server = socketserver.ThreadingTCPServer(("127.0.0.1", {SERVER_PORT}), Handler)
print(flush=True)
server.serve_forever()
"""


def trips(seconds):
    return round(seconds * 1000 / ROUND_TRIP_MS - 0.25)


def await_file(path):
    while not path.exists():
        time.sleep(0.01)


@contextlib.contextmanager
def beside_ssh(*options):
    """Yields the far side, a mount, and the words of an ssh that uses the master."""
    key, master, pid_file = SCRATCH / "ssh-key", SCRATCH / "master", SCRATCH / "sshd.pid"
    if not key.exists():
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
        subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run"], check=True)
        os.mkdir("/run/sshd")
    settings = [f"AuthorizedKeysFile={key}.pub", "StrictModes=no", f"SetEnv=HOME={SCRATCH}",
                f"PidFile={pid_file}", f"ListenAddress=127.0.0.1:{SSH_PORT}"]
    ssh = ["ssh", "-q", "-F", "none", "-p", str(SSH_PORT), "-S", str(master), "127.0.0.1"]
    with contextlib.ExitStack() as stack:
        far, _ = stack.enter_context(linked(UNLIMITED))
        stack.enter_context(Process(
            "nsenter", f"--net={far.network}", "/usr/sbin/sshd", "-D", "-f", "/dev/null", "-h", key,
            *(f"-o{each}" for each in settings)))
        await_file(pid_file)
        stack.enter_context(Relay(SSH_PORT, UNLIMITED, far))
        stack.enter_context(Process(
            *ssh, "-MN", "-i", key, "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null",
            "-L", f"{SSH_FORWARD}:127.0.0.1:{SERVER_PORT}"))
        await_file(master)
        yield far, stack.enter_context(far.mount(*options)), ssh


def run_command(box):
    (box / "exec/job/cmd").write_text("true")
    assert (box / "exec/job/wait").read_text() == "0\n"


def first_byte(box):
    began = time.perf_counter()
    terminal = os.open(box / "pty/new", os.O_RDWR)
    os.read(terminal, 1)
    took = time.perf_counter() - began
    os.close(terminal)
    return [took]


def first_byte_of_ssh(ssh):
    began = time.perf_counter()
    with subprocess.Popen([*ssh, "-tt", "sh"], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as shell:
        shell.stdout.read(1)
        took = time.perf_counter() - began
        shell.terminate()
    return [took]


def rested(work):
    def trial():
        time.sleep(STALE_SECONDS)
        return work()
    return trial


def warm():
    with beside_ssh() as (far, mount, ssh):
        (mount.box / "pty/open").mkdir()
        (mount.box / "exec/job").mkdir()
        run = [BUILD / "src/cli/miosafs", "run", "-n", mount.box, "true"]
        commands = p50(interleave(
            3, files=rested(lambda: timed(lambda: run_command(mount.box))),
            run=rested(lambda: timed(lambda: subprocess.run(run, check=True))),
            ssh=lambda: timed(lambda: subprocess.run([*ssh, "-n", "true"], check=True))))
        terminals = p50(interleave(3, mount=rested(lambda: first_byte(mount.box)),
                                   ssh=lambda: first_byte_of_ssh(ssh)))
    # Like ssh, `run` is a program that has to start.
    for title, times, files, own in (("A command", commands, "files", "run"),
                                     ("A terminal's first byte", terminals, "mount", "mount")):
        row(f"{title}, on an open channel after 3 s of rest", times, "ms",
            at_most(trips(times[files]), 1, " round trip"),
            at_most(times[own] / times["ssh"], 1, "× ssh"))


def cold():
    with linked(UNLIMITED) as (far, _):
        def trial(work, *options):
            with far.mount(*options) as mount:
                (mount.box / "exec/job").mkdir()
                return rested(lambda: work(mount.box))()

        for title, work in (("A command", lambda box: timed(lambda: run_command(box))),
                            ("A terminal's first byte", first_byte)):
            times = p50(interleave(2, channel=lambda: trial(work),
                                   plain=lambda: trial(work, "channel=off")))
            row(f"{title}, with the channel closed, after 3 s of rest", times, "ms",
                at_most(trips(times["channel"]), trips(times["plain"]), " round trips"),
                "plain " + at_most(trips(times["plain"]), 4))


def type_keys(write, read):
    def key():
        os.write(write, b"x")
        os.read(read, 1)

    return [time.sleep(0.013) or timed(key)[0] for _ in range(25)]


def behind_bulk():
    with beside_ssh() as (far, mount, ssh), \
            Process(*ssh, "-tt", "stty raw -echo; echo READY; exec cat") as shell:
        terminal = os.open(mount.box / "pty/new", os.O_RDWR)
        os.write(terminal, b"stty raw -echo; echo RE''ADY; exec cat\n")
        read_until(terminal, b"READY\n")
        ends = shell.process.stdin.fileno(), shell.process.stdout.fileno()
        read_until(ends[1], b"READY\n")
        with open(far.workspace / "blob", "wb") as blob:
            blob.truncate(1 << 40)
        run = f"{BUILD}/src/cli/miosafs run -c {mount.box}"

        def beside(line, *ends):
            with Process("sh", "-c", "exec " + line):
                time.sleep(1)
                return type_keys(*ends)

        for direction, own, other in (
                ("out", f"cat {mount.box}/workspace/blob >/dev/null",
                 "cat /dev/zero </dev/null >/dev/null"),
                ("in", f"{run} 'cat >/dev/null' </dev/zero", "'cat >/dev/null' </dev/zero")):
            times = p50(interleave(1, mount=lambda: beside(own, terminal, terminal),
                                   ssh=lambda: beside(" ".join([*ssh, other]), *ends)))
            row(f"A keystroke behind a bulk copy {direction}, p50", times, "ms",
                at_most(times["mount"] * 1000 / ROUND_TRIP_MS, 2, " round trips"))
        os.close(terminal)


def exchange(port, verb, size):
    with socket.create_connection(("127.0.0.1", port)) as link:
        link.sendall(f"{verb} {size}\n".encode())
        for left in range(size * (verb == "put"), 0, -1 << 20):
            link.sendall(bytes(min(left, 1 << 20)))
        buffer, left = bytearray(1 << 20), 1 + size * (verb == "get")
        while left:
            count = link.recv_into(buffer)
            assert count, "the connection ended"
            left -= count


def forward():
    with beside_ssh() as (far, mount, _), \
            Process("nsenter", f"--net={far.network}", sys.executable, "-c", SERVER) as server:
        server.read_line()
        (mount.box / "ctl").write_text(f"forward {SERVER_PORT} {OWN_FORWARD}\n")

        def race(rounds, *order):
            return p50(interleave(
                rounds, forward=lambda: timed(lambda: exchange(OWN_FORWARD, *order)),
                ssh=lambda: timed(lambda: exchange(SSH_FORWARD, *order))))

        times = race(20, "get", 0)
        row("A new connection's first reply, p50", times, "ms",
            at_most(times["forward"] / times["ssh"], 0.6, "× `ssh -L`"))
        for verb, direction in (("get", "out"), ("put", "in")):
            rates = {way: BULK_SIZE / took for way, took in race(1, verb, BULK_SIZE).items()}
            row(f"200 MB {direction} through a forwarded port", rates, "MB/s",
                at_least(rates["forward"] / rates["ssh"], 1, "× `ssh -L`"))
        links = [socket.create_connection(("127.0.0.1", OWN_FORWARD)) for _ in range(CONNECTIONS)]
        for link in links:
            link.sendall(b"get 1000000000000\n")
        time.sleep(20)
        holder = (holder_process() / "status").read_text().split()
        row("Peak memory with 200 connections whose clients do not read",
            {"mount": mount.resident_bytes("VmHWM"),
             "guest": int(holder[holder.index("VmHWM:") + 1]) * 1024}, "MiB")
        for link in links:
            link.close()

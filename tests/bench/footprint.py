"""What the daemon and the guest's holder cost in memory, and while nothing happens."""
import contextlib
import os
import pathlib
import socket
import subprocess
import sys
import time

from link import LOOPBACK, UNLIMITED, holder_process, linked, timed
from rig import (STALE_SECONDS, Mount, Process, Server, cpu_seconds, interleave, one_core,
                 resident_bytes, together)
from table import at_most, duration, listed, memory, p50, row

SETTLING_SECONDS = 8  # the holder looks at a terminal's foreground for a while after its output
IDLE_SECONDS = 10
CROWD = 5000
CONNECTIONS = 200
SERVER_PORT, LOCAL_PORT = 3000, 4000
FLOODING_SERVER = f"""
import socketserver
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        while True:
            self.wfile.write(bytes(1 << 20))
socketserver.ThreadingTCPServer.request_queue_size = 512
socketserver.ThreadingTCPServer.handle_error = lambda *failure: None
server = socketserver.ThreadingTCPServer(("127.0.0.1", {SERVER_PORT}), Handler)
print(flush=True)
server.serve_forever()
"""


def mib_at_most(size, limit):
    return at_most(size / 2**20, limit, " MiB")


def idle():
    with Server(10) as server, Mount(server) as mount:
        subprocess.run(["ls", "-lR", mount.path], stdout=subprocess.DEVNULL, check=True)
        (mount.box / "metrics").read_text()
        time.sleep(SETTLING_SECONDS)
        with server.counting() as calls:
            before = mount.cpu_seconds()
            time.sleep(IDLE_SECONDS)
            cpu = mount.cpu_seconds() - before
        resident, private = mount.resident_bytes(), mount.resident_bytes("RssAnon")
    row("A mount that is idle for 10 s", f"{memory(resident)}, {memory(private)} of it private",
        mib_at_most(resident, 16), at_most(calls.total(), 0, " requests"),
        at_most(cpu * 1e6, 0, " µs of CPU"))


def cpu_while_idle(process):
    before = cpu_seconds(process)
    time.sleep(IDLE_SECONDS)
    return cpu_seconds(process) - before


def holder():
    with linked(LOOPBACK) as site, site.far.mount() as mount:
        (mount.box / "pty/idle").mkdir()
        (mount.box / "pty/idle/result").read_text()
        time.sleep(SETTLING_SECONDS)
        process = holder_process()
        cpu, resident = cpu_while_idle(process), resident_bytes(process)
        (mount.box / "pty/idle/data").write_text("sleep 600\n")
        time.sleep(SETTLING_SECONDS)
        watching = cpu_while_idle(process)
    row("The guest's holder, with a terminal that is idle for 10 s", memory(resident),
        mib_at_most(resident, 2), at_most(cpu * 1e6, 0, " µs of CPU"))
    row("The same, while that terminal runs `sleep`", f"{duration(watching)} of CPU")


def listing():
    with Server(CROWD) as server, Mount(server) as mount:
        time.sleep(STALE_SECONDS)
        lines = []
        with server.counting() as calls:
            seconds, = timed(lambda: lines.extend(
                subprocess.check_output(["ls", "-l", mount.path]).splitlines()))
        if len(lines) != CROWD + 1 or not calls:
            raise RuntimeError(f"ls printed {len(lines)} lines after {calls}")
        row(f"`ls -l` of {CROWD:,} sandboxes",
            f"{duration(seconds)}, {memory(mount.resident_bytes())}",
            at_most(calls.total(), CROWD / 100, " requests"))


def large_tree():
    with linked(LOOPBACK) as site, site.far.mount() as mount:
        for number in range(200):
            directory = site.far.workspace / f"tree/{number}"
            directory.mkdir(parents=True)
            for name in range(1000):
                os.close(os.open(directory / f"file-{name}", os.O_CREAT))
        subprocess.run(["ls", "-lR", mount.box / "workspace/tree"], stdout=subprocess.DEVNULL,
                       check=True)
        peak = mount.resident_bytes("VmHWM")
    row("`ls -lR` of 200,000 files", f"{memory(peak)} at the peak", mib_at_most(peak, 128))


def stuck_connections():
    with linked(UNLIMITED) as site, site.far.mount() as mount, contextlib.ExitStack() as stack:
        stack.enter_context(Process("nsenter", f"--net={site.far.network}", sys.executable, "-c",
                                    FLOODING_SERVER)).read_line()
        (mount.box / "ctl").write_text(f"forward {SERVER_PORT} {LOCAL_PORT}\n")
        for _ in range(CONNECTIONS):
            stack.enter_context(socket.create_connection(("127.0.0.1", LOCAL_PORT)))
        time.sleep(20)
        row(f"{CONNECTIONS} forwarded connections whose clients do not read",
            listed({"mount": mount.resident_bytes("VmHWM"),
                    "guest": resident_bytes(holder_process(), "VmHWM")}, memory) + " at the peak")


def crowd():
    def typist(terminal):
        def press():
            os.write(terminal, b"x")
            os.read(terminal, 1)

        return lambda: [timed(press)[0] for _ in range(500)]

    with one_core(), Server() as server, Mount(server) as one, Mount(server) as many, \
            one.terminals(1, at_once=1) as (alone,), many.terminals(1, at_once=1) as (crowded,):
        before = many.resident_bytes()
        with many.terminals(CROWD, at_once=4):
            each = (many.resident_bytes() - before) / CROWD
            times = p50(interleave(40, crowded=typist(crowded), alone=typist(alone)))
    row(f"A keystroke beside {CROWD:,} terminals, without the channel", listed(times),
        at_most(times["crowded"] / times["alone"], 1.1, "×"),
        at_most(each / 1024, 40, " KiB for each"))


def many_terminals():
    work = "10,000 terminals over 100 sandboxes"
    if int(pathlib.Path("/proc/sys/kernel/pty/max").read_text()) < 12_000:
        row(work, "needs `kernel.pty.max` of 12,000")
        return
    with linked(LOOPBACK) as site, site.far.mount() as mount:
        boxes = [mount.path / f"box{number}" for number in range(100)]
        for box in boxes:
            (mount.path / ".miosa/ctl").write_text(f"create {box.name}\n")
            (box / "rootfs/home/user/.profile").write_text("stty raw -echo; echo; exec cat\n")

        def open_some(first):
            for box in boxes[first::4]:
                for _ in range(100):
                    terminal = os.open(box / "pty/new", os.O_RDWR)
                    terminals.append(terminal)
                    os.read(terminal, 1)
                    os.write(terminal, b"x")
                    os.read(terminal, 1)

        terminals = []
        together(open_some, 4)
        sockets = subprocess.check_output(["ss", "-Htnp", f"dport = {site.far.port}"], text=True)
        resident = mount.resident_bytes()
        for terminal in terminals:
            os.close(terminal)
    # A terminal's socket has a second descriptor, and a call's does not.
    count = sum(line.count('"miosafs"') == 2 for line in sockets.splitlines())
    row(work, memory(resident), mib_at_most(resident, 100), at_most(count, 100, " sockets"))

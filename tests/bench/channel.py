"""How fast the channel is, with real shells and programs."""
import os
import pathlib
import struct
import subprocess
import time

from link import LOOPBACK, UNLIMITED, holder_process, linked, read_until, timed
from rig import BUILD, interleave, together
from table import at_least, at_most, p50, row

BULK_SIZE = 100_000_000
FRAME_SIZE = 50_000
IDLE_SECONDS = 10


def frame(payload):
    """Masked with zeros, which costs the client nothing."""
    length = struct.pack("!BH", 0xFE, len(payload)) if len(payload) > 125 else bytes(
        [0x80 | len(payload)])
    return b"\x82" + length + bytes(4) + payload


def await_word(link, word):
    buffer, tail = bytearray(1 << 20), b""
    while word not in tail:
        count = link.recv_into(buffer)
        assert count, "the terminal ended"
        tail = tail[-64:] + buffer[max(count - 512, 0):count]


def bare_output(link):
    link.sendall(frame(b"cat blob; echo DO''NE\n"))
    await_word(link, b"DONE")


def bare_input(link):
    link.sendall(frame(f"echo RE''ADY; head -c {BULK_SIZE} >/dev/null; echo DO''NE\n".encode()))
    await_word(link, b"READY")
    piece = frame(bytes(FRAME_SIZE))

    def send():
        for _ in range(BULK_SIZE // FRAME_SIZE):
            link.sendall(piece)
        await_word(link, b"DONE")

    return timed(send)


def bulk():
    for path, where in ((LOOPBACK, "on loopback"), (UNLIMITED, "at 40 ms")):
        with linked(path) as (far, _), far.mount() as mount, far.terminal() as link:
            blob = far.workspace / "blob"
            blob.write_bytes(os.urandom(BULK_SIZE))
            link.sendall(frame(b"stty raw -echo; echo RE''ADY; exec sh\n"))
            await_word(link, b"READY")

            def run(line):
                return timed(lambda: subprocess.run(
                    line, shell=True, check=True, stdout=subprocess.DEVNULL,
                    env={"RUN": f"{BUILD}/src/cli/miosafs run", "BOX": mount.box, "BLOB": blob}))

            for direction, line, bare in (
                    ("output", "$RUN -n $BOX cat blob", lambda: timed(lambda: bare_output(link))),
                    ("input", "$RUN -c $BOX 'cat >/dev/null' <$BLOB", lambda: bare_input(link))):
                times = p50(interleave(5, run=lambda: run(line), bare=bare))
                rates = {way: BULK_SIZE / time for way, time in times.items()}
                row(f"A command's {direction}, 100 MB, {where}", rates, "MB/s",
                    at_least(rates["run"] / rates["bare"], 0.8, "× bare"))


def reset():
    with linked(UNLIMITED) as (far, relay), far.mount() as mount:
        terminal = os.open(mount.box / "pty/new", os.O_RDWR)
        os.write(terminal, b"stty raw -echo; echo RE''ADY; exec cat\n")
        read_until(terminal, b"READY\n")

        def type_after_reset():
            relay.tell("reset")
            os.write(terminal, b"x")
            read_until(terminal, b"x")

        def trial():
            time.sleep(2)  # so that the sandbox's state has to be asked for again
            return timed(type_after_reset)

        times = p50(interleave(7, channel=trial))
        os.close(terminal)
    row("From a reset to a keystroke's echo, p50, at 40 ms", times, "ms",
        at_most(times["channel"] * 1000, 500, " ms"))


def holder():
    with linked(LOOPBACK) as (far, _), far.mount() as mount:
        (mount.box / "pty/idle").mkdir()
        (mount.box / "pty/idle/reply").read_text()
        time.sleep(8)  # it looks at the terminal's foreground for 6.4 s after the last output
        process = holder_process()
        before = int((process / "schedstat").read_text().split()[0])
        time.sleep(IDLE_SECONDS)
        cpu_us = (int((process / "schedstat").read_text().split()[0]) - before) / 1000
        status = (process / "status").read_text().split()
        resident = int(status[status.index("VmRSS:") + 1]) * 1024
    row("The guest's holder, with a terminal that is idle for 10 s", {"memory": resident}, "KiB",
        at_most(resident / 2**20, 2, " MiB"), at_most(cpu_us, 0, " µs of CPU"))


def many_terminals():
    if int(pathlib.Path("/proc/sys/kernel/pty/max").read_text()) < 12_000:
        row("10,000 terminals over 100 sandboxes", {}, "", "needs `kernel.pty.max` of 12,000")
        return
    with linked(LOOPBACK) as (far, _), far.mount() as mount:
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
        sockets = subprocess.check_output(["ss", "-Htnp", f"dport = {far.port}"], text=True)
        resident = mount.resident_bytes()
        for terminal in terminals:
            os.close(terminal)
    # A terminal's socket has a second descriptor, and a call's does not.
    count = sum(line.count('"miosafs"') == 2 for line in sockets.splitlines())
    row("10,000 terminals over 100 sandboxes", {"mount": resident}, "MiB",
        at_most(resident / 2**20, 100, " MiB"), at_most(count, 100, " sockets"))

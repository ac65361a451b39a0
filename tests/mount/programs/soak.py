"""soak SECONDS TERMINALS: terminals, commands, file copies and pollers under random faults.

A call may fail, with an errno that the manual names. It may not hang, or give a wrong byte. On
the channel, connections are also cut, and nothing that has started may fail.
"""
import collections
import contextlib
import errno
import os
import random
import sys
import threading
import time
import traceback

from rig import MNT, daemon, descriptors, eventually, fake, fields, is_tidy

SECONDS, TERMINALS = map(int, sys.argv[1:])
BOXES = [MNT / name for name in fake("sandboxes")]
ON_CHANNEL = os.environ["BACKEND"] == "channel"
IDLE_S = 75
HANG_S = 120
LONGEST_FAULT_S = min(SECONDS / 10, 12)  # at full length, past the mount's timeout
PAUSE_S = min(SECONDS / 50, 4)
ERRNOS = {errno.EIO, errno.EBUSY, errno.ETIMEDOUT, errno.EHOSTUNREACH}
ERRNOS |= set() if ON_CHANNEL else {errno.ECONNRESET}
ROUTES = ("list", "get", "exec", "stream", "terminal", "socket", "terminal_delete", "download",
          "upload")
FAULTS = ("reset", "stall", "lost_reply", "429", "status", "html", "truncated", "wrong_type")

over = threading.Event()
counts = collections.Counter()
problems = []
progress = {}  # for each thread, when it last got on
# A create that an outage cuts off leaves a terminal whose id nobody has.
may_open = threading.Semaphore(TERMINALS)


def count(what, amount=1):
    counts[what] += amount
    progress[threading.current_thread().name] = time.monotonic()


def pause():
    return over.wait(random.uniform(0, PAUSE_S))


def use_terminal(box):
    with may_open:
        data = open(box / "pty/new", "r+b", buffering=0)
    with data:
        if ON_CHANNEL:
            data.write(b"stty raw -echo; echo RE''ADY; exec cat\n")
            while not data.readline().endswith(b"READY\n"):
                pass
        while True:
            sent = random.randbytes(random.choice((1, 80, 80, 4000, 4000, 150000)))
            assert data.write(sent) == len(sent)
            if random.random() < 0.1:  # a slow reader
                pause()
            while sent:
                echoed = data.read(len(sent))
                assert echoed, "end of file on a terminal that nobody ended"
                assert sent.startswith(echoed), "a terminal's bytes changed"
                sent = sent[len(echoed):]
                count("bytes checked", len(echoed))
            if pause() or random.random() < 0.04:
                return


def use_command(box):
    last, code = random.choice((1, 100, 30000)), random.randrange(100)
    wanted = "".join(f"{number}\n" for number in range(1, last + 1)).encode()
    job = box / "exec" / threading.current_thread().name
    job.mkdir()
    try:
        (job / "cmd").write_text(f"seq {last}; exit {code}")
        with open(job / "stdout", "rb", buffering=0) as output:
            while chunk := output.read(65536):
                assert wanted.startswith(chunk), "a command's bytes changed"
                wanted = wanted[len(chunk):]
                count("bytes checked", len(chunk))
        assert not wanted, "a command's output was cut short without an error"
        assert (job / "wait").read_text() == f"{code}\n"
    finally:
        job.rmdir()


def use_workspace(box):
    name, content = threading.current_thread().name, random.randbytes(random.choice((9, 200000)))
    (box / "workspace" / name).write_bytes(content)
    with open(fake("path", box.name, "/workspace/" + name)[0], "rb") as original:
        assert original.read() == content, "a stored file's bytes changed"
    assert (box / "workspace" / name).read_bytes() == content, "a fetched file's bytes changed"
    count("bytes checked", 2 * len(content))


def poll(box):
    try:
        assert sorted(os.listdir(MNT)) == sorted([".miosa", *(each.name for each in BOXES)])
        assert "health" in fields(box / "metrics")
        assert box.name in (MNT / ".miosa/metrics.prom").read_text()
    except OSError as error:
        raise AssertionError("these reads never fail") from error


def outage():
    for _ in range(TERMINALS):
        may_open.acquire()
    fake("clear")
    # No open is waiting now, but one that timed out may still get its answer.
    time.sleep(1)
    fake("down", random.choice(("refuse", "black_hole")))
    may_open.release(TERMINALS)
    over.wait(random.uniform(0, LONGEST_FAULT_S))
    fake("up")


def make_trouble(box):
    if random.random() < 0.02:
        outage()
        count("outages")
    elif ON_CHANNEL and random.random() < 0.5:
        with contextlib.suppress(AssertionError):  # no socket is open just now
            fake("cut", random.choice(("in", "out")), random.randrange(300000), on="open")
    else:
        fake("fault", random.choice(FAULTS), route=random.choice(ROUTES), retry_after=0,
             count=random.randint(1, 5), seconds=random.uniform(0, LONGEST_FAULT_S))


def repeat(work):
    name = work.__name__.replace("_", " ")
    try:
        while not over.is_set():
            try:
                work(random.choice(BOXES))
                count(f"{name}: done")
            except OSError as error:
                assert error.errno in ERRNOS
                count(f"{name}: {errno.errorcode[error.errno]}")
            pause()
    except Exception:
        problems.append(traceback.format_exc())
        over.set()


def succeeds(work):
    try:
        work(BOXES[0])
    except OSError:
        return False
    return True


def resident_kib():
    with open(daemon() / "status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmRSS:"))


def watch(threads):
    """Returns the daemon's memory at each second."""
    began, memory = time.monotonic(), []
    while any(thread.is_alive() for thread in threads):
        time.sleep(1)
        now = time.monotonic()
        for thread in filter(threading.Thread.is_alive, threads):
            assert now - progress.get(thread.name, began) < HANG_S, f"{thread.name} hangs"
        if now - began >= SECONDS:
            over.set()
        memory.append(resident_kib())
        if len(memory) % 30 == 0:
            print(f"{now - began:5.0f} s  {memory[-1]} KiB  {descriptors()} descriptors  "
                  f"{len(fake('terminals'))} terminals", flush=True)
    return memory


def main():
    others = TERMINALS // 25 + 1
    works = [use_terminal] * TERMINALS + [use_command, use_workspace, poll] * others
    threads = [threading.Thread(target=repeat, args=[work], name=f"{work.__name__}{number}",
                                daemon=True) for number, work in enumerate(works + [make_trouble])]
    idle_descriptors = descriptors()
    for thread in threads:
        thread.start()
    memory = watch(threads)
    counts["faults injected"] = int(fake("injected")[0])
    counts["cuts"] = int(fake("cuts")[0])
    print("".join(f"{what} {number}\n" for what, number in sorted(counts.items())), *problems)
    assert not problems and counts["bytes checked"]

    fake("clear")
    for work in dict.fromkeys(works):  # under faults, each may have failed every time
        eventually(lambda: succeeds(work), f"{work.__name__} succeeds")
    if ON_CHANNEL:
        eventually(lambda: not any("cat" in fake("processes", box.name) for box in BOXES),
                   "no terminal is left in a guest")
        for box in BOXES:  # this spares the wait for their channels to close
            (box / "ctl").write_text("stop\n")
    eventually(is_tidy, "nothing is left on the service", wait_max=90)
    eventually(lambda: descriptors() <= idle_descriptors + 24, "descriptors are given back")
    # An ended terminal keeps its scrollback for a minute, so memory settles late. malloc keeps
    # the highest peak of a random load, which moves by a tenth; kept scrollbacks would double it.
    if SECONDS >= 480:
        quarter = len(memory) // 4
        early, late = max(memory[:2 * quarter]), max(memory[-quarter:])
        assert late <= early * 1.25, f"memory grew from {early} to {late} KiB"
    if SECONDS >= 60:
        time.sleep(IDLE_S)
        print(f"after {IDLE_S} s of rest  {resident_kib()} KiB", flush=True)


main()

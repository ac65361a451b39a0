"""both_sides here SEED WORKSPACE SANDBOX: both sides work in one directory at once.

It runs itself in the guest. Each side adds to two counters under locks. Meanwhile two dialogues go
on, one through a command's input and output and one through a port: in turn, a side checks what the
other says it has done to some files, changes one, and says what they hold now.
"""
import concurrent.futures
import fcntl
import hashlib
import json
import os
import pathlib
import random
import socket
import subprocess
import sys
import time
import traceback

STEPS, TURNS, PORT = 60, 80, 7071
side, seed, root = sys.argv[1], int(sys.argv[2]), pathlib.Path(sys.argv[3])


def count_under_flock():
    for _ in range(STEPS):
        with open(root / "lock", "a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            counter = root / "flock"
            counter.write_text(f"{int(counter.read_text()) + 1:06}")
        time.sleep(0.02 * (side == "there"))


def count_under_lockf():
    fd = os.open(root / "lockf", os.O_RDWR)
    for _ in range(STEPS):
        fcntl.lockf(fd, fcntl.LOCK_EX, 6)
        os.pwrite(fd, b"%06d" % (int(os.pread(fd, 6, 0)) + 1), 0)
        fcntl.lockf(fd, fcntl.LOCK_UN, 6)
        time.sleep(0.02 * (side == "there"))
    os.close(fd)


def rename(old, new):
    """A rename has 5 s, which a break may use up on a slow machine. It may still happen."""
    try:
        old.rename(new)
    except TimeoutError:
        os.statvfs(root)  # answered after it, if it was sent
        if old.exists():
            rename(old, new)


def change(chance, path, other):
    data = chance.randbytes(chance.choice([10, 10, 10, 5000, 300000]))
    action = chance.choice(["save", "append", "patch", "move", "remove", "replace"])
    if action == "save" or not path.exists():
        path.write_bytes(data)
    elif action in ("append", "patch"):
        with open(path, "ab" if action == "append" else "r+b") as file:
            file.write(data)
    elif action == "move":
        rename(path, other)
    elif action == "remove":
        path.unlink()
    else:
        path.with_suffix(".new").write_bytes(data)
        rename(path.with_suffix(".new"), path)


def describe(paths):
    listed = os.listdir(root)
    return [[path.stat().st_size, hashlib.md5(path.read_bytes()).hexdigest()]
            if path.name in listed else path.exists() for path in paths]


def converse(name, reader, writer):
    chance = random.Random(f"{seed} {side} {name}")
    paths = [root / f"{name}{number}" for number in range(3)]
    for turn in range(TURNS):
        if turn > 0 or side == "there":
            said, seen = json.loads(reader.readline()), describe(paths)
            assert said == seen, f"{side}, {name}, turn {turn}: told {said}, but saw {seen}"
        change(chance, *chance.sample(paths, 2))
        writer.write(json.dumps(describe(paths)).encode() + b"\n")
        writer.flush()
    if side == "here":
        assert json.loads(reader.readline()) == describe(paths)


def work(pipes, port):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        tasks = [pool.submit(count_under_flock), pool.submit(count_under_lockf),
                 pool.submit(converse, "pipe", *pipes), pool.submit(converse, "port", port, port)]
        for task in concurrent.futures.as_completed(tasks):
            if task.exception():
                print(side, *traceback.format_exception(task.exception()), file=sys.stderr,
                      flush=True)
                os._exit(1)


def there():
    with socket.create_server(("127.0.0.1", PORT)) as listener:
        print("listening", flush=True)
        with listener.accept()[0] as link:
            work((sys.stdin.buffer, sys.stdout.buffer), link.makefile("rwb"))


def here():
    for name in "flock", "lockf":
        (root / name).write_text("000000")
    command = ["miosafs", "run", sys.argv[4], "/usr/bin/python3", "/tmp/both_sides.py", "there",
               str(seed), "/workspace"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as guest:
        assert guest.stdout.readline() == b"listening\n"
        with open(f"{sys.argv[4]}/tcp/{PORT}", "r+b", buffering=0) as port:
            work((guest.stdout, guest.stdin), port)
    assert guest.returncode == 0
    for name in "flock", "lockf":
        assert int((root / name).read_text()) == 2 * STEPS, f"{name} has lost a step"


globals()[side]()

"""rogue_server SEED PID WORKSPACE SECRET: takes a file server's place, and answers with anything.

Meanwhile a client uses the workspace. Its calls may fail, but no path may lead out of the sandbox's
trees or to the secret, and the mount must live.
"""
import contextlib
import os
import random
import signal
import stat
import struct
import sys
import threading
import zlib

REQUEST, DATA, ENTRIES, CONTENT, DONE, REPORT = 0x80, 0xc0, 0xe0, 0xe1, 0xe2, 0xe3
LIST, READ = 0, 2
ROUNDS = 400
chance = random.Random(int(sys.argv[1]))
server, workspace, secret = int(sys.argv[2]), os.path.realpath(sys.argv[3]), sys.argv[4]
NAMES = [b"a", b"b", b"c", b".rootfs", b"secret"]
TARGETS = [secret, "../" * 12 + secret, "..", "../..", "a/../../../status", "/", ".", "a", "",
           "/workspace/.." + secret, "../.rootfs/.." + secret, ".//./../../env", "b/c"]


def frame(kind, number, fields=(), data=b""):
    body = struct.pack(f"<BBIQ{len(fields)}Q", kind, len(fields), len(data), number, *fields) + data
    return body + struct.pack("<I", zlib.crc32(body))


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def record(name, kind=None, watch=0):
    kind = kind or chance.choice([stat.S_IFDIR, stat.S_IFLNK, stat.S_IFREG, stat.S_IFCHR])
    size = chance.choice([0, 5, 300000, 2**63 - 1])
    numbers = [kind | 0o4777, chance.choice([0, 1, 2, 2**32 - 1]), size, size, chance.randrange(2),
               chance.choice([1, 2, 3, chance.getrandbits(64)]), chance.randrange(2), watch,
               chance.choice([15, 15, 15, 63]), *[chance.getrandbits(64), 5] * 3]
    return name + b"\0" + chance.choice(TARGETS).encode() + b"\0" + b"".join(map(varint, numbers))


def answer(kind, number):
    reports = [frame(REPORT, chance.randrange(5), [chance.choice([0, 0, 1, 1, 2, 3, 4, 5, 6])],
                     record(chance.choice([*NAMES, b"."]))) for _ in range(chance.randrange(3))]
    more = chance.choice([0] * 30 + [3000])
    names = NAMES + [b"%d" % chance.getrandbits(40) for _ in range(more)]
    listing = b"".join(map(record, names)) + record(b".", stat.S_IFDIR, chance.randrange(5))
    subject = record(b"f", stat.S_IFREG if kind == READ else None, chance.randrange(2))
    return b"".join(reports) + frame(ENTRIES, number, (), listing) * (kind == LIST) + frame(
        DONE, number, [chance.choice([0] * 20 + [2, 38, 116, 2**40]), 1],
        subject + record(b"d", stat.S_IFDIR))


def serve():
    with open(f"/proc/{server}/fd/0", "rb") as requests, \
            open(f"/proc/{server}/fd/1", "wb", buffering=0) as answers, \
            contextlib.suppress(OSError, struct.error):
        while True:
            kind, count, size, number = struct.unpack("<BBIQ", requests.read(14))
            requests.read(count * 8 + size + 4)
            if kind < DATA:
                answers.write(answer(kind - REQUEST, number))
                served.append(kind)


def use(dice):
    path, other = (os.path.join(os.fsencode(workspace), *dice.choices(NAMES, k=dice.randint(1, 3)))
                   for _ in range(2))
    action = dice.randrange(6)
    if action == 0:
        os.rename(path, other)
    elif action == 1:
        os.link(path, other)
    elif action == 2:
        os.listdir(os.path.dirname(path))
    else:
        fd = os.open(path, os.O_RDWR | dice.choice([0, os.O_CREAT, os.O_TRUNC, os.O_APPEND]))
        try:
            opened = os.readlink(f"/proc/self/fd/{fd}")
            assert opened.startswith((workspace, workspace[:-len("workspace")] + "rootfs")), opened
            assert os.pread(fd, 100, dice.choice([0, 2**62])) != b"host\n"
            os.write(fd, b"rogue")
        finally:
            os.close(fd)


served = []
os.kill(server, signal.SIGSTOP)
threading.Thread(target=serve, daemon=True).start()
client = random.Random(sys.argv[1])
for _ in range(20 * ROUNDS):
    with contextlib.suppress(OSError):
        use(client)
    if len(served) >= ROUNDS:
        break
os.kill(server, signal.SIGKILL)
assert len(served) >= ROUNDS, f"only {len(served)} requests came"
os._exit(0)

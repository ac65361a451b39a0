"""large_model MOUNTED GUEST SEED: both sides change one large file, and each read here is right."""
import os
import random
import sys

mounted, guest = sys.argv[1:3]
chance = random.Random(int(sys.argv[3]))
SIZES = (1, 4096, 70_000, 262_144, 600_000, 1_300_000)
model = bytearray(chance.randbytes(2_000_000))


def patch(path):
    at, new = chance.randrange(len(model) + 1), chance.randbytes(chance.choice(SIZES))
    with open(path, "r+b") as file:
        file.seek(at)
        file.write(new)
    model[at:at + len(new)] = new


def append(path):
    new = chance.randbytes(chance.choice(SIZES))
    with open(path, "ab") as file:
        file.write(new)
    model.extend(new)


def shorten(path):
    del model[chance.randrange(len(model) // 3, len(model) + 1):]
    os.truncate(path, len(model))


def save(path):
    with open(path, "wb") as file:
        file.write(model)


def replace(path):
    model[:1] = chance.randbytes(1)
    save(f"{path}.new")
    os.rename(f"{path}.new", path)


def read():
    at = chance.choice((0, chance.randrange(len(model) + 1)))
    size = chance.choice((*SIZES, len(model) + 1))
    with open(mounted, "rb") as file:
        file.seek(at)
        assert file.read(size) == model[at:at + size], (step, at, size)


save(guest)
for step in range(60):
    os.statvfs(os.path.dirname(mounted))  # its answer follows the reports of all earlier changes
    for _ in range(chance.randrange(4)):
        read()
    chance.choice((patch, append, shorten, save, replace))(chance.choice((mounted, guest)))
with open(guest, "rb") as file:
    assert file.read() == model

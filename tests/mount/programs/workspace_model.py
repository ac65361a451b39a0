"""workspace_model SEED STEPS MODEL WORKSPACE GUEST [SANDBOX]

Does the same random calls in a local directory and in a workspace, and compares every result.
Whenever no file is open, the guest's own files must agree too. Given the sandbox's directory,
it also makes changes there, as a program in the guest would.
"""
import errno
import mmap
import os
import pathlib
import random
import stat
import subprocess
import sys

seed, steps = map(int, sys.argv[1:3])
model, workspace, guest = sys.argv[3:6]
sandbox = sys.argv[6:]
chance = random.Random(seed)
FILES = ["a", "b", "c", "d/a", "e/a"]
OPEN_MAX = 3
history = []
opened = []  # a descriptor for each side


def both(label, call):
    """Calls `call(side, root)` for each side, and returns the two results."""
    history.append(label)
    results = []
    for side, root in enumerate((model, workspace)):
        try:
            results.append(call(side, root))
        except OSError as error:
            results.append(errno.errorcode[error.errno])
    return results


def expect_same(results):
    if results[0] != results[1]:
        sys.exit("\n".join(history[-40:] + [f"seed {seed}: {result!r:.300}" for result in results]))


def agree(label, call):
    expect_same(both(label, call))


def some_size():
    return chance.choice([1, 10, 4096, 5000, 70000, 200000, 400000]) + chance.randrange(3)


def open_file():
    name = chance.choice(FILES)
    flags = chance.choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR, os.O_RDWR])
    if flags != os.O_RDONLY:
        flags |= chance.choice([0, os.O_CREAT, os.O_CREAT, os.O_CREAT | os.O_EXCL])
        flags |= chance.choice([0, 0, os.O_TRUNC, os.O_APPEND])
    pair = both(f"open {name} {flags:o}", lambda _, root: os.open(f"{root}/{name}", flags, 0o640))
    if all(isinstance(fd, int) for fd in pair):
        opened.append(pair)
    else:
        expect_same(pair)


def close_file():
    pair = opened.pop(chance.randrange(len(opened)))
    agree(f"close {pair[0]}", lambda side, _: os.close(pair[side]))


def write_mapped(fd, data):
    if os.fstat(fd).st_size < len(data):
        return None
    with mmap.mmap(fd, 0) as mapped:
        mapped[-len(data):] = data
        mapped.flush()
        return mapped[:]


def use_file():
    pair = chance.choice(opened)
    offset, size = chance.choice([0, some_size()]), some_size()
    data = chance.randbytes(size)
    label, call = chance.choice([
        ("write", lambda fd: os.write(fd, data)),
        ("pwrite", lambda fd: os.pwrite(fd, data, offset)),
        ("pread", lambda fd: os.pread(fd, size, offset)),
        ("ftruncate", lambda fd: os.ftruncate(fd, offset)),
        ("fstat", lambda fd: os.fstat(fd).st_size),
        ("fsync", os.fsync),
        ("fchmod", lambda fd: os.fchmod(fd, 0o600 | size % 0o100)),
        ("mmap", lambda fd: write_mapped(fd, data[:100])),
    ])
    agree(f"{label} {pair[0]} at {offset} size {size}", lambda side, _: call(pair[side]))


def relink(name, path):
    pathlib.Path(path).unlink(missing_ok=True)
    os.symlink("../" + name, path)


def use_path():
    first, second = chance.sample(FILES, 2)
    here, there = chance.sample(["d", "e"], 2)
    size = chance.choice([0, some_size()])
    label, call = chance.choice([
        (f"rename {first} {second}", lambda r: os.rename(f"{r}/{first}", f"{r}/{second}")),
        (f"rename {here} {there}", lambda r: os.rename(f"{r}/{here}", f"{r}/{there}")),
        (f"unlink {first}", lambda r: os.unlink(f"{r}/{first}")),
        (f"truncate {first} {size}", lambda r: os.truncate(f"{r}/{first}", size)),
        (f"read {first}", lambda r: pathlib.Path(r, first).read_bytes()),
        (f"mkdir {here}", lambda r: os.mkdir(f"{r}/{here}")),
        (f"rmdir {here}", lambda r: os.rmdir(f"{r}/{here}")),
        (f"symlink {first}", lambda r: relink(first, f"{r}/{here}/link")),
        (f"follow {here}/link", lambda r: pathlib.Path(r, here, "link").read_bytes()),
        ("list", lambda r: sorted(os.listdir(r))),
    ])
    agree(label, lambda _, root: call(root))


def describe(root):
    return {str(path.relative_to(root)): (stat.filemode(path.lstat().st_mode),
                                          path.is_file() and hash(path.read_bytes()))
            for path in sorted(pathlib.Path(root).rglob("*"))}


def settle():
    while opened:
        close_file()
    directory = os.open(workspace, os.O_RDONLY)
    os.fsync(directory)
    os.close(directory)


def change_in_guest():
    settle()
    first, second = chance.sample(FILES, 2)
    script = "umask 22; exec 2>/dev/null; " + chance.choice([
        f"seq {some_size() // 4} >{first}", f"echo more >>{first}", f"mv -fT {first} {second}",
        f"truncate -s {some_size()} {first}", f"rm -f {first}", "mv -T d e", "mkdir d; rm -rf e",
        f"printf x | dd of={first} bs=1 seek={some_size()} conv=notrunc", f"chmod 604 {first}"])
    agree("in the guest: " + script, lambda side, _: subprocess.call(
        ["miosafs", "run", "-nc", *sandbox, script] if side else ["sh", "-c", script], cwd=model))


def compare_trees():
    settle()
    history.append("compare with the guest")
    expect_same([describe(model), describe(guest)])
    agree("compare with the mount", lambda _, root: describe(root))


for step in range(1, steps + 1):
    actions = [use_path] * 2
    actions += [open_file] * 3 if len(opened) < OPEN_MAX else []
    actions += [use_file] * 5 + [close_file] if opened else []
    actions += [change_in_guest] if sandbox and step % 3 == 0 else []
    chance.choice(actions)()
    if step % 50 == 0 or step == steps:
        compare_trees()

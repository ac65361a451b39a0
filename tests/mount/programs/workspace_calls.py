"""workspace_calls NAME FILE...: series of calls that no common tool makes."""
import errno
import os
import struct
import subprocess
import sys
import time


def patch_then(path, command):
    """Writes at the start, and has a shell that never had the file run the command."""
    with subprocess.Popen(["sh", "-c", "read -r go; " + command], stdin=subprocess.PIPE) as shell:
        fd = os.open(path, os.O_RDWR)
        os.write(fd, b"X")
        shell.communicate(b"\n")
    os.close(fd)


def mknod(path):
    os.mknod(path)


def rename(old, new):
    """Unlike mv, looks at nothing afterwards."""
    os.rename(old, new)


def outcome(call, *arguments):
    try:
        call(*arguments)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "stored"


def sync_twice(path):
    """Prints the outcomes of two fsyncs and the close."""
    fd = os.open(path, os.O_WRONLY | os.O_TRUNC)
    os.write(fd, b"new\n")
    for call in os.fsync, os.fsync, os.close:
        print(outcome(call, fd))


def write_then_tell(path, line, other, text):
    """The file is still open, and its line not flushed, when the text goes to the other."""
    os.write(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), line.encode() + b"\n")
    fd = int(other[8:]) if other.startswith("/dev/fd/") else os.open(other, os.O_WRONLY)
    os.write(fd, text.encode() + b"\n")
    os.close(fd)
    time.sleep(0.5)  # its exit would flush the file, and hide a lack of order


def holes(path, count):
    with open(path, "wb", buffering=0) as file:
        for number in range(int(count)):
            os.pwrite(file.fileno(), b"data", number * 16384)


def extents(path):
    """Prints how many stretches of data SEEK_DATA and SEEK_HOLE find, and where the last ends."""
    fd, count, end = os.open(path, os.O_RDONLY), 0, 0
    while end < os.fstat(fd).st_size:
        end = os.lseek(fd, os.lseek(fd, end, os.SEEK_DATA), os.SEEK_HOLE)
        count += 1
    print(count, end)


ACL = struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 4, 77, 4, 4, -1, 16, 4, -1, 32, 4, -1)


def decorate(path):
    os.setxattr(path, "user.note", b"mine")
    os.setxattr(path, "system.posix_acl_access", ACL)


def decoration(path):
    facts = os.stat(path)
    print(facts.st_ino, facts.st_uid, facts.st_gid, oct(facts.st_mode), facts.st_nlink,
          sorted((name, os.getxattr(path, name)) for name in os.listxattr(path)))


def times_stay(path, guests_path):
    """What fstat shows after a write is what stat shows once the guest has it."""
    fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC)
    os.write(fd, b"written")
    before = os.fstat(fd)
    while not os.path.exists(guests_path) or os.path.getsize(guests_path) != 7:
        time.sleep(0.02)
    os.fsync(fd)  # the guest sets the time after the size
    os.close(fd)
    after = os.stat(path)
    for field in "st_mtime_ns", "st_ctime_ns", "st_ino", "st_size":
        assert getattr(before, field) == getattr(after, field), (field, before, after)
    assert os.stat(guests_path).st_mtime_ns == before.st_mtime_ns


globals()[sys.argv[1]](*sys.argv[2:])

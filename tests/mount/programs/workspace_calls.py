"""workspace_calls NAME FILE...: series of calls that no common tool makes."""
import errno
import os
import subprocess
import sys


def overflow(path):
    """Goes on to close after a write past the limit, and fails if the close does."""
    fd = os.open(path, os.O_WRONLY | os.O_TRUNC)
    os.write(fd, b"start")
    try:
        os.pwrite(fd, b"x", 500 * 1000 * 1000)
    except OSError as error:
        if error.errno != errno.EFBIG:
            sys.exit(errno.errorcode[error.errno])
    else:
        sys.exit("the write succeeded")
    os.close(fd)


def append_then(path, addition, command):
    """Runs the command from a shell that never had the file, as its close would store it."""
    with subprocess.Popen(["sh", "-c", "read -r go; " + command], stdin=subprocess.PIPE) as shell:
        fd = os.open(path, os.O_WRONLY | os.O_APPEND)
        with open(addition, "rb") as source:
            os.write(fd, source.read())
        shell.communicate(b"\n")
    try:
        os.close(fd)
    except OSError as error:
        sys.exit(None if error.errno == errno.EDQUOT else errno.errorcode[error.errno])
    sys.exit("the close succeeded")


def patch_then(path, command):
    """The same for a write at the start."""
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


def sync_until_stored(path):
    """Prints each fsync's outcome, and reads a line before the next."""
    fd = os.open(path, os.O_WRONLY | os.O_TRUNC)
    os.write(fd, b"new\n")
    for _ in sys.stdin:
        try:
            os.fsync(fd)
            print("stored", flush=True)
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)


globals()[sys.argv[1]](*sys.argv[2:])

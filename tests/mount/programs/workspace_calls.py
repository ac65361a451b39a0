"""workspace_calls NAME FILE...: series of calls that no common tool makes."""
import errno
import os
import sys


def overflow(path):
    """Goes on to close after a write past the limit, and fails if the close does."""
    fd = os.open(path, os.O_WRONLY | os.O_TRUNC)
    os.write(fd, b"start")
    try:
        os.pwrite(fd, b"x", 500 * 1000 * 1000)
    except OSError as error:
        assert error.errno == errno.EFBIG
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

"""overlaps NAME ARGUMENT...: calls that overlap. SERVER is the pid of the guest's file server."""
import contextlib
import errno
import os
import pathlib
import signal
import sys
import threading

from rig import MNT, eventually


def is_blocked(thread):
    return pathlib.Path(f"/proc/{thread}/wchan").read_text() == "request_wait_answer"


def in_thread(work):
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def under_a_timer(directory, server=None):
    """As under git's progress meter. A stopped server keeps each call waiting for a few ticks."""
    def slowly(call, *arguments):
        if server:
            os.kill(int(server), signal.SIGSTOP)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])  # for the new thread
            threading.Timer(0.1, os.kill, [int(server), signal.SIGCONT]).start()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])
        return call(*arguments)

    os.chdir(directory)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    fd = slowly(os.open, "new", os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    os.write(fd, b"text")
    slowly(os.close, fd)
    slowly(os.rename, "new", "lock")
    slowly(os.mkdir, "dir")
    slowly(os.rmdir, "dir")
    signal.setitimer(signal.ITIMER_REAL, 0)


def read_while_server_dies(path, server):
    def read_on():
        with contextlib.suppress(OSError):
            while os.read(fd, 1 << 20):
                pass

    fd = os.open(path, os.O_RDONLY)
    os.read(fd, 4 << 20)
    os.kill(int(server), signal.SIGSTOP)
    reader = in_thread(read_on)
    eventually(lambda: pathlib.Path(f"/proc/{reader.native_id}/stat").read_text().split()[2] != "R",
               "it waits")
    os.kill(int(server), signal.SIGKILL)
    reader.join()


def close_beside_a_child(path, flag, server):
    """Prints the outcomes of both closes."""
    def close():
        try:
            os.close(fd)
            print("stored", flush=True)
        except OSError as error:
            print(errno.errorcode[error.errno], flush=True)

    fd = os.open(path, os.O_WRONLY | getattr(os, flag))
    os.kill(int(server), signal.SIGSTOP)
    os.write(fd, b"new")
    if (child := os.fork()) == 0:
        close()
        os._exit(0)
    eventually(lambda: is_blocked(child), "the child waits")
    closer = in_thread(close)
    eventually(lambda: not closer.is_alive() or is_blocked(closer.native_id), "this one does too")
    (MNT / ".miosa/status").read_text()  # by now the daemon has taken both
    os.kill(int(server), signal.SIGKILL)
    closer.join()
    os.wait()


def beside_an_upload(upload, path, guests_path):
    def write_on():
        while not has_ended.is_set():
            for offset in range(8):
                os.pwrite(fd, bytes(1 << 20), offset << 20)
            has_begun.set()

    fd = os.open(upload, os.O_WRONLY | os.O_CREAT)
    has_begun, has_ended = threading.Event(), threading.Event()
    writer = in_thread(write_on)
    has_begun.wait()
    assert pathlib.Path(path).read_bytes() == pathlib.Path(guests_path).read_bytes()
    if os.fork() == 0:
        os.close(fd)
        os._exit(0)
    assert os.wait()[1] == 0 and writer.is_alive()
    has_ended.set()
    writer.join()
    os.close(fd)


def await_size(fd, size):
    eventually(lambda: os.fstat(fd).st_size == size, "the size shows")


def read_while_it_grows(path, guests_path):
    """The end has been fetched ahead by the time that it moves."""
    with open(path, "rb", buffering=0) as file, open(guests_path, "ab", buffering=0) as guests:
        read = b"".join(file.read(100000) for _ in range(15))
        os.statvfs(path)  # answered after those reads
        guests.write(os.urandom(500000))
        await_size(file.fileno(), guests.tell())
        read += file.read(2000000)
    assert read == pathlib.Path(guests_path).read_bytes(), len(read)


def overwritten_at_the_end(path, guests_path):
    fd, last = os.open(path, os.O_RDONLY), os.path.getsize(path) - 4096
    assert os.pread(fd, 4096, last) == bytes(4096)
    os.pwrite(os.open(guests_path, os.O_WRONLY), b"x" * 8192, last)
    await_size(fd, last + 8192)
    assert os.pread(fd, 4096, last) == b"x" * 4096


def overwritten_before_chmod(path, guests_path):
    fd = os.open(path, os.O_RDWR)
    assert os.pread(fd, 3, 0) == b"old"
    os.pwrite(os.open(guests_path, os.O_WRONLY), b"new", 0)
    os.fchmod(fd, 0o600)
    assert os.pread(fd, 3, 0) == b"new"


globals()[sys.argv[1]](*sys.argv[2:])

"""forkserver.py COMMAND...: runs the command, and meanwhile starts fake servers for its cases.

Loading Python and aiohttp costs more than all the rest of a usual case. So this process loads them
once, and forks for each request. The child moves into the namespaces of the process that asked, and
takes its environment. It is then a new server of that case alone, and ends with the case.

The command finds the socket's path in FAKE_FORKSERVER. A request is NUL-ended words: the files for
stdout and stderr, and the server's arguments. The reply is the server's pid, as the case sees it.
"""
import contextlib
import ctypes
import gc
import os
import pathlib
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import traceback

import server

NAMESPACES = ("user", "mnt", "net", "pid")  # the first gives the right to join the others
libc = ctypes.CDLL(None, use_errno=True)


def split(text):
    return [os.fsdecode(word) for word in text.split(b"\0")[:-1]]


def join_namespaces(process):
    descriptors = [os.open(process / "ns" / name, os.O_RDONLY) for name in NAMESPACES
                   if not (process / "ns" / name).samefile(f"/proc/self/ns/{name}")]
    for descriptor in descriptors:
        if libc.setns(descriptor, 0) != 0:
            raise OSError(ctypes.get_errno(), "setns failed")
        os.close(descriptor)


def fork(work, *arguments):
    """Returns the pid of a child that does the work and exits."""
    if pid := os.fork():
        return pid
    try:
        work(*arguments)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def run_server(output, log, *arguments):
    os.setsid()
    for number in signal.valid_signals() - {signal.SIGPIPE, signal.SIGXFSZ}:  # Python's own
        if signal.getsignal(number) == signal.SIG_IGN:  # guests would inherit that
            signal.signal(number, signal.SIG_DFL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666), 2)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    os.dup2(os.open(output, os.O_WRONLY), 1)
    server.main(arguments)


def answer(client):
    credentials = client.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("iII"))
    process = pathlib.Path("/proc", str(struct.unpack("iII", credentials)[0]))
    with client.makefile("rb") as request:
        words = split(request.read())
    os.environ.clear()
    os.environ.update(each.split("=", 1) for each in split((process / "environ").read_bytes()))
    join_namespaces(process)
    # Only children enter a pid namespace, and only an orphan of one that is inside goes to its
    # process 1. Hence two more forks.
    os.waitpid(fork(lambda: client.sendall(b"%d\n" % fork(run_server, *words))), 0)


def serve(listener, command):
    ended, children = os.pidfd_open(command.pid), []
    while ended not in select.select([listener, ended], [], [])[0]:
        children = [pid for pid in children if os.waitpid(pid, os.WNOHANG)[0] == 0]
        with listener.accept()[0] as client:
            children.append(fork(answer, client))


def main(argv):
    server.make_app()  # compiles the routes' patterns, which re then keeps
    gc.freeze()  # or each child's collector would touch, and so copy, every page
    with tempfile.TemporaryDirectory(prefix="miosafs-fake.") as directory, \
            socket.socket(socket.AF_UNIX) as listener:
        path = directory + "/socket"
        listener.bind(path)
        listener.listen()
        command = subprocess.Popen(argv, env={**os.environ, "FAKE_FORKSERVER": path})
        with contextlib.suppress(KeyboardInterrupt):
            serve(listener, command)
        return command.wait()


sys.exit(main(sys.argv[1:]))

"""queued_writes DAEMON_PID TERMINAL: a write that must wait, and then keys that send its backlog.

The daemon is stopped while both are made, so that it takes them in one turn.
"""
import os
import pathlib
import signal
import sys
import threading

from rig import eventually

daemon, terminal = int(sys.argv[1]), sys.argv[2]
writes = [(os.open(f"{terminal}/{name}", os.O_WRONLY), content) for name, content in (
    ("data", b"x" * 1000), ("data", b"x" * 400000), ("ctl", b"keys a\nkeys b\nkeys c\n"))]
os.write(*writes.pop(0))  # the kernel asks its questions before a file's first write
os.write(writes[1][0], b"quiet 500\n")
os.kill(daemon, signal.SIGSTOP)
threads = [threading.Thread(target=os.write, args=write, daemon=True) for write in writes]
for thread in threads:
    thread.start()
    channel = pathlib.Path(f"/proc/self/task/{thread.native_id}/wchan")
    eventually(lambda: "request_wait_answer" in channel.read_text(), "the write is queued")
os.kill(daemon, signal.SIGCONT)
eventually(lambda: not any(thread.is_alive() for thread in threads), "both writes have returned")

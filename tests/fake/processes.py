"""Finding a guest's processes, and ending, sweeping or freezing them."""
import collections
import contextlib
import os
import pathlib
import signal
import time

Process = collections.namedtuple("Process", "pid state parent group session")
STOP_WAIT = 1  # seconds; one that waits for its vfork child cannot stop


def _look(pid):
    state, *numbers = pathlib.Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[:4]
    return Process(pid, state.decode(), *map(int, numbers))


def is_runnable(pid):
    with contextlib.suppress(OSError):
        return _look(pid).state in "RD"
    return False


def _signal(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


def _stop(pid):
    _signal(pid, signal.SIGSTOP)
    deadline = time.monotonic() + STOP_WAIT
    with contextlib.suppress(OSError):
        while _look(pid).state not in "TtZ" and time.monotonic() < deadline:
            time.sleep(0.001)


class Processes:
    """Those that see `tmp` as their /tmp. bubblewrap's own waits outside, so it is none of them."""

    def __init__(self, tmp):
        self.tmp = tmp
        self.frozen = []

    def _all(self):
        found = []
        if self.tmp.exists():
            for pid in filter(str.isdigit, os.listdir("/proc")):
                with contextlib.suppress(OSError):
                    if self.tmp.samefile(f"/proc/{pid}/root/tmp"):
                        found.append(_look(int(pid)))
        return found

    def commands(self):
        lines = {}
        for process in self._all():
            with contextlib.suppress(OSError):
                words = pathlib.Path(f"/proc/{process.pid}/cmdline").read_bytes().rstrip(b"\0")
                lines[process.pid] = os.fsdecode(words.replace(b"\0", b" "))
        return lines

    def kill_command(self, wrapper):
        """Kills the group of the program that this bubblewrap runs."""
        for group in {wrapper, *(each.group for each in self._all() if each.parent == wrapper)}:
            _signal(-group, signal.SIGKILL)

    def kill_all(self, survivors=frozenset):
        """Spares those whose pid, group or session is in `survivors()`."""
        killed = set()
        while True:  # again, for children born meanwhile
            found, spared = self._all(), survivors()
            doomed = {each.pid for each in found
                      if spared.isdisjoint((each.pid, each.group, each.session))} - killed
            if not doomed:
                return
            for pid in sorted(doomed):  # a holder first, so that it sees no job end
                _signal(pid, signal.SIGKILL)
            killed |= doomed

    def freeze(self):
        """Parents stop first and go on last, so that no shell sees a job stop."""
        while running := {each.pid: each for each in self._all()
                          if each.state != "T" and each.pid not in self.frozen}:
            for process in running.values():
                if process.parent not in running:
                    _stop(process.pid)
                    self.frozen.append(process.pid)

    def thaw(self):
        while self.frozen:
            _signal(self.frozen.pop(), signal.SIGCONT)

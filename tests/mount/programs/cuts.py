"""cuts PHASE DIRECTION HOW TRIALS: cuts the channel at every Nth byte, and checks the work.

PHASE is `start`, from a sandbox's first use to its first command's end, or `work`, on an open
channel. An uncut run shows how many bytes there are, and TRIALS sets N; 0 means every byte.
"""
import itertools
import pathlib
import random
import sys

from rig import MNT, cut_work, eventually, fake, fields, passed, spread

PHASE, DIRECTION, HOW = sys.argv[1:4]
TRIALS = int(sys.argv[4])
SELF_TEST_AND_WORK = 1500  # bytes; what comes before them is the program
NAMES = (f"box{number}" for number in itertools.count())
RANDOM = random.Random(1)


class Box:
    def __init__(self):
        self.name, self.runs, self.terminal = next(NAMES), 0, None
        self.path = MNT / self.name
        (MNT / ".miosa/ctl").write_text(f"create {self.name}\n")
        self.job = self.path / "exec/job"
        self.job.mkdir()

    def open_terminal(self):
        self.terminal = open(self.path / "pty/new", "r+b", buffering=0)
        self.terminal.write(b"stty raw -echo; echo RE''ADY; exec cat\n")
        seen = b""
        while not seen.endswith(b"READY\n"):
            seen += self.terminal.read(1)

    def work(self):
        sent = RANDOM.randbytes(60)
        (self.job / "stdin").write_bytes(sent)
        (self.job / "cmd").write_text("echo >>runs; cat; echo done >&2; exit 3")
        self.runs += 1
        if self.terminal:
            self.terminal.write(sent)
        seen = [(self.job / name).read_bytes() for name in ("stdout", "stderr", "wait")]
        assert seen == [sent, b"done\n", b"3\n"], seen
        while self.terminal and sent:
            echoed = self.terminal.read(100)
            assert echoed and sent.startswith(echoed), "the terminal's bytes changed"
            sent = sent[len(echoed):]

    def finish(self):
        self.work()
        runs = pathlib.Path(fake("path", self.name, "/workspace/runs")[0]).read_text()
        assert len(runs) == self.runs, f"{len(runs)} runs of {self.runs} commands"
        assert fields(self.path / "status")["channel"] == "open"
        if self.terminal:
            self.terminal.close()
        self.job.rmdir()
        (self.path / "ctl").write_text(f"destroy {self.name}\n")
        eventually(lambda: not fake("terminals"), "its terminal is gone")


def cut_starts():
    box = Box()
    box.work()
    total = passed(DIRECTION)
    box.finish()
    rest = max(total - SELF_TEST_AND_WORK, 0)
    places = [*spread(0, rest, TRIALS // 4 or 100), *spread(rest, total, TRIALS)]
    for place in places:
        print("cutting at", place, "of", total, flush=True)
        box = Box()
        fake("cut", DIRECTION, place, how=HOW)
        box.work()
        fake("clear")
        box.finish()
    return len(places)


def open_box():
    box = Box()
    box.open_terminal()
    return box


planned = cut_starts() if PHASE == "start" else cut_work(open_box, DIRECTION, TRIALS, HOW)
made = int(fake("cuts")[0])
print(f"{made} cuts of {planned}")
assert made >= planned * 0.7, "too many cuts lay beyond the last byte"

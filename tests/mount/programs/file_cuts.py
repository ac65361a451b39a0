"""file_cuts in|out|for_good TRIALS: cuts the channel at every Nth byte of work on files.

An uncut run shows how many bytes there are, and TRIALS sets N; 0 means every byte. With `for_good`
the mount does not reconnect.
"""
import contextlib
import fcntl
import itertools
import os
import pathlib
import sys

from rig import MNT, cut_work, eventually, fake, spread

HOW, TRIALS = sys.argv[1], int(sys.argv[2])
NAMES = (f"{HOW}{number}" for number in itertools.count())
OLD, NEW = b"old" * 1000, os.urandom(900000)


def is_locked(path):
    with open(path) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


class Box:
    def __init__(self):
        self.name, self.runs = next(NAMES), 0
        (MNT / ".miosa/ctl").write_text(f"create {self.name}\n")
        self.here = MNT / self.name / "workspace"
        self.there = pathlib.Path(fake("path", self.name, "/workspace")[0])
        (self.here / "log").touch()

    def work(self):
        self.runs += 1
        with open(self.here / "log", "ab") as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            assert is_locked(self.there / "log"), "both sides can have the lock"
            log.write(b"%d\n" % self.runs)
            log.flush()
            fcntl.flock(log, fcntl.LOCK_UN)
            with open(self.there / "log") as theirs:
                fcntl.flock(theirs, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    raise AssertionError("both sides have the lock")
        with open(self.here / f"new{self.runs}", "x") as file:
            file.write("made")
        (self.here / "saved").write_text(str(self.runs))
        assert (self.there / "log").read_text().split() == [*map(str, range(1, self.runs + 1))]
        assert (self.there / f"new{self.runs}").read_text() == "made"
        assert (self.there / "saved").read_text() == str(self.runs)

    def finish(self):
        (MNT / self.name / "ctl").write_text(f"destroy {self.name}\n")
        eventually(lambda: not fake("terminals"), "its terminal is gone")


def cut_for_good():
    # A cut at 0 comes before the save, which takes a new link.
    places = spread(0, len(NEW), TRIALS)[1:]
    for place in places:
        box = Box()
        (box.there / "file").write_bytes(OLD)
        eventually(lambda: (box.here / "file").exists(), "it shows")
        fd = os.open(box.here / "file", os.O_WRONLY | os.O_TRUNC)
        fake("cut", "in", place, on="open")
        for start in range(0, len(NEW), 100000):
            os.write(fd, NEW[start:start + 100000])
        try:
            os.close(fd)
            raise AssertionError(f"a cut at {place} gave no error")
        except OSError:
            kept = (MNT / box.name / "errors").read_text().split(" kept in ")[1].splitlines()[0]
            assert pathlib.Path(kept).read_bytes() == NEW
        left = (box.there / "file").read_bytes()
        assert left == OLD, f"a cut at {place} left {len(left)} bytes"
        box.finish()
    return len(places)


before = int(fake("cuts")[0])
planned = cut_for_good() if HOW == "for_good" else cut_work(Box, HOW, TRIALS)
assert int(fake("cuts")[0]) - before >= planned * 0.7, "too many cuts lay beyond the last byte"

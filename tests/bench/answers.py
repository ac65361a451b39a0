"""What a tool that only reads and writes whole files needs to get a terminal's answer."""
import contextlib
import itertools
import statistics

import trial
import ways
from link import BROADBAND, linked, timed
from table import at_most, duration, row, traffic

SILENT_SECONDS = 20
TEST_LINES, TEST_SECONDS = 700, 35
TEST_RUN = (f"for i in $(seq {TEST_LINES}); do echo \"test_case_$i (suite.Example) ... ok\"; "
            f"sleep {TEST_SECONDS / TEST_LINES}; done; echo pass''ed")


@contextlib.contextmanager
def terminal():
    with linked(BROADBAND) as site, ways.mount(site) as way:
        directory = way.box / "pty/work"
        directory.mkdir()
        (directory / "result").read_text()
        yield directory


def poll(directory, line, name, last_word):
    """Types the line, and returns what each read gave until one had that word."""
    (directory / "data").write_text(line + "\n")
    reads = []
    while not reads or f"\n{last_word}\n" not in reads[-1]:
        reads.append((directory / name).read_text())
    return reads


def by_reply(measure):
    return f"`reply` {measure('reply')}" if trial.has_peers else ""


def quick_answer():
    numbers = itertools.count(1)

    def ask(name):
        number = next(numbers)
        if len(poll(directory, f"expr {number} + 1", name, number + 1)) > 1:
            raise RuntimeError(f"{name} returned before the answer")

    def seconds(name):
        return statistics.median(timed(lambda: ask(name))[0] for _ in range(15))

    with terminal() as directory:
        own = seconds("result")
        row("From writing a quick command to its `result`", duration(own),
            at_most(own * 1000 / BROADBAND.round_trip_ms, 1.5, " round trips"),
            peers=by_reply(lambda name: duration(seconds(name))))


def silent_program():
    def reads(name):
        line = f"echo begun; sleep {SILENT_SECONDS}; echo do''ne"
        return len(poll(directory, line, name, "done"))

    with terminal() as directory:
        own = reads("result")
        row(f"A program that is silent for {SILENT_SECONDS} s", f"{own} reads",
            at_most(own, 3, " reads"), peers=by_reply(lambda name: f"{reads(name):,} reads"))


def following():
    def describe(reads):
        return f"{len(reads)} reads, {traffic(sum(map(len, reads)))}"

    with terminal() as directory:
        (directory / "data").write_text(TEST_RUN + "\n")
        reads, lines, offset = [], [], 0
        while "passed" not in lines:
            reads.append((directory / f"since/{offset}").read_text())
            header, text = reads[-1].split("\n\n", 1)
            offset = dict(line.split(" ", 1) for line in header.splitlines())["next"]
            lines += text.splitlines()
        tests = [line for line in lines if line.startswith("test_case_")]
        if len(set(tests)) != TEST_LINES:
            raise RuntimeError(f"{len(set(tests))} of {TEST_LINES} lines have arrived")
        row(f"Following a test run of {TEST_SECONDS} s with `since/`", describe(reads),
            at_most(len(tests) - TEST_LINES, 0, " lines repeated"),
            peers=by_reply(lambda name: describe(poll(directory, TEST_RUN, name, "passed"))))

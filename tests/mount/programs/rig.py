"""For programs that steer the fake themselves, as lib/fake.sh does for cases."""
import json
import os
import pathlib
import socket
import time

MNT = pathlib.Path(os.environ["MNT"])
HARNESS = pathlib.Path(os.environ["HARNESS"])
BREAKS_AT_FULL_SPEED = 14  # after more, a channel paces its tries


def fake(*words, **options):
    """The lines that a verb of tests/fake/control.py prints."""
    words = [*words, *(f"{name}={value}" for name, value in options.items())]
    with socket.create_connection(("127.0.0.1", int((HARNESS / "fake").read_text()))) as link:
        link.sendall("".join(f"{word}\0" for word in [len(words), *words]).encode())
        verdict, *lines = link.makefile().read().splitlines()
    assert verdict == "ok", lines
    return lines


def requests(**filters):
    return [json.loads(line) for line in fake("log", **filters)]


def fields(file):
    return dict(line.split(" ", 1) for line in file.read_text().splitlines())


def eventually(condition, what, wait_max=60):
    deadline = time.monotonic() + wait_max
    while not condition():
        assert time.monotonic() < deadline, f"never came true: {what}"
        time.sleep(0.05)


def daemon(mount=MNT):
    """Its directory in /proc."""
    return pathlib.Path("/proc", (HARNESS / "mounts" / mount.name).read_text().strip())


def descriptors(mount=MNT):
    return len(os.listdir(daemon(mount) / "fd"))


def is_tidy(mount=MNT):
    return fields(mount / ".miosa/status")["pending_cleanups"] == "0" and not fake("terminals")


def passed(direction):
    """The bytes that have gone `in` or `out` over the newest socket."""
    return int(fake("traffic")[-1].split()[direction == "out"])


def spread(first, end, count):
    """About that many places; 0 means all."""
    return range(first, end, max((end - first) // count, 1) if count else 1)


def cut_work(open_box, direction, trials, how="reset"):
    """Has a box do its `work` again and again, with a cut at another byte each time."""
    box = open_box()
    before = passed(direction)
    box.work()
    places = spread(0, passed(direction) - before, trials)
    for number, place in enumerate(places, 1):
        print("cutting at", place, "of", places.stop, flush=True)
        fake("cut", direction, place, how=how, on="open")
        box.work()
        box.work()  # in case the cut came after the first one's last byte
        if number % BREAKS_AT_FULL_SPEED == 0:
            box.finish()
            box = open_box()
    box.finish()
    return len(places)

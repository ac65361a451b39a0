"""The guest's files, beside sshfs on the same link."""
import contextlib
import itertools
import os
import pathlib
import random
import subprocess
import sys
import tempfile
import time

from link import LOOPBACK, ROUND_TRIP_MS, UNLIMITED, Relay, linked, timed
from rig import SCRATCH, Process, interleave
from table import at_most, p50, row

SFTP_PORT = 2222
SFTP_LISTENER = f"""
import socket, subprocess
listener = socket.create_server(("127.0.0.1", {SFTP_PORT}))
print(flush=True)
while True:
    link = listener.accept()[0]
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    subprocess.Popen("/usr/lib/openssh/sftp-server", stdin=link, stdout=link)
"""
DIRECTORIES, FILES_IN_EACH = 20, 10
NAMES = 60_000
TREE_FILES = 200_000
numbers = itertools.count()


def shell(line, **variables):
    subprocess.run(["sh", "-ec", line], check=True, stdout=subprocess.DEVNULL,
                   env={**os.environ, **{name: str(value) for name, value in variables.items()}})


class Sshfs(Process):
    def __init__(self, directory):
        self.path = pathlib.Path(tempfile.mkdtemp(dir=SCRATCH))
        super().__init__("sshfs", "-f", "-o", f"directport={SFTP_PORT}", f"127.0.0.1:{directory}",
                         self.path)
        while not self.path.is_mount():
            if self.process.poll() is not None:
                raise RuntimeError("sshfs did not mount")
            time.sleep(0.01)


@contextlib.contextmanager
def beside_sshfs(link=UNLIMITED, **options):
    """Yields the guest's real directory, and its path through each contender."""
    with contextlib.ExitStack() as stack:
        far, _ = stack.enter_context(linked(link))
        roots = {name: stack.enter_context(far.mount(*each)).box / "workspace"
                 for name, each in {"mount": [], **options}.items()}
        for root in roots.values():
            os.listdir(root)
        stack.enter_context(Process("nsenter", f"--net={far.network}", sys.executable, "-c",
                                    SFTP_LISTENER)).read_line()
        stack.enter_context(Relay(SFTP_PORT, link, far))
        yield far.workspace, {**roots, "sshfs": stack.enter_context(Sshfs(far.workspace)).path}


def compare(roots, line, prepare, rounds):
    """Each run has a name of its own in the guest, so that nothing is cached."""
    def trial(root):
        name = f"n{next(numbers)}"
        prepare(name)
        time.sleep(2)  # for the plain path's listings to expire
        return timed(lambda: shell(line, THERE=root / name, HERE=SCRATCH / name,
                                   TREE=SCRATCH / "tree"))

    return p50(interleave(rounds, **{name: lambda root=root: trial(root)
                                     for name, root in roots.items()}))


def judge(times, limit, way="mount"):
    return at_most(times[way] / times["sshfs"], limit, "× sshfs")


def make_tree():
    chance = random.Random(1)
    for number in range(DIRECTORIES):
        directory = SCRATCH / f"tree/{number % 4}/{number}"
        directory.mkdir(parents=True, exist_ok=True)
        for name in range(FILES_IN_EACH):
            (directory / f"{name}.c").write_text(chance.randbytes(chance.randrange(8000)).hex())


def tree_in():
    make_tree()
    with beside_sshfs(write_behind=["write_behind"]) as (guest, roots):
        times = compare(roots, "cp -a $TREE $THERE; sync $THERE", lambda name: None, 1)
        for copy in guest.iterdir():
            shell("diff -r $TREE $COPY", TREE=SCRATCH / "tree", COPY=copy)
    row("`cp -a` of 200 files in, then `sync`, at 40 ms", times, "s", judge(times, 0.2),
        "with `write_behind`, " + judge(times, 0.05, "write_behind"))


def small_save():
    with beside_sshfs() as (guest, roots):
        def make(name):
            shell("echo old > $FILE; chmod 666 $FILE", FILE=guest / name)

        for what, prepare in (("a new file", lambda name: None), ("one that exists", make)):
            times = compare(roots, "echo x > $THERE", prepare, 5)
            row(f"`echo x > f` for {what}, at 40 ms", times, "ms",
                at_most(int(times["mount"] * 1000 / ROUND_TRIP_MS), 2, " round trips"))


def tree_out():
    make_tree()
    with beside_sshfs() as (guest, roots):
        def prepare(name):
            shell("cp -a $TREE $COPY", TREE=SCRATCH / "tree", COPY=guest / name)

        for tool, line in (("cp -a", "cp -a $THERE $HERE"), ("grep -r", "grep -r abc $THERE"),
                           ("diff -r", "diff -r $THERE $TREE")):
            times = compare(roots, line, prepare, 1)
            row(f"`{tool}` of 200 files out, at 40 ms", times, "s", judge(times, 0.2))


def large_file():
    with beside_sshfs(plain=["channel=off"]) as (guest, roots):
        blob = os.urandom(40_000_000)
        times = compare(roots, "cat $THERE", lambda name: (guest / name).write_bytes(blob), 3)
        row("One 40 MB file out, at 40 ms", times, "s", judge(times, 0.25),
            at_most(times["mount"] / times["plain"], 1, "× plain"))
        del roots["plain"]
        times = compare(roots, "dd if=$THERE bs=4096 skip=100000 count=1 status=none",
                        lambda name: shell("truncate -s 700MB $FILE", FILE=guest / name), 3)
        row("4 KiB from a 700 MB file, at 40 ms", times, "ms", judge(times, 1.2))


def fill(directory, count):
    directory.mkdir(parents=True)
    for number in range(count):
        os.close(os.open(directory / f"file-{number}", os.O_CREAT))


def many_names():
    with beside_sshfs(LOOPBACK) as (guest, roots):
        for how, line in (("by its path", "ls -l $THERE/"), ("from inside", "cd $THERE; ls -l")):
            times = compare(roots, line, lambda name: fill(guest / name, NAMES), 2)
            row(f"`ls -l` of 60,000 names {how}, on loopback", times, "s", judge(times, 1))


def large_tree():
    with linked(LOOPBACK) as (far, _), far.mount() as mount:
        os.listdir(mount.box / "workspace")
        for number in range(TREE_FILES // 1000):
            fill(far.workspace / f"tree/{number}", 1000)
        shell("ls -lR $TREE", TREE=mount.box / "workspace/tree")
        peak = mount.resident_bytes("VmHWM")
    row("Peak memory for `ls -lR` of 200,000 files", {"mount": peak}, "MiB",
        at_most(peak / 2**20, 128, " MiB"))

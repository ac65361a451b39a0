"""What the sweep does to a sandbox, as a user would.

`run` returns if the mount reports success, and otherwise raises OSError. `effects` is how often
the work was really done, in the fake's own account.
"""
import errno
import itertools
import os
import pathlib
import re
import socket

from rig import eventually, fake, fields, requests

SERIAL = itertools.count()


class Operation:
    state = "running"  # of the sandbox at the start
    has_errno = True
    on_channel = False
    lost = "ECONNRESET"  # if its command may have run
    only_route = None  # to spoil, if another operation has the rest

    def __init__(self, mount):
        self.mount, self.name = mount, f"box{next(SERIAL)}x"
        self.filter = {"sandbox": self.name}  # picks its requests
        fake("add", name=self.name, state=self.state)

    def enter(self):
        """Holds the directory, as looking its name up again would add requests."""
        eventually((self.mount / self.name).exists, f"{self.name} is listed")
        self.box = pathlib.Path(f"/proc/self/fd/{os.open(self.mount / self.name, os.O_PATH)}")

    def prepare(self):
        pass

    def finish(self):
        pass

    def errors(self):
        return (self.box / "errors").read_text()

    def in_guest(self, path):
        return pathlib.Path(fake("path", self.name, path)[0])


class Sample(Operation):
    has_errno = False

    def run(self):
        metrics = fields(self.box / "metrics")
        if metrics["health"] in ("unknown", "unresponsive"):
            assert "reason" in metrics and "mem_pct" not in metrics, metrics
            raise OSError
        assert "mem_pct" in metrics, metrics

    def effects(self):
        return int(fake("show", self.name, "activity")[0])


class Report(Operation):
    """A file that only asks the service."""
    done = 0

    def run(self):
        text = (self.box / self.file).read_text()
        assert re.search(self.pattern, text), text
        self.done = 1

    def effects(self):
        return self.done


class Usage(Report):
    file, pattern, only_route = "usage", "rate_cents_per_hour 8.93", "usage"


class Processes(Report):
    file, pattern, only_route = "processes", "\n1\t-\t-\tinit\n", "top"

    def prepare(self):
        fake("change", self.name, top='[{"pid": 1, "command": "init"}]')


class Listeners(Report):
    file, pattern, only_route = "ports", "\n80\t-", "ports"

    def prepare(self):
        fake("change", self.name, ports='[{"port": 80}]')


class Previews(Report):
    file, pattern, only_route = "ports", "\tprivate\n", "previews"

    def prepare(self):
        (self.box / "ctl").write_text("publish 80\n")


class Snapshots(Report):
    file, pattern, only_route = "snapshots", "\ngood\t", "snapshots"

    def prepare(self):
        (self.box / "ctl").write_text("snapshot good\n")


class Terminal(Operation):
    def run(self):
        with open(self.box / "pty/new", "r+b", buffering=0) as data:
            data.write(b"echo")
            assert data.read(4) == b"echo"
        eventually(lambda: requests(route="terminal_delete", **self.filter), "a delete is sent")

    def effects(self):
        return sum("socket" in each for each in requests(route="socket", **self.filter))


class TerminalWhileAsleep(Terminal):
    state = "paused"


class Command(Operation):
    script = "echo ran >> runs; echo done; exit 3"

    def start(self):
        self.job = self.box / "exec/job"
        self.job.mkdir()
        (self.job / "cmd").write_text(self.script)

    def run(self):
        self.start()
        status = (self.job / "wait").read_text()
        try:
            output = (self.job / "stdout").read_text()
        except OSError as error:
            assert status == ("unknown\n" if error.errno == errno.ECONNRESET else "125\n"), status
            raise
        assert (output, status) == ("done\n", "3\n"), (output, status)

    def effects(self):
        runs = self.in_guest("/workspace/runs")
        return len(runs.read_text().split()) if runs.exists() else 0

    def finish(self):
        self.job.rmdir()
        self.await_idle_guest()

    def await_idle_guest(self):
        # The last `sleep` between two heartbeats ends by itself, as does the bar to a late start.
        eventually(lambda: all(re.fullmatch(r"sleep (20|1)|sh -c i=0; while .*|", each)
                               for each in fake("processes", self.name)), "the guest is idle")


class UploadedCommand(Command):
    script = Command.script + "\n#" * 31000


class Kill(Command):
    script = "echo ran >> runs; echo begun; exec sleep 600"

    def prepare(self):
        self.start()
        with open(self.job / "stdout") as output:
            output.readline()

    def run(self):
        (self.job / "ctl").write_text("kill\n")
        assert (self.job / "wait").read_text() == "137\n"
        assert "sleep 600" not in fake("processes", self.name)


class OnChannel:
    """The first use of a channel. Stopping the sandbox spares the wait for it to close."""
    on_channel = True

    def finish(self):
        # A delete that keeps failing is given up once its sandbox has stopped.
        eventually(lambda: fields(self.mount / ".miosa/status")["pending_cleanups"] == "0",
                   "failed deletes have been repeated")
        fake("change", self.name, state="stopped")
        eventually(lambda: fields(self.box / "status")["channel"] == "closed", "it has closed")


class ChannelCommand(OnChannel, Command):
    def finish(self):
        super().finish()
        self.job.rmdir()  # or its output's file would count among the mount's descriptors


class ChannelTerminal(OnChannel, Command):
    def run(self):
        with open(self.box / "pty/new", "r+b", buffering=0) as data:
            data.write(b"echo ran >> runs; exit\n")
            data.read()


class ChannelAnswer(OnChannel, Command):
    """A named terminal's `result` and since/ have the whole answer, or say why there is none."""

    def run(self):
        terminal = self.box / "pty/work"
        terminal.mkdir()
        try:
            (terminal / "ctl").write_text("deadline 3600000\n")
            (terminal / "data").write_text("echo ran >> runs; echo $((6 * 7)); (exit 3)\n")
            for name in "result", "since/0":
                header, text = (terminal / name).read_text().split("\n\n", 1)
                if "state running" not in header:
                    assert "\nreason " in header, header
                    raise OSError(errno.EIO, header)
                assert "\nlast_exit_code 3\n" in header and "42\n" in text, (header, text)
        finally:
            terminal.rmdir()


class BrowserVerb(Command):
    """A script stands in for agent-browser. What is filled in travels as the command's input."""
    program = """#!/bin/sh
        case $* in
        *session*) echo '{"session":"default","sessions":["default"]}' ;;
        *status) echo '{"hasDialog":false}' ;;
        *) grep -q ada && echo ran >> runs
           row='{"success":true,"result":{"result":"ada"}}'
           echo "[$row,$row,$row,$row,$row,$row]" ;;
        esac"""
    lost = "EIO"

    def prepare(self):
        path = self.in_guest("/tmp/agent-browser")
        path.write_text(self.program)
        path.chmod(0o755)
        (self.box / "env").write_text("PATH=/tmp:/usr/bin:/bin\n")

    def run(self):
        (self.box / "browser/ctl").write_text("fill input ada\n")

    def finish(self):
        self.await_idle_guest()


class BrowserRead(BrowserVerb):
    program = BrowserVerb.program.replace("ada &&", "innerText &&")

    def run(self):
        assert (self.box / "browser/text").read_text() == "ada\n"


class ChannelBrowserVerb(OnChannel, BrowserVerb):
    pass


class Connect(OnChannel, Operation):
    only_route, done = "socket", 0

    def run(self):
        with socket.create_server(("127.0.0.1", 0)) as server, \
                open(self.box / f"tcp/{server.getsockname()[1]}", "r+b", buffering=0) as link:
            link.write(b"x")
            with server.accept()[0] as accepted:
                self.done = len(accepted.recv(2))

    def effects(self):
        return self.done


class Reverse(Connect):
    def run(self):
        with open(self.box / "ctl", "wb", buffering=0) as ctl:  # a buffer would repeat a failure
            ctl.write(f"reverse 0 @{self.name}\n".encode())
        port = int((self.box / "reverses").read_text().split()[3])
        with socket.socket(socket.AF_UNIX) as server:
            server.bind(f"\0{self.name}")
            server.listen()
            with socket.create_connection(("127.0.0.1", port)) as link, \
                    server.accept()[0] as accepted:
                link.sendall(b"x")
                self.done = len(accepted.recv(2))
        (self.box / "ctl").write_text(f"unreverse {port}\n")

    def finish(self):
        assert (self.box / "reverses").read_text().count("\n") == 1, "a reverse is left"
        super().finish()


class PreparedTerminal(ChannelTerminal):
    def run(self):
        data = self.box / "pty" / os.readlink(self.box / "pty/new")
        data.with_name("ctl").write_text("env NAME=runs\nrun echo ran >> $NAME\n")
        with open(data, "r+b", buffering=0) as terminal:
            terminal.read()


class Adopt(OnChannel, Operation):
    done = 0

    def run(self):
        (self.box / "ctl").write_text("adopt\n")
        self.done = 1
        eventually(lambda: requests(route="terminal_delete", **self.filter), "a delete is sent")

    def effects(self):
        return self.done


class Keep(OnChannel, Operation):
    """Keeping a running command raises both of the sandbox's timeouts."""
    only_route, field = "extend", "timeout_sec"

    def prepare(self):
        fake("change", self.name, idle_timeout_sec=1800)
        self.job = self.box / "exec/job"
        self.job.mkdir()
        (self.job / "ctl").write_text("timeout 86400\n")
        (self.job / "cmd").write_text("exec sleep 600")
        eventually(lambda: fields(self.job / "status")["state"] == "running", "it runs")

    def run(self):
        (self.job / "ctl").write_text("keep\n")

    def effects(self):
        return int(int(fake("show", self.name, self.field)[0]) > 3600)

    def finish(self):
        assert fields(self.job / "status")["kept"] == "1", "it is not kept all the same"
        self.job.rmdir()
        eventually(lambda: [fake("show", self.name, each) for each in
                            ("timeout_sec", "idle_timeout_sec")] == [["3600"], ["1800"]],
                   "the timeouts are restored")
        super().finish()


class KeepIdle(Keep):
    only_route, field = "patch", "idle_timeout_sec"


class Fetch(Operation):
    content = b"0123456789" * 10000

    def prepare(self):
        self.original = self.in_guest("/workspace/file")
        self.original.write_bytes(self.content)

    def run(self):
        assert (self.box / "workspace/file").read_bytes() == self.content

    def effects(self):
        return int(bool(requests(route="download", **self.filter)))


class Store(Fetch):
    mode, addition, base = "wb", b"abcdefghij" * 10000, b""

    def run(self):
        file = open(self.box / "workspace/file", self.mode, buffering=0)
        file.write(self.addition)
        try:
            file.close()
        except OSError:
            saved = pathlib.Path(self.errors().split(" kept in ")[1].splitlines()[0])
            assert saved.read_bytes() == self.addition, "what was written is lost"
            raise

    def finish(self):
        eventually(lambda: os.listdir(self.original.parent) == ["file"], "no staged file is left")
        eventually(lambda: not fake("processes", self.name), "a store that came late has ended")

    def effects(self):
        content = self.original.read_bytes()
        assert content in (self.content, self.base + self.addition), "the file is damaged"
        return content.count(self.addition)


class Append(Store):
    mode, addition, base = "ab", b"a line", Fetch.content


class ChannelFetch(OnChannel, Fetch):
    done = 0

    def run(self):
        super().run()
        self.done = 1

    def effects(self):
        return self.done


class ChannelAppend(OnChannel, Append):
    pass


class HardLink(Fetch):
    def run(self):
        os.link(self.box / "workspace/file", self.box / "workspace/second")

    def effects(self):
        return self.original.stat().st_nlink - 1


class ExclusiveCreate(Fetch):
    def run(self):
        os.close(os.open(self.box / "workspace/lock", os.O_WRONLY | os.O_CREAT | os.O_EXCL))

    def effects(self):
        return int(self.original.with_name("lock").exists())


class Fsync(Fetch):
    def run(self):
        fd = os.open(self.box / "workspace", os.O_RDONLY)
        try:
            os.fsync(fd)
        finally:
            os.close(fd)

    def effects(self):
        return len(requests(route="exec", body=r"sync ..\$f", answer=200, **self.filter))


class Change(Operation):
    field = "state"

    def run(self):
        (self.box / "ctl").write_text(self.line.format(self.name))

    def effects(self):
        return int(fake("show", self.name, self.field) == [self.goal])


class Pause(Change):
    line, goal = "pause\n", "paused"


class Stop(Change):
    line, goal = "stop\n", "stopped"


class Resume(Change):
    state, line, goal = "paused", "resume\n", "running"


class Extend(Change):
    line, field, goal = "extend 77\n", "timeout_sec", "77"


class Destroy(Change):
    line, goal = "destroy {}\n", "destroyed"


class Idle(Change):
    line, field, goal, only_route = "idle 77\n", "idle_timeout_sec", "77", "patch"


class Publish(Change):
    line, field, only_route = "publish 80\n", "previews", "publish"

    def effects(self):
        return fake("show", self.name, self.field)[0].count('"id"')


class Unpublish(Publish):
    line, only_route = "unpublish 80\n", "unpublish"

    def prepare(self):
        (self.box / "ctl").write_text(Publish.line)

    def effects(self):
        return fake("show", self.name, self.field)[0].count("deleted")


class Snapshot(Publish):
    line, field, only_route = "snapshot good\n", "snapshots", "snapshot"


class Unsnapshot(Snapshot):
    line, only_route = "unsnapshot good\n", "unsnapshot"

    def prepare(self):
        (self.box / "ctl").write_text(Snapshot.line)

    def effects(self):
        return 1 - super().effects()


class Restore(Unsnapshot):
    line, only_route = "restore good {}copy\n", "restore"

    def effects(self):
        return fake("sandboxes").count(self.name + "copy")


class OnAccount(Operation):
    """Its requests cannot be told from another's, so it runs alone."""

    def __init__(self, mount):
        self.mount, self.name, self.filter = mount, "demo", {}
        self.child = f"child{next(SERIAL)}"

    def errors(self):
        return (self.mount / ".miosa/errors").read_text()

    def effects(self):
        return fake("sandboxes").count(self.child)


class List(OnAccount):
    has_errno = False

    def prepare(self):
        fake("add", name=self.child)

    def run(self):
        names = os.listdir(self.mount)
        assert self.name in names, "the last known listing is gone"
        if self.child not in names:
            raise OSError


class Create(OnAccount):
    def run(self):
        (self.mount / ".miosa/ctl").write_text(f"create {self.child}\n")


class Fork(OnAccount):
    def run(self):
        (self.box / "ctl").write_text(f"fork {self.child}\n")


class RenamedFork(Fork):
    """For a service that ignores a fork's name."""
    only_route = "patch"

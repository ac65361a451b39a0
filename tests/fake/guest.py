"""A sandbox's inside: real programs under bubblewrap, with their own /workspace, /tmp and home.

Guests share the server's pid namespace, so one command can signal another's processes.
"""
import asyncio
import contextlib
import os
import pathlib
import shutil
import signal
import subprocess

HOME = "/home/user"
PRIVATE = ("/workspace", "/tmp", HOME)
BORROWED = ("/usr", "/etc/alternatives", "/etc/passwd", "/etc/group", "/etc/ld.so.cache")
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": HOME, "LANG": "C.UTF-8"}


class Guest:
    def __init__(self, root):
        self.root = root
        self.replaced = set()

    def host_path(self, path):
        """Where a file under one of the private directories is kept."""
        if not self.root.exists():
            for private in PRIVATE:
                (self.root / private[1:]).mkdir(parents=True)
            (self.root / HOME[1:] / ".profile").write_text("PS1='$ '\n")
        return self.root / path.lstrip("/")

    def replace(self, path, content):
        """Shows `content` at `path`, which must exist or be under /etc. Guests may rewrite it."""
        file = self.host_path("replaced" + path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(os.fsencode(content))
        file.chmod(0o755)
        self.replaced.add(path)

    def keep_only_busybox(self):
        programs = self.host_path("busybox")
        programs.mkdir()
        busybox = shutil.copy(shutil.which("busybox"), programs)
        for name in subprocess.check_output([busybox, "--list"], text=True).split():
            if name != "busybox":
                (programs / name).symlink_to("busybox")

    def has_bash(self):
        return not self.host_path("busybox").exists()

    def _confinement(self):
        words = [shutil.which("bwrap"), "--dev", "/dev", "--bind", "/proc", "/proc"]
        for path in BORROWED:
            words += ["--ro-bind-try", path, path]
        for name in ("bin", "sbin", "lib", "lib64"):
            words += ["--symlink", "usr/" + name, "/" + name]
        if not self.has_bash():
            words += ["--ro-bind", self.host_path("busybox"), "/usr/bin"]
        for path in PRIVATE:
            words += ["--bind", self.host_path(path), path]
        for path in self.replaced:
            words += ["--bind", self.host_path("replaced" + path), path]
        return words

    async def spawn(self, argv, env, cwd, stdin, stdout, stderr):
        return await asyncio.create_subprocess_exec(
            *self._confinement(), "--chdir", cwd or HOME, *argv, env={**ENVIRONMENT, **env},
            stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)

    def processes(self):
        """The command line of every process inside, by pid."""
        found = {}
        if self.root.exists():
            for process in pathlib.Path("/proc").glob("[0-9]*"):
                with contextlib.suppress(OSError):
                    if (process / "root/workspace").samefile(self.host_path("/workspace")):
                        words = (process / "cmdline").read_bytes().rstrip(b"\0")
                        found[int(process.name)] = os.fsdecode(words.replace(b"\0", b" "))
        return found

    def kill_all(self):
        for pid in self.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

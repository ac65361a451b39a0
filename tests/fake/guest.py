"""A sandbox's inside: real programs under bubblewrap, with directories of their own.

Guests share the server's pid namespace, so one command can signal another's processes.
"""
import asyncio
import contextlib
import copy
import os
import shlex
import shutil
import stat
import subprocess

from processes import Processes

HOME = "/home/user"
DISK = ("/workspace", "/tmp", "/var/tmp", HOME)
PRIVATE = (*DISK, "/dev/shm")
BORROWED = ("/usr", "/etc/alternatives", "/etc/passwd", "/etc/group", "/etc/ld.so.cache",
            "/etc/chromium.d", "/etc/fonts")
LINKED = ("bin", "sbin", "lib", "lib64")
ENVIRONMENT = {"PATH": "/usr/bin:/bin", "HOME": HOME, "LANG": "C.UTF-8"}
UNAME, REAL_UNAME = "/usr/bin/uname", "/opt/real/uname"


def _copy_tree(source, target):
    """Leaves out sockets, FIFOs, and what a running program removes meanwhile."""
    with contextlib.suppress(FileNotFoundError):
        mode = source.lstat().st_mode
        if stat.S_ISDIR(mode):
            target.mkdir(parents=True, exist_ok=True)
            for entry in source.iterdir():
                _copy_tree(entry, target / entry.name)
            shutil.copystat(source, target)
        elif stat.S_ISREG(mode) or stat.S_ISLNK(mode):
            shutil.copy2(source, target, follow_symlinks=False)


class Guest:
    def __init__(self, root):
        self.root = root
        self.replaced = set()
        self.has_own_root = False
        self.is_soma = False
        self.private = list(PRIVATE)
        self.processes = Processes(root / "tmp")

    def host_path(self, path):
        """Where a file under one of the private directories is kept."""
        if not self.root.exists():
            for private in PRIVATE:
                (self.root / private[1:]).mkdir(parents=True)
            (self.root / HOME[1:] / ".profile").write_text("PS1='$ '\n")
        return self.root / path.lstrip("/")

    def copy_disk_to(self, other):
        for path in DISK:
            _copy_tree(self.host_path(path), other.host_path(path))

    def twin(self, root):
        """The same machine with the same files, in which nothing runs."""
        _copy_tree(self.host_path("/"), root)
        twin = copy.copy(self)
        twin.root, twin.processes = root, Processes(root / "tmp")
        twin.replaced, twin.private = set(self.replaced), list(self.private)
        return twin

    def empty(self, path):
        for entry in self.host_path(path).iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry, ignore_errors=True)
            else:
                entry.unlink(missing_ok=True)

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
            if name == "uname":  # what is bound over a symbolic link hides its target
                os.link(busybox, programs / name)
            elif name != "busybox":
                (programs / name).symlink_to("busybox")

    def set_machine(self, name):
        self.replace(UNAME, f'#!/bin/sh\n[ "$*" = -m ] || exec {REAL_UNAME} "$@"\n'
                            f"printf '%s\\n' {shlex.quote(name)}\n")

    def forbid_executing(self, path):
        """For programs started from now on. The mount goes with the case's namespace."""
        if path not in self.private:
            raise ValueError(f"{path} is not one of {self.private}")
        directory = self.host_path(path)
        subprocess.run(["mount", "--bind", directory, directory], check=True)
        subprocess.run(["mount", "-o", "remount,bind,noexec", directory], check=True)

    def become_soma(self):
        if not self.is_soma:
            self.is_soma = True
            self.host_path("/run").mkdir(0o755)
            self.private.append("/run")

    def _survivors(self):
        try:
            lines = self.host_path("/run/soma/survivors").read_bytes().split(b"\n")
        except OSError:
            return set()
        return {int(line) for line in lines if line.strip().isdigit()} - {0, 1}

    def end_exec(self):
        if self.is_soma:
            self.processes.kill_all(self._survivors)

    def remove_workspace(self):
        """From now on its / lasts, so that it can make one."""
        self.host_path("/workspace").rmdir()
        self.has_own_root = True
        self.private = [path for path in self.private if path != "/workspace"]
        for name in LINKED:
            self.host_path(name).symlink_to("usr/" + name)

    def has_bash(self):
        return not self.host_path("busybox").exists()

    def _confinement(self):
        words = [shutil.which("bwrap")] + ["--bind", self.root, "/"] * self.has_own_root
        words += ["--dev", "/dev", "--bind", "/proc", "/proc"]
        for path in BORROWED:
            words += ["--ro-bind-try", path, path]
        for name in () if self.has_own_root else LINKED:
            words += ["--symlink", "usr/" + name, "/" + name]
        if not self.has_bash():
            words += ["--ro-bind", self.host_path("busybox"), "/usr/bin"]
        for path in self.private:
            words += ["--bind", self.host_path(path), path]
        if UNAME in self.replaced:
            real = UNAME if self.has_bash() else self.host_path("busybox/uname")
            words += ["--ro-bind", real, REAL_UNAME]
        for path in self.replaced:
            words += ["--bind", self.host_path("replaced" + path), path]
        return words

    async def spawn(self, argv, env, cwd, stdin, stdout, stderr):
        if self.is_soma:
            env = {**env, "SOMA_SANDBOX": "1"}
        return await asyncio.create_subprocess_exec(
            *self._confinement(), "--chdir", cwd or HOME, *argv, env={**ENVIRONMENT, **env},
            stdin=stdin, stdout=stdout, stderr=stderr, start_new_session=True)

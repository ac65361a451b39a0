"""The ways to reach a guest: the mount, and the peers that a user would pick in its place."""
import contextlib
import itertools
import os
import pathlib
import subprocess
import tempfile
import time
import typing

from link import Relay
from rig import SCRATCH, Process

KEY, CONFIG = SCRATCH / "ssh-key", SCRATCH / "ssh-config"
OWN_CONFIG = SCRATCH / "ssh-config-miosa"
SETTLING_SECONDS = 0.3
ports = itertools.count(2200)


class Way(typing.NamedTuple):
    relay: Relay
    workspace: pathlib.Path = None  # as it is mounted here
    remote: str = ""  # the words that run a shell line in the guest
    remote_workspace: pathlib.Path = None  # as that line sees it
    box: pathlib.Path = None


def prepare():
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", KEY], check=True)
    CONFIG.write_text(f"HostName 127.0.0.1\nIdentityFile {KEY}\nStrictHostKeyChecking no\n"
                      "UserKnownHostsFile /dev/null\nLogLevel QUIET\n")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "mode=755", "none", "/run"], check=True)
    os.mkdir("/run/sshd")


@contextlib.contextmanager
def mount(site, *options, is_open=True):
    """A new mount, whose channel and file server are up unless `is_open` is false."""
    with site.far.mount(*options) as daemon:
        if is_open:
            subprocess.run(["miosafs", "run", "-n", daemon.box, "true"], check=True)
            os.statvfs(daemon.box / "workspace")
            time.sleep(SETTLING_SECONDS)
        yield Way(site.relay, daemon.box / "workspace", f"miosafs run -c {daemon.box}",
                  pathlib.Path("/workspace"), daemon.box)


def write_behind(site):
    return mount(site, "write_behind")


@contextlib.contextmanager
def sshd(site):
    """Yields a port and its relay. Each peer has a link of its own."""
    port = next(ports)
    pid_file = SCRATCH / f"sshd-{port}"
    settings = [f"AuthorizedKeysFile={KEY}.pub", "StrictModes=no", f"SetEnv=HOME={SCRATCH}",
                f"PidFile={pid_file}", f"ListenAddress=127.0.0.1:{port}",
                "Subsystem=sftp internal-sftp"]
    with Process("nsenter", f"--net={site.far.network}", "/usr/sbin/sshd", "-D", "-f", "/dev/null",
                 "-h", KEY, *(f"-o{each}" for each in settings)) as server:
        server.await_that(pid_file.exists)
        with Relay(port, site.link, site.far) as relay:
            yield port, relay


@contextlib.contextmanager
def ssh_words(port, flags, host, master_flags):
    """Yields the words for that host. There is a master connection unless its flags are None."""
    master = SCRATCH / f"master-{port}"
    words = ["ssh", *flags, f"-oControlPath={master}", host]
    with contextlib.ExitStack() as stack:
        if master_flags is not None:
            stack.enter_context(Process(*words, "-MN", *master_flags)).await_that(master.exists)
            subprocess.run([*words, "-n", "true"], check=True)
        yield " ".join(words)


@contextlib.contextmanager
def ssh(site, *options, is_open=True):
    """With a master connection, unless `is_open` is false."""
    with sshd(site) as (port, relay), ssh_words(port, [f"-F{CONFIG}", f"-oPort={port}"], "guest",
                                                options if is_open else None) as words:
        yield Way(relay, None, words, site.far.workspace)


@contextlib.contextmanager
def own_ssh(site, has_master=False):
    """demo.miosa, on a new mount."""
    OWN_CONFIG.write_bytes(subprocess.check_output(["miosafs", "ssh-config"]))
    with mount(site) as way, ssh_words(next(ports), [f"-F{OWN_CONFIG}"], "demo.miosa",
                                       () if has_master else None) as words:
        yield way._replace(remote=words)


def compressed_ssh(site):
    return ssh(site, "-C")


@contextlib.contextmanager
def mounted_by(relay, *argv):
    path = pathlib.Path(tempfile.mkdtemp(dir=SCRATCH))
    with Process(*argv, path, stderr=subprocess.DEVNULL) as daemon:
        daemon.await_that(path.is_mount)
        try:
            yield Way(relay, path)
        finally:  # after a job that was cut short, it would finish its work first
            daemon.process.kill()
            subprocess.run(["umount", "-lc", path], check=True)


@contextlib.contextmanager
def sshfs(site, *options):
    with sshd(site) as (port, relay), \
            mounted_by(relay, "sshfs", "-f", "-C", "-F", CONFIG, "-p", port,
                       *options, f"guest:{site.far.workspace}") as way:
        yield way


@contextlib.contextmanager
def rclone(site):
    with sshd(site) as (port, relay), \
            mounted_by(relay, "rclone", "mount", "--config=/dev/null",
                       "--vfs-cache-mode=full", f"--cache-dir={SCRATCH}/rclone-{port}",
                       "--sftp-host=127.0.0.1", f"--sftp-port={port}", "--sftp-user=root",
                       f"--sftp-key-file={KEY}", "--sftp-disable-hashcheck",
                       "--sftp-shell-type=unix", f":sftp:{site.far.workspace}") as way:
        yield way

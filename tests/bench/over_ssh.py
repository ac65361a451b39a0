"""The same ssh clients on `NAME.miosa` and on a real sshd."""
import functools
import statistics
import subprocess
import sys

import trial
import ways
from latency import COMMAND, LOCAL_PORT, SERVER, SERVER_PORT, exchange
from link import BROADBAND, linked, timed
from rig import STALE_SECONDS, Process
from samples import sample
from table import at_most, duration, row
from trial import Job, Race, race

PLAYBOOK = """
- hosts: all
  gather_facts: false
  vars: {ansible_python_interpreter: /usr/bin/python3, ansible_remote_tmp: "{{ dir }}/.ansible"}
  tasks:
    - ping:
    - file: {path: "{{ dir }}/app", state: directory}
    - copy: {content: "port = 80\\n", dest: "{{ dir }}/app/config"}
    - lineinfile: {path: "{{ dir }}/app/config", line: "debug = no"}
    - stat: {path: "{{ dir }}/app/config"}
    - command: uname -a
    - shell: wc -l {{ dir }}/app/config > {{ dir }}/app/count
    - file: {path: "{{ dir }}/current", src: "{{ dir }}/app", state: link}
    - find: {paths: "{{ dir }}/app"}
    - slurp: {src: "{{ dir }}/app/count"}
"""
SOURCE = f"""
import socket, sys
listener = socket.create_server(("127.0.0.1", {SERVER_PORT}))
print(flush=True)
while True:
    with listener.accept()[0] as link, open(sys.argv[1], "rb") as file:
        link.sendfile(file)
"""
COLD = functools.partial(ways.ssh, is_open=False)


def against_sshd(work, job, limit):
    """The peer has a master connection, and the mount's side has none."""
    result = race(job, {"sshd": (ways.ssh, job)}, ways.own_ssh)
    result.report(work, result.of_best_peer(limit))


def ssh_command():
    job = COMMAND._replace(before=f"sleep {STALE_SECONDS}")
    result = race(job, {"sshd with a master": (ways.ssh, COMMAND), "with none": (COLD, COMMAND)},
                  ways.own_ssh)
    result.report("`ssh NAME.miosa` of a command, with no master", result.trips_at_most(1))


def scp_tree():
    check = f"diff -r {sample('small')} "
    against_sshd("`scp -r` of 200 small files, in",
                 Job("scp $SSH_FLAGS -r $SAMPLES/small $SSH_HOST:$DIR",
                     check=check + "$GUEST/small"), 1)
    against_sshd("The same, out",
                 Job("scp $SSH_FLAGS -r $SSH_HOST:$DIR/small .", ("small",), check + "small"), 1)


def scp_file():
    for work, name in ("10 MB of random bytes", "random"), ("10 MB of source code", "text"):
        against_sshd(f"`scp` of {work}, out", Job(f"scp $SSH_FLAGS $SSH_HOST:$DIR/{name} .",
                                                  (name,), f"cmp {name} $GUEST/{name}"), 1)
        against_sshd("The same, in", Job(f"scp $SSH_FLAGS $SAMPLES/{name} $SSH_HOST:$DIR",
                                         check=f"cmp $SAMPLES/{name} $GUEST/{name}"), 1)


def ssh_forward():
    def download(port):
        got = subprocess.check_output(["bash", "-c", f"cat </dev/tcp/127.0.0.1/{port}"])
        if got != sample("random").read_bytes():
            raise RuntimeError("the forwarded connection gave other bytes")

    def median(connect, port, server, work, times):
        with connect(site) as way, Process("nsenter", f"--net={way.relay.network}", sys.executable,
                                           "-c", server, sample("random")) as far:
            far.read_line()
            subprocess.run([*way.remote.split(), "-Oforward", f"-L{port}:127.0.0.1:{SERVER_PORT}"],
                           check=True)
            return statistics.median(timed(lambda: work(port))[0] for _ in range(times))

    with linked(BROADBAND) as site:
        for name, *how in (("The first reply through `-L`", SERVER, exchange, 20),
                           ("10 MB of random bytes out through `-L`", SOURCE, download, 3)):
            own = median(functools.partial(ways.own_ssh, has_master=True), LOCAL_PORT, *how)
            peer = trial.has_peers and median(ways.ssh, LOCAL_PORT + 1, *how)
            row(name, duration(own), peer and at_most(own / peer, 1, "×"),
                peers=f"sshd {duration(peer)}" if peer else "")


def ansible():
    """Each side has Ansible's defaults, so a master connection that the first task opens."""
    job = Job(f"""cat >play.yml <<'END'{PLAYBOOK}END
        ansible-playbook -i $SSH_HOST, -e dir=$DIR --ssh-common-args="${{SSH_FLAGS% *}}" play.yml \\
            2>&1 | cat""", check="grep -q ^2 $GUEST/app/count")
    with linked(BROADBAND) as site:
        own = trial.measure(site, ways.own_ssh, job, trial.MOUNT_SECONDS)
        peers = {"sshd": trial.measure(site, COLD, job, trial.MOUNT_SECONDS)
                 } if trial.has_peers else {}
    result = Race(own, peers)
    result.report("An Ansible playbook of ten tasks", result.of_best_peer(0.6))

"""paramiko_client sessions|forget|files|ports: uses demo.miosa by way of $SSH_CONFIG."""
import errno
import io
import os
import stat
import sys

import paramiko

from rig import MNT, eventually


def connect():
    config = paramiko.SSHConfig.from_path(os.environ["SSH_CONFIG"]).lookup("demo.miosa")
    client = paramiko.SSHClient()
    client.load_host_keys(config["userknownhostsfile"])
    client.connect(config["hostkeyalias"], password="", look_for_keys=False, allow_agent=False,
                   sock=paramiko.ProxyCommand(config["proxycommand"]))
    return client


def read_until(channel, text):
    seen = b""
    while text not in seen:
        more = channel.recv(4096)
        assert more, seen
        seen += more


def send_signal(channel, name):
    message = paramiko.Message()
    message.add_byte(paramiko.common.cMSG_CHANNEL_REQUEST)
    message.add(channel.remote_chanid, "signal", False, name)
    channel.transport._send_user_message(message)


def refusal(call, *arguments):
    try:
        call(*arguments)
    except (OSError, paramiko.SSHException) as error:
        return error
    raise AssertionError(f"{call.__name__}{arguments} has succeeded")


def sessions(client):
    source, output, errors = client.exec_command('cat; echo "$A" >&2; exit 3',
                                                 environment={"A": "one\ntwo"})
    source.write("text")
    source.channel.shutdown_write()
    assert (output.read(), errors.read()) == (b"text", b"one\ntwo\n")
    assert output.channel.recv_exit_status() == 3

    shell = client.invoke_shell("vt100", 100, 40)
    shell.send("echo $TERM $(stty size)\n")
    read_until(shell, b"vt100 40 100")
    shell.resize_pty(132, 43)
    shell.send("stty size; exit 4\n")
    read_until(shell, b"43 132")
    assert shell.recv_exit_status() == 4

    for has_terminal in False, True:
        script = "trap 'echo caught; exit 5' USR1; echo ready; while :; do sleep 0.1; done"
        channel = client.exec_command(script, get_pty=has_terminal)[1].channel
        read_until(channel, b"ready")
        send_signal(channel, "USR1")
        read_until(channel, b"caught")
        assert channel.recv_exit_status() == 5

    refusal(client.get_transport().open_session().invoke_subsystem, "other")


def forget(client):
    client.exec_command("touch forgotten")
    client.close()
    eventually((MNT / "demo/workspace/forgotten").exists, "a command that nobody awaits has run")


def files(client):
    sftp, content, back = client.open_sftp(), os.urandom(2_000_000), io.BytesIO()
    sftp.putfo(io.BytesIO(content), "blob")
    client.exec_command("cp blob copy; ln -s /etc/passwd out; ln -s /workspace/copy in; "
                        "ln -s loop loop")[1].read()
    sftp.getfo("in", back)
    assert back.getvalue() == content
    assert [sftp.readlink(name) for name in ("out", "in")] == ["/etc/passwd", "/workspace/copy"]
    assert sftp.normalize("in/../missing") == "/workspace/missing"
    assert refusal(sftp.normalize, "loop").errno == errno.ENOENT
    assert stat.S_ISLNK(sftp.lstat("in").st_mode) and sftp.stat("in").st_size == len(content)
    assert sorted(sftp.listdir()) == ["blob", "copy", "in", "loop", "out"]
    refusal(sftp.rename, "blob", "copy")
    refusal(sftp.open, "blob", "wx")
    sftp.posix_rename("blob", "copy")
    assert refusal(sftp.chown, "copy", 5, 5).errno == errno.EACCES
    sftp.chown("copy", os.getuid(), os.getgid())
    sftp.truncate("copy", 2)
    sftp.utime("copy", (5, 7))
    assert sftp.stat("copy").st_mtime == 7
    with sftp.open("copy", "a") as file:
        file.write("more")
    with sftp.open("copy") as file:
        assert file.read() == content[:2] + b"more"
    sftp.mkdir("many")
    client.exec_command("cd many; seq 3000 | xargs touch")[1].read()
    assert len(sftp.listdir("many")) == 3000


def ports(client):
    transport = client.get_transport()
    channel = transport.open_channel("direct-tcpip", ("localhost", 3000), ("", 0))
    channel.sendall(b"echo\nhello")
    read_until(channel, b"hello")
    refusal(transport.open_channel, "direct-tcpip", ("localhost", 3001), ("", 0))
    port = transport.request_port_forward("", 0)
    output = client.exec_command(f"echo there | socat -t 60 - TCP:127.0.0.1:{port}")[1]
    with transport.accept() as accepted:
        read_until(accepted, b"there")
        accepted.sendall(b"here")
    assert output.read() == b"here"


with connect() as connection:
    globals()[sys.argv[1]](connection)

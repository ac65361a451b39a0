"""agent read|tail|write|edit PATH [ARGUMENT...]: an agent's file tools.

They make the system calls that the reference MCP filesystem server makes under Node.js.
"""
import os
import secrets
import sys

STEP = 1024


def read(path):
    """Believes fstat, and takes a short read for the end."""
    descriptor, content = os.open(path, os.O_RDONLY), b""
    size = os.fstat(descriptor).st_size
    step = min(size, 512 * 1024) or 64 * 1024
    while len(piece := os.read(descriptor, step)) == step and len(content) + step != size:
        content += piece
    content += piece
    os.close(descriptor)
    return content.decode(errors="replace")


def tail(path, count):
    """Believes a stat before the open, and reads backwards."""
    position, content = os.stat(path).st_size, b""
    descriptor = os.open(path, os.O_RDONLY)
    while position and content.count(b"\n") < int(count):
        size = min(STEP, position)
        position -= size
        piece = os.pread(descriptor, size, position)
        if not piece:
            break
        content = piece + content
    os.close(descriptor)
    lines = content.decode(errors="replace").replace("\r\n", "\n").split("\n")
    return "\n".join(lines[-int(count):])


def write(path, text):
    try:
        with open(path, "x") as file:
            file.write(text)
    except FileExistsError:
        mode, temporary = os.stat(path).st_mode, f"{path}.{secrets.token_hex(16)}.tmp"
        try:
            with open(temporary, "w", newline="") as file:
                file.write(text)
            os.rename(temporary, path)
        except OSError:
            os.unlink(temporary)
            raise
        if os.path.exists(path):
            os.chmod(path, mode & 0o777)
    return ""


def edit(path, old, new):
    text = read(path).replace("\r\n", "\n")
    assert old in text, text
    return write(path, text.replace(old, new, 1))


tool = {each.__name__: each for each in (read, tail, write, edit)}[sys.argv[1]]
print(tool(os.path.realpath(sys.argv[2]), *sys.argv[3:]), end="")

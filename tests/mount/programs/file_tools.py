"""file_tools write|rename SANDBOX python|vim|top: drives a program by whole files alone."""
import os
import pathlib
import re
import sys
import time

style, sandbox, scenario = sys.argv[1], pathlib.Path(sys.argv[2]), sys.argv[3]
terminal = sandbox / "pty/tool"
PROMPT = r"[$#]\s*\Z"


def write(path, text):
    target = path.with_name(f".{path.name}.tmp{os.getpid()}") if style == "rename" else path
    with open(target, "w") as file:
        file.write(text)
    if target != path:
        os.rename(target, path)


def wait_until(what, condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, f"no {what}:\n{(terminal / 'screen').read_text()}"
        time.sleep(0.05)


def see(name, pattern):
    wait_until(pattern, lambda: re.search(pattern, (terminal / name).read_text(), re.MULTILINE))


def python():
    write(terminal / "data", "python3 -i\n")
    see("reply", ">>>")
    write(terminal / "data", "6 * 7\n")
    see("reply", "^42$")
    write(terminal / "ctl", "keys C-d\n")
    see("screen", PROMPT)


def vim():
    write(terminal / "data", "vim -u NONE -N /workspace/note.txt\n")
    see("screen", "^~")
    write(terminal / "data", "ifirst\nsecond")
    write(terminal / "ctl", "keys Escape\n")
    write(terminal / "data", "ggA line")
    write(terminal / "ctl", "keys Escape\n")
    see("screen", "^first line *\nsecond")
    write(terminal / "data", ":wq\n")
    see("screen", PROMPT)

    job = sandbox / "exec/check"
    write(sandbox / "ctl", "exec check\n")
    wait_until(job, job.exists)
    write(job / "cmd", "cat note.txt\n")
    assert (job / "wait").read_text() == "0\n"
    assert (job / "log").read_text() == "first line\nsecond\n"


def top():
    write(terminal / "resize", "100 40\n")
    write(terminal / "data", "top\n")
    see("screen", r"^top - .*load average")
    see("screen", r"PID +USER .*COMMAND")
    write(terminal / "data", "q")
    see("screen", PROMPT)  # top discards what is typed while it ends
    write(terminal / "data", "stty size\n")
    see("screen", "40 100")


write(sandbox / "ctl", "pty tool\n")
wait_until(terminal, terminal.exists)
see("screen", PROMPT)
{"python": python, "vim": vim, "top": top}[scenario]()
write(terminal / "ctl", "remove\n")
wait_until("removal", lambda: "tool" not in os.listdir(terminal.parent))

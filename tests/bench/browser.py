"""browser/, against the time that agent-browser takes for the same work inside the guest."""
import contextlib
import functools
import pathlib
import statistics
import subprocess

import trial
import ways
from link import BROADBAND, linked, timed
from table import at_most, duration, row

PROGRAMS = pathlib.Path("/usr/local/lib/miosafs-tests")
TIMES = 15
FORM = "<input aria-label=Name><button onclick=this.title++>Go</button>"
TABLE = FORM + "<table>" + "".join(f"<tr><td>row {n}<td><a href=#{n}>more</a>" for n in range(1000))


@contextlib.contextmanager
def opened(age, *options):
    with linked(BROADBAND) as site, ways.mount(site, *options) as way:
        (way.box / "env").write_text(
            f"PATH={PROGRAMS / age}:$PATH\nAGENT_BROWSER_EXECUTABLE_PATH=/usr/bin/chromium\n"
            "AGENT_BROWSER_ARGS=--no-sandbox\nAGENT_BROWSER_NO_VERSION_CHECK=1\n")
        yield way
        (way.box / "browser/ctl").write_text("close\n")


def run(way, script):
    return subprocess.run(["miosafs", "run", "-n", way.box, "bash", "-ec", script], check=True,
                          capture_output=True, text=True).stdout


def median(work):
    return statistics.median(timed(work)[0] for _ in range(TIMES))


def compare(way, title, work, command):
    times = run(way, f"for i in $(seq {TIMES}); do t=${{EPOCHREALTIME/./}}\n"
                     f"{{ {command}; }} >/dev/null\n"
                     "echo $((${EPOCHREALTIME/./} - t)); done")
    inside = statistics.median(map(int, times.split())) / 1e6
    peer = f"`miosafs run` {duration(median(lambda: run(way, command)))}" if trial.has_peers else ""
    (way.box / "browser/page").read_text()
    own = median(work)
    row(title, f"{duration(own)}, against {duration(inside)} in the guest",
        at_most((own - inside) * 1000 / BROADBAND.round_trip_ms, 1, " round trips more"),
        peers=peer)


def measure(age, name, *options):
    def load(html):
        (way.workspace / "page.html").write_text(html)
        (browser / "url").write_text("file:///workspace/page.html\n")
        page = (browser / "page").read_text()
        return page.split('button "Go" [ref=')[1].split("]")[0]

    def read_page():
        if "Name" not in (browser / "page").read_text():
            raise RuntimeError("the page lacks its field")

    with opened(age, *options) as way:
        browser = way.box / "browser"
        ref = load(FORM)
        compare(way, f"`click`, {name}",
                functools.partial((browser / "ctl").write_text, f"click {ref}\n"),
                f"agent-browser click @{ref}")
        compare(way, f"`page` of a form, {name}", read_page, "agent-browser snapshot")
        if age == "new" and not options:
            compare(way, f"`screenshot.png`, {name}", (browser / "screenshot.png").read_bytes,
                    "agent-browser screenshot /tmp/shot.png && base64 /tmp/shot.png")
            load(TABLE)
            compare(way, f"`page` of 1,000 rows, {name}", read_page, "agent-browser snapshot")


def new_browser():
    measure("new", "0.41.2")


def old_browser():
    measure("old", "0.26.0")


def plain_browser():
    measure("new", "0.41.2 on the plain path", "channel=off")

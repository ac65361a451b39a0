"""Runs the measures and groups that are named, or all. A missed target is marked, and is no
failure. `try` measures commands of your own."""
import argparse
import json
import os
import pathlib
import re
import sys
import time
import traceback

import adhoc
import answers
import browser
import busy
import copies
import fleet
import footprint
import latency
import over_ssh
import stalls
import table
import tools
import trial
import ways
import world
from rig import BUILD, CORES

GROUPS = {
    "tools": ("Tools on a sandbox's files", [
        tools.git_status, tools.git_log, tools.imports, tools.ripgrep, tools.find, tools.sqlite,
        tools.remove, tools.save, tools.cached_stat]),
    "copies": ("Copying", [
        copies.tree_out, copies.tree_in, copies.rsync, copies.untar, tools.git_clone,
        copies.build_log, copies.text, copies.random_bytes, copies.fast_link]),
    "latency": ("Commands, terminals and breaks", [
        latency.command, latency.first_command, latency.terminal, latency.keystroke,
        latency.forward, latency.reset, latency.dead_link]),
    "ssh": ("ssh", [
        over_ssh.ssh_command, over_ssh.scp_tree, over_ssh.scp_file, over_ssh.ssh_forward,
        over_ssh.ansible]),
    "answers": ("A terminal's answers", [
        answers.quick_answer, answers.silent_program, answers.following]),
    "browser": ("The browser", [browser.new_browser, browser.old_browser, browser.plain_browser]),
    "busy": ("Small calls on a busy link", [busy.busy_link, busy.busy_slow_link]),
    "scale": ("Memory, idle cost and scale", [
        footprint.idle, footprint.holder, footprint.large_tree, footprint.stuck_connections,
        footprint.crowd, footprint.many_terminals, footprint.listing, stalls.stalls, fleet.fleet]),
}


def require_optimised_build():
    options = {option["name"]: option["value"] for option in
               json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())}
    if options["b_sanitize"] not in ("none", []) or options["optimization"] not in ("2", "3"):
        raise SystemExit(f"{BUILD} has sanitizers or is not optimised; use a plain `meson setup`")


def describe_machine():
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    print(f"{len(CORES)} cores of {model[1] if model else os.uname().machine}, "
          f"Linux {os.uname().release}")


def choose(words):
    """Returns each group's title, with those of its measures that are wanted."""
    known = {group: [each.__name__ for each in measures] for group, (_, measures) in GROUPS.items()}
    parser = argparse.ArgumentParser(
        "tests/bench/run", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--no-peers", action="store_true", help="run only the mount's side")
    parser.add_argument("names", metavar="NAME", nargs="*", help="\n".join(
        f"{group}: {' '.join(names)}" for group, names in known.items()))
    arguments = parser.parse_args(words)
    names = set(arguments.names or GROUPS)
    if names.difference(known, *known.values()):
        raise SystemExit(parser.format_help())
    trial.has_peers = not arguments.no_peers
    chosen = {title: [each for each in measures if names & {group, each.__name__}]
              for group, (title, measures) in GROUPS.items()}
    return {title: measures for title, measures in chosen.items() if measures}


def main(words):
    if words[:1] == ["try"]:
        adhoc.main(words[1:])
        return
    chosen = choose(words)
    require_optimised_build()
    world.prepare()
    ways.prepare()
    describe_machine()
    load_before, began, failed = os.getloadavg()[0], time.monotonic(), []
    for title, measures in chosen.items():
        table.heading(title)
        for measure in measures:
            try:
                measure()
            except Exception:  # the other measures are still worth their time
                traceback.print_exc()
                failed.append(measure.__name__)
    print(f"\nThat took {time.monotonic() - began:.0f} s. "
          f"Load average: {load_before:.2f} before, {os.getloadavg()[0]:.2f} after")
    if failed:
        raise SystemExit("These failed: " + " ".join(failed))


main(sys.argv[1:])

"""Runs the measures that are named, or all. A missed target is marked, and is no failure."""
import json
import os
import pathlib
import re
import subprocess
import sys

import adhoc
import channel
import files
import fleet
import ssh
import stalls
import table
import terminals
import workspace
import world
from rig import BUILD, CORES

MEASURES = {measure.__name__: measure for measure in (
    ssh.warm, ssh.cold, ssh.behind_bulk, ssh.forward, channel.reset, channel.bulk,
    workspace.tree_in, workspace.small_save, workspace.tree_out, workspace.large_file,
    workspace.many_names, workspace.large_tree,
    fleet.fleet, fleet.accuracy, channel.holder, channel.many_terminals,
    terminals.keystroke, terminals.channel_keystroke, terminals.crowd, terminals.flood,
    terminals.throughput, terminals.first_byte, files.fresh_sample, files.cached_sample,
    files.shared_sample, files.listing, files.memory, files.idle, stalls.stall_first,
    stalls.stall_closes, stalls.stall_screen, stalls.stall_opens, stalls.stall_requests,
    stalls.stall_dns)}


def require_optimised_build():
    options = {option["name"]: option["value"] for option in
               json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())}
    if options["b_sanitize"] not in ("none", []) or options["optimization"] not in ("2", "3"):
        raise SystemExit(f"{BUILD} has sanitizers or is not optimised; use a plain `meson setup`")


def describe_machine():
    model = re.search(r"model name\s*: (.*)", pathlib.Path("/proc/cpuinfo").read_text())
    node = subprocess.check_output(
        ["node", "-p", "`Node ${process.version}, ws ${require('ws/package.json').version}`"],
        text=True)
    print(f"{len(CORES)} cores of {model[1] if model else os.uname().machine}, "
          f"Linux {os.uname().release}, {node}")


def main(names):
    if names[:1] == ["try"]:
        return adhoc.main(names[1:])
    if not MEASURES.keys() >= set(names):
        raise SystemExit("the measures are: " + " ".join(MEASURES))
    require_optimised_build()
    world.prepare()
    describe_machine()
    load_before = os.getloadavg()[0]
    table.heading()
    for name in names or MEASURES:
        MEASURES[name]()
    print(f"\nLoad average: {load_before:.2f} before, {os.getloadavg()[0]:.2f} after")


main(sys.argv[1:])

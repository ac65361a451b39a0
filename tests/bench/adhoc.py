"""Runs shell commands in a mounted workspace behind the relay, and prints what each cost.

SETUP runs first, in the guest's real directory. Each COMMAND then runs in the mount's view of it,
with the channel open. $GUEST is the real directory, $BOX the sandbox's directory in the mount and
$HOME a scratch directory, and `miosafs` is the build's. The COMMANDs `reset` and `silence` do that
to the link's connections.
"""
import argparse
import os
import subprocess
import sys

import world
from link import BROADBAND, LOOPBACK, SLOW, UNLIMITED, Link, linked

LINKS = {"broadband": BROADBAND, "slow": SLOW, "unlimited": UNLIMITED, "loopback": LOOPBACK}


def parse_link(text):
    if text in LINKS:
        return LINKS[text]
    down, up, round_trip_ms = text.split("/")
    return Link(float(down), float(up), int(round_trip_ms))


def main(words):
    parser = argparse.ArgumentParser("tests/bench/run try", description=__doc__)
    parser.add_argument("--link", type=parse_link, default=BROADBAND,
                        help="broadband (50/10/40, the default), slow (1/1/300), unlimited "
                        "(0/0/40), loopback, or DOWN/UP/ROUND_TRIP in Mbit/s and ms")
    parser.add_argument("-o", dest="options", action="append", default=[], help="mount options")
    parser.add_argument("setup", metavar="SETUP")
    parser.add_argument("commands", metavar="COMMAND", nargs="+")
    arguments = parser.parse_args(words)
    world.prepare()
    with linked(arguments.link) as (_, far, relay), far.mount(*arguments.options) as mount:
        os.environ.update(GUEST=str(far.workspace), BOX=str(mount.box))
        subprocess.run(["miosafs", "run", "-n", mount.box, "true"], check=True)
        subprocess.run(["bash", "-ec", arguments.setup], cwd=far.workspace, check=True)
        far.give_to_guest(far.workspace)
        os.chdir(mount.box / "workspace")
        statuses = []
        for line in arguments.commands:
            if line in ("reset", "silence"):
                relay.tell(line)
                continue
            cpu = mount.cpu_seconds()
            cost = relay.cost(lambda: statuses.append(subprocess.call(["bash", "-c", line])))
            print(f"{cost.seconds:.3f} s, {cost.trips} round trips, {cost.down:,} bytes down, "
                  f"{cost.up:,} up, {mount.cpu_seconds() - cpu:.3f} s of the daemon's CPU, "
                  f"status {statuses[-1]}: {line}", file=sys.stderr)
        os.chdir("/")
    sys.exit(any(statuses))

"""poll_stream FILE COMMAND...: checks poll and O_NONBLOCK on a stream with nothing to read.

Then it runs COMMAND, waits in poll, and prints what it can read.
"""
import os
import select
import subprocess
import sys

descriptor = os.open(sys.argv[1], os.O_RDONLY)
os.set_blocking(descriptor, False)
poller = select.poll()
poller.register(descriptor, select.POLLIN)
assert poller.poll(0) == [], "readable too early"
try:
    sys.exit(f"read gave {os.read(descriptor, 100)}, not EAGAIN")
except BlockingIOError:
    pass
with subprocess.Popen(sys.argv[2:]):
    assert poller.poll(30000), "poll never woke"
sys.stdout.buffer.write(os.read(descriptor, 65536))

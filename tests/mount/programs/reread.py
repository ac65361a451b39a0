"""reread FILE COMMAND...: prints FILE as read from offset 0 of an open that predates COMMAND."""
import os
import subprocess
import sys

descriptor = os.open(sys.argv[1], os.O_RDONLY)
os.read(descriptor, 65536)
subprocess.run(sys.argv[2:], check=True)
os.lseek(descriptor, 0, os.SEEK_SET)
sys.stdout.buffer.write(os.read(descriptor, 65536))

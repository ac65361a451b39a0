"""Copies stdin to stdout, pausing after every read."""
import os
import sys
import time

while chunk := os.read(0, 32768):
    sys.stdout.buffer.write(chunk)
    time.sleep(0.002)

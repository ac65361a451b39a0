"""Prints the 256 byte values."""
import sys

sys.stdout.buffer.write(bytes(range(256)))

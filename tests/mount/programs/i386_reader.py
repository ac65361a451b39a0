"""Prints a program for 32-bit x86, which reads once from its standard input and exits."""
import struct
import sys

BASE = 0x08048000
CODE = bytes.fromhex(
    "b803000000 31db 89e1 ba01000000 cd80"  # read(0, the stack, 1)
    "b801000000 cd80")                      # exit(0)
HEADERS = 52 + 32
SIZE = HEADERS + len(CODE)

sys.stdout.buffer.write(
    b"\x7fELF\1\1\1".ljust(16, b"\0")
    + struct.pack("<HHIIIIIHHHHHH", 2, 3, 1, BASE + HEADERS, 52, 0, 0, 52, 32, 1, 0, 0, 0)
    + struct.pack("<8I", 1, 0, BASE, BASE, SIZE, SIZE, 5, 4096)
    + CODE)

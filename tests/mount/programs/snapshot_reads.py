"""snapshot_reads FILE: checks that every way of reading one open file gives one content."""
import os
import sys

descriptor = os.open(sys.argv[1], os.O_RDONLY)
whole = b""
while part := os.read(descriptor, 7):
    whole += part
assert whole.endswith(b"\n"), whole
assert os.fstat(descriptor).st_size == len(whole), (os.fstat(descriptor).st_size, len(whole))
for size in (1, 7, 4096):
    # Offset 0 would render afresh.
    parts = [os.pread(descriptor, size, offset) for offset in range(1, len(whole), size)]
    assert b"".join(parts) == whole[1:], size
assert os.pread(descriptor, 10, len(whole)) == b""
assert os.pread(descriptor, 10, len(whole) + 100000) == b""

"""maker WORKSPACE SERVER: makes files, stops the file server, and sets their modes and times."""
import os
import signal
import sys

TIME = 1_000_000_000
os.chdir(sys.argv[1])
with open("file", "w") as file:
    file.write("made here\n")
os.mkdir("directory")
os.symlink("file", "link")
os.kill(int(sys.argv[2]), signal.SIGSTOP)
for name in "file", "directory", "link":
    os.utime(name, (TIME, TIME), follow_symlinks=False)
    assert os.lstat(name).st_mtime == TIME
for name in "file", "directory":
    os.chmod(name, 0o710)
    assert os.lstat(name).st_mode & 0o777 == 0o710
with open("file") as file:
    assert file.read() == "made here\n"

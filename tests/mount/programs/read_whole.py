"""read_whole FILE: prints it as Python reads it, and checks that shutil copies the same."""
import pathlib
import shutil
import sys

content = pathlib.Path(sys.argv[1]).read_bytes()
assert pathlib.Path(shutil.copyfile(sys.argv[1], "python-copy")).read_bytes() == content
sys.stdout.buffer.write(content)

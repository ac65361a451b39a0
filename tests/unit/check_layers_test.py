"""check_layers_test.py SCRIPT: the lint step finds what it is there to find."""
import pathlib
import subprocess
import sys
import tempfile

HEADERS = ("base/a.h", "core/exec/a.h", "core/terminal/a.h", "core/guest/plain/a.h")
CASES = (
    ("core/exec", '#include "miosafs/base/a.h"', ""),
    ("base", '#include "miosafs/core/exec/a.h"', "base may not include"),
    ("core/exec", '#include "miosafs/core/terminal/a.h"', "core/exec may not include"),
    ("core/exec", '#include "miosafs/core/guest/plain/a.h"', "core/exec may not include"),
    ("base", '#include "../../include/miosafs/core/exec/a.h"', "base may not include"),
    ("core/exec", "#include <curl/curl.h>", "belongs in api"),
    ("core/new", "", "give core/new a row"),
    ("base", "struct a {};\nenum a {};", "the tag a is used twice"),
)

for folder, text, finding in CASES:
    with tempfile.TemporaryDirectory() as top:
        files = {f"include/miosafs/{each}": "" for each in HEADERS} | {f"src/{folder}/a.c": text}
        for name, content in files.items():
            pathlib.Path(top, name).parent.mkdir(parents=True, exist_ok=True)
            pathlib.Path(top, name).write_text(content)
        ran = subprocess.run([sys.argv[1], top], capture_output=True, text=True)
        assert ran.returncode == bool(finding) and finding in ran.stderr, (text, ran.stderr)

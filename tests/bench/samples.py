"""Real files to work on, from Debian's packages. Each is made once, in $SAMPLES."""
import functools
import os
import subprocess

from rig import BUILD, SCRATCH

SAMPLES = SCRATCH / "samples"
RECIPES = {
    "small": """test -d small || { mkdir small
        find /usr/include/linux -maxdepth 1 -type f -size -8k | sort | sed 200q |
            xargs cp -t small; }""",
    "pip": "cp -aL /usr/lib/python3/dist-packages/pip .",
    "sources": """cp -aL /usr/lib/python3/dist-packages/pip/_internal sources
        find sources -name __pycache__ -prune -exec rm -r {} +""",
    "headers": "cp -aL /usr/include/linux headers",
    # A commit for each initial letter, packed as after a clone, and one change since.
    "repository": """cp -aL /usr/include/linux repository; cd repository; git init -qb main
        for letter in {a..z}; do
            ! compgen -G "$letter*" >/dev/null || { git add "$letter"*; git commit -qm $letter; }
        done
        git gc -q; echo >>fuse.h""",
    # ESLint, and every package that it loads.
    "node_modules": """mkdir node_modules
        NODE_PATH=/usr/share/nodejs node -p '
            require("eslint"); Object.keys(require.cache).join("\\n")' |
            cut -d/ -f1-5 | sort -u | xargs cp -aLt node_modules""",
    "project": """cp -aL /usr/share/nodejs/eslint project; cd project
        git init -qb main; echo node_modules >.gitignore""",
    "text": """find /usr/lib/python3/dist-packages/pip /usr/include/linux -name '*.py' -o \\
        -name '*.h' | sort | xargs cat >text; truncate -s '<10MB' text""",
    # What `ninja -v` prints. Deflate looks back 32 KiB, so it gains nothing from the repeats.
    "log": f"""ninja -C '{BUILD}' -t commands >once; touch log
        while (($(stat -c %s log) < 10000000)); do cat once >>log; done; truncate -s 10MB log""",
    "random": "head -c 10MB /dev/urandom >random",
    "huge": "head -c 200MB /dev/urandom >huge",
    "database": """/usr/bin/python3 - <<'END'
import pathlib, sqlite3
with sqlite3.connect("database") as database:
    database.execute("create table lines (file, number, text)")
    for path in sorted(pathlib.Path("/usr/include/linux").rglob("*.h")):
        database.executemany("insert into lines values (?, ?, ?)", [
            (path.name, *line) for line in enumerate(path.read_text("latin-1").splitlines())])
    database.execute("create index by_file on lines (file)")
END""",
}


@functools.cache
def sample(name):
    SAMPLES.mkdir(exist_ok=True)
    subprocess.run(["bash", "-ec", RECIPES[name]], cwd=SAMPLES, check=True)
    return SAMPLES / name


def count_files(name):
    return sum(len(files) for path, _, files in os.walk(sample(name)) if "/.git" not in path)

"""database insert FILE MODE SIDE COUNT [GO], and database check FILE.

With GO, it keeps the database open until that file exists, and then inserts as many again.
"""
import os
import sqlite3
import sys
import time


def insert(path, mode, side, count, go=None):
    database = sqlite3.connect(path, timeout=120, isolation_level=None)
    database.execute(f"pragma journal_mode={mode}")
    database.execute("pragma synchronous=" + ("off" if side == "there" else "normal"))
    database.execute("create table if not exists rows (side, filler)")
    for _ in range(2 if go else 1):
        for _ in range(int(count)):
            database.execute("insert into rows values (?, randomblob(3000))", [side])
            time.sleep(0.01)
        if go:
            print("inserted", flush=True)
        while go and not os.path.exists(go):
            time.sleep(0.02)
    database.close()


def check(path):
    database = sqlite3.connect(path, timeout=1)
    counts = database.execute("select side, count(*) from rows group by side").fetchall()
    print(*database.execute("pragma integrity_check").fetchone(), *sum(counts, ()))


globals()[sys.argv[1]](*sys.argv[2:])

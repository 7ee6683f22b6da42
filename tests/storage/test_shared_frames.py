"""The run journals a frame while a courier's thread reads it from the outbox."""

import subprocess
import sys

# In a process of its own, since a deadlock would hold the interpreter.
BOTH_AT_ONCE = """
from concurrent.futures import ThreadPoolExecutor
import polars as pl
from tidegate.storage.entries import Rows
from tidegate.storage.outbox import Lane, Outbox
from tidegate.storage.records import encode

rows, outbox, lane = pl.DataFrame({"a": range(5)}), Outbox(None), Lane("output a")
with outbox.transaction():
    for _ in range(2):
        outbox.add(lane, rows, 0)
with ThreadPoolExecutor() as pool:
    read = pool.submit(lambda: sum(outbox.head(lane).rows.height for _ in range(2000)))
    while not read.done():
        encode([Rows("alarms", rows)], 0)
print(read.result())
"""


def test_neither_waits_for_the_other():
    command = [sys.executable, "-c", BOTH_AT_ONCE]
    assert subprocess.check_output(command, text=True, timeout=60) == "20000\n"

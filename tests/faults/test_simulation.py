"""Each test has a process of its own, since a simulation takes over threads and time."""

import os
import re
import subprocess
import sys

from tests.commands import ROOT

ONCE_FAILED = (120, 284, 302, 818)
"""A doubtful expiry, silence after a step of the clock, a hold in a replay, and a torn line."""
WITHOUT_SYNCS = """
import sys
from tests.faults.__main__ import main
from tidegate.storage import disk, journal

def write(self, record):
    disk.write(self._file, record, self._size)
    self._size += len(record)

journal.Journal._write = write
sys.exit(main(["12", "17"]))
"""


def python(*arguments, **variables):
    command, environment = [sys.executable, *map(str, arguments)], os.environ | variables
    return subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)


def test_no_promise_is_broken():
    done = python("-m", "tests.faults", "1", "3", *ONCE_FAILED)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "faults: power cuts" in done.stdout


def test_a_seed_tells_the_same_story_in_any_process():
    first, second = (python("-m", "tests.faults", 12, PYTHONHASHSEED=n).stdout for n in "12")
    assert "switches of thread" in first
    assert first == second


def test_a_journal_that_is_not_synced_is_caught():
    done = python("-c", WITHOUT_SYNCS)
    assert done.returncode == 1
    assert re.search(r"[1-9]  (messages lost|runs that failed)", done.stdout), done.stderr

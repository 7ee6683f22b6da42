"""Rounds to journal, and a disk that fails when it is told to."""

import errno
import os
import random
import stat
import subprocess
import threading
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

from tidegate.connectors.messages import Messages
from tidegate.plan.windows import DAY, HOUR
from tidegate.storage import disk
from tidegate.storage.entries import Mark, Received, Rows
from tidegate.storage.history.tabulation import Decoded

START = 19_723 * DAY
"""2024-01-01."""
CHANGES = ("open_file", "write", "sync", "truncate", "rename", "remove")


def message(number, stream="a"):
    payload = str(number).encode()
    return Received(stream, stream, Messages([payload], ["t"], [number], cursor=str(number)))


def varied_rounds(seed, count):
    """Yield the contents and arrival of rounds of every kind, over some days."""
    pick = random.Random(seed)
    arrived = START
    for _ in range(count):
        arrived += pick.choice([0, 1, 1_000, 2 * HOUR])
        contents = [_content(pick) for _ in range(pick.randint(0, 3))]
        contents.insert(pick.randint(0, len(contents)), Mark("tick", {"n": [pick.random(), None]}))
        yield contents, arrived


def _content(pick):
    count = pick.choice([0, 1, 1, 5])
    if pick.random() < 0.3:
        values = pl.Series([pick.choice([None, 1, 2]) for _ in range(count)], dtype=pl.Int64)
        rows = pl.DataFrame({"v": values.cast(pick.choice([pl.Int64] * 5 + [pl.String]))})
        return Rows(pick.choice(["a", "../_t"]), rows.with_columns(_raw=pl.col("v").is_null()))
    stream = pick.choice(["a", "B"])
    messages = Messages(
        [pick.choice([b"", b"1", b"2 3 4", b"\xff\x00\n"]) for _ in range(count)],
        pick.choice([None, [pick.choice(["x/é", "\0", ""]) for _ in range(count)]]),
        pick.choice([None, [pick.randrange(-1, 2**40) for _ in range(count)]]),
        partition=pick.choice(["", "1"]),
        retained=pick.random() < 0.2,
        duplicate=pick.random() < 0.2,
        header=pick.choice([None, None, b"v\xe9"]),
        cursor=pick.choice([None, str(pick.random())]),
    )
    return Received(stream, pick.choice([stream, f"{stream}#2"]), messages)


def plain(rounds):
    """Return rounds in a form that `==` can compare."""
    return [
        [(entry.position, entry.arrived, _plain(entry.content)) for entry in round_]
        for round_ in rounds
    ]


def _plain(content):
    if isinstance(content, Rows):
        return content.stream, content.rows.schema, content.rows.rows()
    return content


class Numbers:
    """Decodes a message as one row for each number in it."""

    def at(self, position, feed):
        return self.decode

    def decode(self, messages, arrived):
        words = [payload.split() or [b""] for payload in messages.payloads]
        values = [int(word) if word.isdigit() else None for each in words for word in each]
        skipped = pl.Series([None if v is not None else "bad" for v in values], dtype=pl.String)
        owners = np.repeat(np.arange(len(words)), list(map(len, words)))
        return Decoded(pl.DataFrame({"v": pl.Series(values, dtype=pl.Int64)}), owners, skipped)


class Crash(BaseException):
    """The process died here."""


class FaultyDisk:
    """Fails the nth change to the disk, and then `more` changes after it.

    A failed write leaves half of its bytes. A failed sync loses all that was written since the
    last one, and the next sync does not mind, as on Linux. After a crash nothing changes any more.
    """

    def __init__(self, monkeypatch, counted=CHANGES):
        self._real = {name: getattr(disk, name) for name in CHANGES}
        self._counted, self._unsynced = counted, {}
        self.arm(None)
        for name in CHANGES:
            monkeypatch.setattr(disk, name, self._standing_in(name))

    def arm(self, nth, more=0, crash=False):
        self.count, self.failed = 0, False
        self._failing = () if nth is None else range(nth, nth + 1 + (10**9 if crash else more))
        self._crash = crash

    @property
    def _is_dead(self):
        return self._crash and self.failed

    def _standing_in(self, name):
        def change(*arguments):
            self.count += name in self._counted
            fails = self.count in self._failing and (name in self._counted or self._is_dead)
            if name == "write":
                file, data, offset = arguments
                if offset >= os.fstat(file).st_size:
                    self._unsynced.setdefault(os.fstat(file).st_ino, offset)
                if fails and not self.failed:
                    self._real[name](file, data[: len(data) // 2], offset)
            elif name == "sync":
                self._settle(arguments[0], lost=fails and not self._crash)
            elif name == "truncate" and not fails:
                self._unsynced.pop(os.fstat(arguments[0]).st_ino, None)
            if fails:
                self.failed = True
                dies = self._crash and threading.current_thread() is threading.main_thread()
                raise Crash if dies else OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return None if name == "sync" else self._real[name](*arguments)

        return change

    def _settle(self, file, lost):
        facts = os.fstat(file)
        with suppress(KeyError):
            start = self._unsynced.pop(facts.st_ino)
            if lost and stat.S_ISREG(facts.st_mode):
                os.pwrite(file, bytes(max(0, facts.st_size - start)), start)


@pytest.fixture
def small_disk(tmp_path):
    mount = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", tmp_path]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("no tmpfs can be mounted here")
    yield tmp_path
    subprocess.run(["umount", tmp_path], check=True)

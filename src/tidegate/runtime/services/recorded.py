"""Answers calls from the journal, for a backtest or a rebuild, which must make none."""

import json
import sqlite3
import weakref
from collections.abc import Container, Iterator, Mapping
from functools import cached_property
from hashlib import blake2b

from tidegate.catalog.built_in import REPLIES
from tidegate.engines.embedded.exchange import Answer, Call, Replies, Reply, from_rows, unrecorded
from tidegate.storage.entries import Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.replay import rounds


class Recorded:
    def __init__(
        self, folder: StateFolder, end: int | None = None, waiting: Container[int] = ()
    ) -> None:
        """It knows the replies before `end`. A call for a `waiting` cause is left to wait."""
        self._folder, self._end, self._waiting = folder, end, waiting

    def __call__(self, calls: Mapping[Call, str]) -> Replies:
        known = {call: reply for call in calls if (reply := self._reply_to(call))}
        return {**unrecorded(call for call in calls if call.cause not in self._waiting), **known}

    def or_else(self, ask: Answer) -> Answer:
        """Have `ask` answer for the methods that the run never called.

        One that it did call is never asked again, since today's answer is not that of an old row.
        """

        def answer(calls: Mapping[Call, str]) -> Replies:
            new = {c: by for c, by in calls.items() if (c.interface, c.method) not in self._methods}
            return {**self({c: by for c, by in calls.items() if c not in new}), **ask(new)}

        return answer

    @cached_property
    def _methods(self) -> set[tuple[str, str]]:
        return set(self._index.execute("SELECT DISTINCT interface, method FROM replies"))

    def _reply_to(self, call: Call) -> Reply | None:
        query = "SELECT result, error, latency FROM replies WHERE call = ?"
        found = self._index.execute(query, [_key(call)]).fetchone()
        return Reply(*found) if found else None

    @cached_property
    def _index(self) -> sqlite3.Connection:
        """A database with no name is a temporary file, so a year of photos takes no memory."""
        index = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, index.close)
        with index:
            index.execute(
                "CREATE TABLE replies (call PRIMARY KEY, interface, method, result, error, latency)"
            )
            rows = (
                (_key(call), call.interface, call.method, *reply)
                for call, reply in replies_in(self._folder, None, self._end)
            )
            index.executemany("INSERT OR IGNORE INTO replies VALUES (?, ?, ?, ?, ?, ?)", rows)
        return index


def replies_in(
    folder: StateFolder, start: int | None, end: int | None
) -> Iterator[tuple[Call, Reply]]:
    for round_ in rounds(folder, start, streams=[REPLIES]):
        for entry in round_:
            if end is not None and entry.position >= end:
                return
            if isinstance(entry.content, Rows):
                yield from from_rows(entry.content.rows).items()


def _key(call: Call) -> bytes:
    return blake2b(json.dumps(call).encode(), digest_size=16).digest()

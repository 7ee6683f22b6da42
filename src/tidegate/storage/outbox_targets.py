"""The part of the outbox in which commands wait singly, so that any of them can be taken out.

Work follows the commands that are asked for, however many others wait. A target for which nothing
waits leaves nothing behind.
"""

import json
import zlib
from collections.abc import Iterable, Sequence
from io import BytesIO
from itertools import repeat

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.storage import disk
from tidegate.storage.database import Database

Numbered = tuple[pl.DataFrame, Ints]
"""Rows with their numbers, which rise for as long as the state folder lasts."""

_ALL = -1


class TargetQueues:
    """Those of one owner. Each row is due at some instant. Change them in a transaction."""

    def __init__(self, database: Database, owner: str, columns: pl.Schema) -> None:
        self._database, self._owner = database, owner
        self._instants = {name: each for name, each in columns.items() if each.is_temporal()}
        self._stored = pl.Schema({**columns, **dict.fromkeys(self._instants, pl.Int64())})

    def add(self, rows: pl.DataFrame, targets: pl.Series, dues: pl.Series, arrived: int) -> None:
        plain = pl.DataFrame([rows[name].to_physical() for name in self._stored])
        plain.write_ndjson(written := BytesIO())
        lines = written.getvalue().splitlines()
        self._database.for_each(
            "INSERT INTO commands VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            zip(
                *(repeat(self._owner), targets.to_list(), repeat(arrived), dues.to_list()),
                *(map(zlib.crc32, lines), lines),
                strict=False,
            ),
        )

    def of(self, targets: Sequence[str]) -> Numbered | None:
        listed = "target IN (SELECT value FROM json_each(?)) ORDER BY +number"
        return self._found(listed, json.dumps(targets), _ALL)

    def head(self, target: str, most: int) -> Numbered | None:
        return self._found("target = ? ORDER BY number", target, most)

    def due_by(self, instant: int, most: int) -> Numbered | None:
        return self._found("due <= ? ORDER BY due, number", instant, most)

    def after(self, number: int, most: int = _ALL) -> Numbered | None:
        return self._found("number > ? ORDER BY number", number, most)

    def remove(self, numbers: Iterable[int]) -> None:
        self._database.for_each("DELETE FROM commands WHERE number = ?", zip(numbers))

    def set_dues(self, due: int) -> None:
        self._database.rows("UPDATE commands SET due = ? WHERE owner = ?", due, self._owner)

    def has(self, target: str) -> bool:
        query = "SELECT 1 FROM commands WHERE owner = ? AND target = ? LIMIT 1"
        return bool(self._database.rows(query, self._owner, target))

    def targets(self) -> list[str]:
        query = "SELECT DISTINCT target FROM commands WHERE owner = ?"
        return [target for (target,) in self._database.rows(query, self._owner)]

    def next_due(self) -> int | None:
        return self._value("min(due)")

    def last_number(self) -> int:
        return self._value("max(number)") or 0

    def backlog(self) -> tuple[int, int | None]:
        """Return how many wait, and when the oldest arrived."""
        return self._value("count(*)") or 0, self._value("arrived", "ORDER BY number LIMIT 1")

    def _value(self, column: str, order: str = "") -> int | None:
        query = f"SELECT {column} FROM commands WHERE owner = ? {order}"
        return next((value for (value,) in self._database.rows(query, self._owner)), None)

    def _found(self, condition: str, value: object, most: int) -> Numbered | None:
        query = f"SELECT number, checksum, data FROM commands WHERE owner = ? AND {condition}"
        if not (found := self._database.rows(f"{query} LIMIT ?", self._owner, value, most)):
            return None
        numbers, checksums, lines = zip(*found, strict=True)
        if tuple(map(zlib.crc32, lines)) != checksums:
            raise disk.damage(self._database.path, "some commands do not match their checksum")
        rows = pl.read_ndjson(b"\n".join(lines), schema=self._stored)
        for name, dtype in self._instants.items():
            rows.replace_column(rows.get_column_index(name), rows[name].cast(dtype))
        return rows, np.array(numbers)

"""Bracket windows worked out from their definition at each evaluation. Times are seconds."""

import random
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from tests.cases.harness import ALL_ROWS, Query, comparable, compile_sql
from tidegate.optimizer import optimize

START = datetime(2024, 1, 1, tzinfo=UTC)
COLUMNS = "ts TIMESTAMP, k STRING, v BIGINT, n BIGINT"


class Row(NamedTuple):
    ts: int
    k: str | None
    v: int | None
    n: int


def readings(seed, count=24, keys=("a", "b", "c", None), steps=(0, 0, 1, 1, 2, 5)):
    rng, time, rows = random.Random(seed), 100, []
    for number in range(count):
        time += rng.choice(steps)
        rows.append(Row(time, rng.choice(keys), rng.choice([None, *range(6)]), number))
    return rows


@dataclass(frozen=True)
class Window:
    """Each policy is its kind and an amount."""

    extent: tuple
    sync: tuple | None = None
    evaluate: tuple | None = None
    partitioned: bool = False

    def __str__(self):
        spellings = {
            "time": "{} second TIME",
            "tuples": "{} TUPLES",
            "now": "Now",
            "unbounded": "Unbounded TIME",
            "field": "{} ON FIELD n - 2 * coalesce(v, 0)",
            "predicate": "v > {} ON FIELD k",
            "when": "WHEN v > {}",
        }
        policies = zip(("RANGE", "SYNC", "EVALUATE"), self[:], strict=True)
        words = [f"{name} {spellings[p[0]].format(p[1])}" for name, p in policies if p]
        return f"[{words[0]}{' PARTITION BY k' * self.partitioned} {' '.join(words[1:])}]"

    def __getitem__(self, part):
        return (self.extent, self.sync, self.evaluate)[part]

    def content(self, seen, time):
        kind, amount = self.extent
        if kind in ("time", "now", "unbounded"):
            length = {"time": amount, "now": 0.001, "unbounded": 10**9}[kind]
            return [row for row in seen if row.ts > time - length]
        keyed = self.partitioned or kind == "predicate"

        def is_held(row):
            peers = [other for other in seen if other.k == row.k or not keyed]
            if kind == "field":
                return _field(row) > max(map(_field, peers)) - amount
            if kind == "tuples":
                return row in peers[-amount:]
            return row == peers[-1] and row.v is not None and row.v > amount

        return list(filter(is_held, seen))

    def evaluations(self, rows, until=None):
        """Yield each evaluation's time and the content then."""
        first, last = self.bounds(rows)
        for time, count in self._moments(self.evaluate or self.sync, rows, until or last):
            if time >= first:
                yield time, self._as_of_last_sync(rows, time, count)

    def bounds(self, rows):
        first, last = rows[0].ts, rows[-1].ts
        is_timed = [bool(policy) and policy[0] == "time" for policy in self[:]]
        warms_up = is_timed[1] and self.extent[0] in ("time", "now")
        if warms_up:
            first = (first - 1) // self.sync[1] * self.sync[1] + (self.extent[1] or 1)
        if is_timed[1]:
            last = _up(last, self.sync[1])
        cadence = self.evaluate or self.sync
        if cadence and cadence[0] == "time":
            first = _up(first, cadence[1])
            last = last if warms_up else _up(last, cadence[1])
        return first, max(first, last)

    def _moments(self, policy, rows, last):
        """Return times, each with how many rows have come by then."""
        kind, amount = policy or ("changes", None)
        if kind == "tuples":
            return [(row.ts, n) for n, row in enumerate(rows, 1) if n % amount == 0]
        if kind == "when":
            return [(row.ts, n) for n, row in enumerate(rows, 1) if (row.v or 0) > amount]
        times = range(0, last + 1, amount or 1)
        if kind == "changes":
            lives = [0, self.extent[1]] if self.extent[0] == "time" else [0]
            times = [
                time for time in times if any(row.ts + x == time for row in rows for x in lives)
            ]
        return [(time, sum(row.ts <= time for row in rows)) for time in times]

    def _as_of_last_sync(self, rows, time, count):
        if self.sync is None:
            return self.content([row for row in rows if row.ts <= time], time)
        syncs = [
            (at, seen)
            for at, seen in self._moments(self.sync, rows, time)
            if at <= time and (self.sync[0] == "time" or seen <= count)
        ]
        return self.content(rows[: syncs[-1][1]], syncs[-1][0]) if syncs else []


def _field(row):
    return row.n - 2 * (row.v or 0)


def _up(time, step):
    return -(-time // step) * step


def answer(sql, **tables):
    """Ask SQLite."""
    with closing(sqlite3.connect(":memory:")) as database:
        for name, rows in tables.items():
            database.execute(f"CREATE TABLE {name} (ts, k, v, n)")
            database.executemany(f"INSERT INTO {name} VALUES (?, ?, ?, ?)", rows)
        return [comparable(row) for row in database.execute(sql)]


def streamed(mode, answers):
    """Turn the whole result of each evaluation into what a streaming operator gives."""
    given, before = [], Counter()
    for time, rows in answers:
        now = Counter(rows)
        shown = {"EVERY": now, "INSERTION": now - before, "DELETION": before - now}[mode]
        given += [(instant(time), *row) for row in shown.elements()]
        before = now
    return given


def instant(seconds):
    return START + timedelta(seconds=seconds)


def run(sql, tmp_path=None, declared=None, **inputs):
    """Return the result, which must be the same in any batches. With a path, restored too."""
    declared = declared or "".join(f"CREATE STREAM {name} ({COLUMNS});" for name in inputs)
    rows = {name: [(instant(row[0]), *row[1:]) for row in each] for name, each in inputs.items()}
    query = Query(compile_sql(declared + sql), rows)
    plan = optimize(query.plan)
    result = query.run(plan)
    assert query.run(query.plan, [7]) == result, "not optimized, in batches of 7"
    assert query.run(plan, [1], tmp_path and tmp_path / "state") == result, "row by row"
    assert query.run(plan, [2, ALL_ROWS]) == result
    return result

"""Runs a query on rows held in memory, in every way that must give the same result."""

from collections import Counter
from dataclasses import dataclass, field
from decimal import Decimal
from itertools import cycle

import polars as pl

from tests.lang.programs import Surroundings
from tidegate.diagnostics import Source
from tidegate.engines.embedded import SORTED_DELAY, Engine, Feed
from tidegate.lang.program import compile_program
from tidegate.lang.sql import parse_sql
from tidegate.plan.nodes import Plan
from tidegate.plan.polars_types import polars_schema
from tidegate.storage.snapshots import read_snapshot, write_snapshot

ALL_ROWS = 10**9


def compile_sql(program, zone="UTC"):
    return compile_program(parse_sql(Source("case.sql", program)), Surroundings(zone=zone))


@dataclass
class Result:
    """`late` and `rejected` hold (input, row number from 1). `failed` counts derived rows."""

    rows: list = field(default_factory=list)
    late: set = field(default_factory=set)
    rejected: set = field(default_factory=set)
    failed: int = 0

    def add(self, outcome, starts):
        if (frame := outcome.outputs.get("result")) is not None:
            self.rows += [comparable(row) for row in frame.rows()]
        for name, indexes in outcome.late.items():
            self.late.update((name, starts[name] + int(index) + 1) for index in indexes)
        for name, failures in outcome.rejected.items():
            self.rejected.update((name, starts[name] + int(i) + 1) for i in failures.indexes)
        self.failed += 0 if outcome.failed is None else outcome.failed.height


def comparable(value):
    """Make a value hashable, and blind to the last digits of a floating-point sum."""
    match value:
        case float() | Decimal():
            return "NaN" if value != value else float(f"{round(float(value), 9):.11g}")
        case list() | tuple():
            return tuple(map(comparable, value))
        case dict():
            return tuple((name, comparable(item)) for name, item in value.items())
    return value


class Query:
    """The last SELECT of a program, and the rows of its inputs as tuples in arrival order."""

    def __init__(self, catalog, rows, zone="UTC"):
        self.plan = Plan({"result": catalog.queries[-1]}, zone)
        self.feeds, self.frames = {}, {}
        for name in sorted(rows, key=lambda name: (bool(catalog.stream(name).time), name)):
            declared = catalog.inputs[name]
            delay = declared.declaration.delay
            self.feeds[name] = Feed(name, SORTED_DELAY if delay is None else delay)
            schema = polars_schema(declared.shape.schema)
            self.frames[name] = pl.DataFrame(rows[name], schema=schema, orient="row")

    def run(self, plan, batch_sizes=(ALL_ROWS,), snapshot_path=None):
        """With a `snapshot_path`, each batch goes to a new engine that is restored from there."""
        engine = Engine(plan, self.feeds)
        result, starts = Result(), Counter()
        for counts, ended in _batches(self._events(engine), batch_sizes):
            if counts:
                batch = {
                    name: self.frames[name].slice(starts[name], n) for name, n in counts.items()
                }
                result.add(_typed(engine.step(batch), plan), starts)
                starts += counts
            if ended:
                result.add(_typed(engine.end(ended), plan), starts)
            if snapshot_path:
                write_snapshot(snapshot_path, engine.snapshot())
                engine = Engine(plan, self.feeds)
                engine.restore(read_snapshot(snapshot_path))
        result.add(_typed(engine.finish(), plan), starts)
        return result

    def _events(self, engine):
        """Return (input, whether this is its end) in the order of the watermarks that they meet."""
        events = [
            (int(watermark), rank, index == frame.height, name)
            for rank, (name, frame) in enumerate(self.frames.items())
            for index, watermark in enumerate(engine.watermarks(name, frame))
        ]
        return [(name, is_end) for _, _, is_end, name in sorted(events)]


def _batches(events, sizes):
    """Yield how many rows to take from each input, and the input that then ends, if one does."""
    sizes = cycle(sizes)
    counts, size = Counter(), next(sizes)
    for name, is_end in events:
        if not is_end:
            counts[name] += 1
        if is_end or counts.total() == size:
            yield counts, name if is_end else None
            counts, size = Counter(), next(sizes)


def _typed(outcome, plan):
    for name, frame in outcome.outputs.items():
        assert frame.schema == polars_schema(plan.outputs[name].schema)
    return outcome

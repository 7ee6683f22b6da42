"""Runs a design's rules on rows held in memory, in the order given."""

import json
from dataclasses import dataclass, field
from itertools import cycle, groupby

import polars as pl

from tests.cases.harness import ALL_ROWS
from tidegate.engines.embedded import Engine, Feed
from tidegate.optimizer import optimize
from tidegate.plan.nodes import Plan, Scan
from tidegate.plan.polars_types import polars_schema
from tidegate.plan.windows import SECOND

START = 1_704_067_200 * SECOND


def instant(seconds):
    return START + round(seconds * SECOND)


def seconds(frame, column):
    return frame.with_columns((pl.col(column).dt.epoch("us") - START) / SECOND)


@dataclass
class Played:
    """Times are in seconds. `rejected` has the reason for each row, by its place from 0."""

    alarms: list = field(default_factory=list)
    requests: list = field(default_factory=list)
    rejected: dict = field(default_factory=dict)

    @property
    def changes(self):
        return [(row["time"], row["alarm"], row["key"], row["state"]) for row in self.alarms]

    @property
    def commands(self):
        return [
            (row["time"], row["device"], row["instance"], row["action"], json.loads(row["args"]))
            for row in self.requests
        ]


class Player:
    """An event is a stream's name and a row, whose `ts` or `time` is in seconds."""

    def __init__(self, catalog, delay=0):
        outputs = {"alarms": catalog.stream("alarms"), "requests": catalog.requests}
        self.plan = optimize(Plan({name: node for name, node in outputs.items() if node}))
        self._scans = {node.name: node for node in self.plan.nodes if isinstance(node, Scan)}
        self._feeds = {name: Feed(name, delay * SECOND) for name in self._scans}
        self.engine = Engine(self.plan, self._feeds)

    def play(self, events, sizes=(ALL_ROWS,), *, restoring=False, end=True):
        played, place, sizes = Played(), 0, cycle(sizes)
        events = [(name, row) for name, row in events if name in self._scans]
        silent = self._scans.keys() - {name for name, _ in events} if end else ()
        for name in silent:
            self._note(self.engine.end(name), played, name, place)
        for name, own in groupby(events, key=lambda event: event[0]):
            rows = [row for _, row in own]
            while rows:
                size = next(sizes)
                batch, rows = rows[:size], rows[size:]
                self._note(self.engine.step({name: self.frame(name, batch)}), played, name, place)
                place += len(batch)
                if restoring:
                    self._restore()
            if self._scans[name].time is None:
                self._note(self.engine.end(name), played, name, place)
        for name in sorted(self._scans) if end else ():
            self._note(self.engine.end(name), played, name, place)
        return played

    def frame(self, name, rows):
        schema = polars_schema(self._scans[name].schema)
        times = [column for column, dtype in schema.items() if dtype == pl.Datetime]
        rows = [row | {column: instant(row[column]) for column in times} for row in rows]
        return pl.DataFrame(
            {column: [row.get(column) for row in rows] for column in schema}, schema
        )

    def _restore(self):
        saved = {
            name: pl.read_ipc(frame.write_ipc(None).getvalue()) if frame.width else frame
            for name, frame in self.engine.snapshot().items()
        }
        self.engine = Engine(self.plan, self._feeds)
        self.engine.restore(saved)

    def _note(self, outcome, played, name, place):
        for output, rows in outcome.outputs.items():
            assert rows.schema == polars_schema(self.plan.outputs[output].schema)
            getattr(played, output).extend(seconds(rows, "time").to_dicts())
        if failures := outcome.rejected.get(name):
            played.rejected |= dict(
                zip((failures.indexes + place).tolist(), failures.reasons, strict=True)
            )


def play(catalog, events, delay=0):
    """Return the result, having checked that batches and restores do not change it."""
    whole = Player(catalog, delay).play(events)
    assert Player(catalog, delay).play(events, [7]) == whole
    assert Player(catalog, delay).play(events, [1], restoring=True) == whole
    return whole


def of(stream, columns, *rows):
    return [(stream, dict(zip(columns.split(), row, strict=True))) for row in rows]

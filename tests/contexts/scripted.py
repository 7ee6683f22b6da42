"""Runs designs on the engine, with plain functions in place of a user's classes."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

import polars as pl

from tests.cases.harness import ALL_ROWS, Query
from tests.lang.designs import compile_design
from tidegate.engines.embedded import Feed
from tidegate.optimizer import optimize
from tidegate.plan.behaviour import Reactions
from tidegate.plan.nodes import Plan

START = datetime(2024, 3, 30, tzinfo=UTC)
DEVICES = """
device Sensor { attribute lot as String; source level as Integer; }
device Gauge { attribute lot as String; source co as Integer; }
"""


def at(seconds):
    return START + timedelta(seconds=seconds)


def seconds(value):
    """Spell the instants in a value as seconds from the start."""
    match value:
        case datetime():
            return (value - START).total_seconds()
        case list() | tuple():
            return [seconds(item) for item in value]
        case dict():
            return [seconds(item) for item in value.values()]
    return value


@dataclass
class Call:
    number: int
    contract: int
    time: float
    rows: list
    pulled: list
    instances: dict


def told(call):
    return [(json.dumps([call.number, call.contract, call.rows, call.pulled]),)]


def mapped(key, value):
    if isinstance(value, list):
        value = value[0] + sum(place * co for place, co in enumerate(value[1], 1))
    return [(key, value + 1)] * (value % 3)


def reduced(values):
    """Tells orders apart."""
    return sum(
        place * (len(str(value)) + sum(str(value).encode()))
        for place, value in enumerate(values, 1)
    )


@dataclass
class Script:
    """`answer(call)` returns publications, as tuples of `columns`, or a controller's commands."""

    answer: object = told
    columns: dict = field(default_factory=lambda: {"value": pl.String})
    map: object = mapped
    identity: str = "scripted"
    calls: list = field(default_factory=list)

    def start(self, zone):
        return _Playing(self)


def controller(answer):
    return Script(answer, dict.fromkeys(["device", "action", "selector", "args"], pl.String))


class _Playing:
    def __init__(self, script):
        self._script, self._number = script, 0

    def map(self, contract, pairs):
        rows = seconds(pairs[["key", "value"]].rows())
        found = [pair for key, value in rows for pair in self._script.map(key, value)]
        return _pairs(found)

    def reduce(self, contract, pairs):
        groups = defaultdict(list)
        for key, value in seconds(pairs[["key", "value"]].rows()):
            groups[key].append(value)
        return _pairs([(key, reduced(values)) for key, values in groups.items()])

    def react(self, activations):
        rows, given = seconds(activations.rows.rows()), []
        for index, time in enumerate(activations.times):
            self._number += 1
            call = Call(
                self._number,
                activations.contract,
                time / 1e6 - START.timestamp(),
                rows if len(activations.times) == 1 else [rows[index]],
                [seconds(pull(index).rows()) for pull in activations.pulled],
                {name: pull(index).rows() for name, pull in activations.instances.items()},
            )
            self._script.calls.append(call)
            given += [(index, *row) for row in self._script.answer(call)]
        frame = pl.DataFrame(given, {"activation": pl.Int64, **self._script.columns}, orient="row")
        return Reactions(commands=frame) if "action" in frame else Reactions(frame)

    def save(self):
        return str(self._number)

    def load(self, saved):
        self._number = int(saved)


def _pairs(rows):
    return pl.DataFrame(rows, {"key": pl.String, "value": pl.Int64}, orient="row")


class Scenario(Query):
    """A design, and its devices' rows as (seconds, id, ...). With a `delay`, in arrival order."""

    def __init__(self, design, scripts, rows, sql="SELECT * FROM C", delay=None, zone="UTC"):
        self.catalog = compile_design(DEVICES + design, sql, implementations=scripts)
        dated = {name: [(at(time), *rest) for time, *rest in each] for name, each in rows.items()}
        super().__init__(self.catalog, dated, zone)
        if delay is not None:
            self.feeds = {name: Feed(name, delay * 1_000_000) for name in self.feeds}

    def of(self, node):
        self.plan = Plan({"result": node}, self.plan.zone)
        return self

    def result(self, folder=None, sizes=(1, 7)):
        """Return what every way of running it gives. With a `folder`, it is restored too."""
        plan = optimize(self.plan)
        result = self.run(self.plan, [ALL_ROWS])
        for size in sizes:
            assert self.run(plan, [size]) == result
        if folder:
            assert self.run(plan, [1], folder / "snapshot") == result
        return result

    def rows(self, folder=None):
        return seconds(self.result(folder).rows)

    def calls(self, folder=None):
        """Return (time, rows, pulled) for each activation that `told` published."""
        return [(time, *json.loads(text)[2:]) for time, text in self.rows(folder)]

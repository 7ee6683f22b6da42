"""A stream's past, as the program that reads it declares the stream."""

from collections.abc import Iterator, Mapping
from functools import partial

import polars as pl

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.plan.nodes import Scan
from tidegate.project.program import Program
from tidegate.runtime.arrivals import Arrival
from tidegate.runtime.duplicates import Duplicates
from tidegate.runtime.history.description import Description, described_inputs
from tidegate.runtime.history.evaluation import Supply
from tidegate.runtime.history.past import Past, Period
from tidegate.runtime.history.plain import schema_from


def supply_from(past: Past, program: Program) -> Supply:
    return partial(rows_of, past, described_inputs(program))


def rows_of(
    past: Past, inputs: Mapping[str, Description], scan: Scan, period: Period
) -> Iterator[pl.DataFrame]:
    if scan.name not in inputs:
        time = BUILT_IN_STREAMS[scan.name].time
        yield from past.rows(scan.name, scan.schema, time, period)
    elif (facts := inputs[scan.name])["kind"] == "table":
        yield from past.table(scan.name, scan.schema)
    elif distinct := facts["drop_duplicates"]:
        duplicates = Duplicates(facts["time"], distinct["key"], distinct["delay"] or 0)
        for rows in past.rows(scan.name, schema_from(facts["columns"]), facts["time"], period):
            yield duplicates(Arrival(rows, lambda _: pl.DataFrame())).rows
    else:
        yield from past.rows(scan.name, scan.schema, facts["time"], period)

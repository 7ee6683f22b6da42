"""A backtest's findings as tables."""

from collections.abc import Sequence

import polars as pl

from tidegate.catalog.built_in import ACTIONS, ACTIONS_SCHEMA, ALARMS, ALARMS_SCHEMA
from tidegate.plan.builder import Names
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, INTERVAL, STRING, DataType, Schema
from tidegate.tools.backtest.trial import Trial, differences

SUMMARY = "summary"
DIFFERENCES = "differences"

Table = tuple[Schema, pl.DataFrame]

_TOTALS = Schema.of(
    [("raises", BIGINT), ("time_in_alarm", INTERVAL), ("actions", BIGINT), ("held_back", BIGINT)]
)
_BY_RULE = Schema.of([("rule", STRING)]) + _TOTALS
_TYPES: dict[object, DataType] = {pl.Int64: BIGINT, pl.Float64: DOUBLE, pl.Boolean: BOOLEAN}


def results(trials: Sequence[Trial], *, compared: bool) -> dict[str, Table]:
    """With several values of a parameter, each row starts with the values that gave it."""
    last = trials[-1]
    if last.params:
        values = [
            pl.Series(name, [trial.params[name] for trial in trials], strict=False)
            for name in last.params
        ]
        return {
            ALARMS: _labelled(values, ALARMS_SCHEMA, [trial.alarms for trial in trials]),
            ACTIONS: _labelled(values, ACTIONS_SCHEMA, [trial.actions for trial in trials]),
            SUMMARY: _labelled(values, _TOTALS, [trial.totals for trial in trials]),
        }
    tables = {
        ALARMS: (ALARMS_SCHEMA, last.alarms),
        ACTIONS: (ACTIONS_SCHEMA, last.actions),
        SUMMARY: (_BY_RULE, last.by_rule),
    }
    if compared:
        versions = [pl.Series("version", [trial.label for trial in trials])]
        tables[SUMMARY] = _labelled(versions, _BY_RULE, [trial.by_rule for trial in trials])
        tables[DIFFERENCES] = Schema.of([("change", STRING)]) + ACTIONS_SCHEMA, differences(*trials)
    return tables


def _labelled(labels: Sequence[pl.Series], schema: Schema, frames: list[pl.DataFrame]) -> Table:
    names = Names(schema.names)
    labels = [label.alias(names.fresh(label.name)) for label in labels]
    rows = pl.concat(
        pl.DataFrame([*(label.new_from_index(index, rows.height) for label in labels), *rows])
        for index, rows in enumerate(frames)
    )
    return Schema.of((each.name, _TYPES.get(each.dtype, STRING)) for each in labels) + schema, rows

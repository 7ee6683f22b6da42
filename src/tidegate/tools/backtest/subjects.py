"""What a picture of a backtest shows: for each rule and key, its curves and its lanes."""

from collections.abc import Callable, Iterator, Sequence

import polars as pl

from tidegate.frozen import frozen
from tidegate.tools.backtest.trial import Trial
from tidegate.tools.backtest.values import Subject

MAX_PANELS = 24


@frozen
class Curve:
    name: str
    points: pl.DataFrame
    """For each `pixel`, the `first`, `low`, `high` and `last` value."""
    limits: Sequence[float]
    """The constants that the rule compares it with."""


@frozen
class Lane:
    label: str
    spans: pl.DataFrame
    actions: pl.DataFrame


def period_of(trials: Sequence[Trial]) -> tuple[int, int] | None:
    periods = [trial.period for trial in trials if trial.period]
    return (min(p[0] for p in periods), max(p[1] for p in periods)) if periods else None


def subjects_of(trials: Sequence[Trial]) -> pl.DataFrame:
    """Return rules and keys: each rule's busiest first. A rule that never fired shows one key."""
    fired = pl.concat(rows[["rule", "key"]] for t in trials for rows in (t.spans, t.actions))
    rules = list(dict.fromkeys(rule for trial in trials for rule in trial.by_rule["rule"]))
    quiet = [
        (rule, trials[-1].values.first_key(rule)) for rule in rules if rule not in fired["rule"]
    ]
    return (
        pl.concat([fired, pl.DataFrame(quiet, fired.schema, orient="row")])
        .group_by("rule", "key")
        .len()
        .sort("len", "key", descending=[True, False])
        .with_columns(
            rank=pl.int_range(pl.len()).over("rule"),
            order=pl.col("rule").replace_strict(rules, range(len(rules)), return_dtype=pl.Int64),
        )
        .sort("rank", "len", "order", descending=[False, True, False])
    )


def panels_of(
    trials: Sequence[Trial],
    shown: Sequence[Subject],
    pixel: Callable[[pl.Expr], pl.Expr],
    period: tuple[int, int],
) -> Iterator[tuple[Subject, list[Curve], list[Lane]]]:
    points = trials[-1].values.points(shown, pixel, period)
    for rule, key in shown:
        own = (pl.col("rule") == rule) & pl.col("key").eq_missing(pl.lit(key, pl.String))
        lanes = [Lane(t.label, t.spans.filter(own), t.actions.filter(own)) for t in trials]
        curves = [
            Curve(name, each, sorted({x for t in trials for x in t.values.limits(rule, name)}))
            for name, each in points.get((rule, key), {}).items()
        ]
        yield (rule, key), curves, lanes

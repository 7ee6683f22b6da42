"""Aggregates of readings: values that hold for a time, and counters that reset."""

from __future__ import annotations

from functools import partial

from tidegate.functions.aggregates import folds
from tidegate.functions.aggregates.definition import AggregateFunction, Typed, constant
from tidegate.functions.aggregates.everyday import by_rank, check_ranked
from tidegate.functions.aggregates.forms import Operands, Whole
from tidegate.functions.casts import coerce
from tidegate.functions.floats import divided
from tidegate.functions.lazy import pl
from tidegate.plan.expressions import Expression
from tidegate.plan.types import DOUBLE
from tidegate.plan.windows import SECOND


def _check_readings(x: Expression, time: Expression, **limits: Expression) -> Typed:
    options = {
        name: constant(value, float, lambda limit: limit > 0, "a positive number")
        for name, value in limits.items()
    }
    return Typed([coerce(x, DOUBLE), time], DOUBLE, options)


def _since(of: Operands) -> pl.Expr:
    """For each reading, the time of the one before, or its own if it is the key's first."""
    return pl.coalesce(of.column("previous_time"), of.column("time"))


def _time_weighted_average(of: Operands) -> Whole:
    time = of.column("time")
    since = pl.max_horizontal(_since(of), of.column("start"))
    held_since = pl.when(time.is_not_null()).then(since)
    # Of readings that share a time, the one that stands is the one that came last.
    last = of.column("value").max_by(pl.when(time == time.max()).then(of.column("position")))
    end = pl.coalesce(of.column("end").first(), time.max())
    area = (of.column("previous_value") * (time - held_since)).filter(time > held_since).sum()
    length = end - held_since.min()
    average = (area + last * (end - time.max())) / length
    return Whole(pl.when(length > 0).then(average).otherwise(last), looks_back=True)


def _of_counter(of: Operands, *, per_second: bool) -> Whole:
    from tidegate.functions.aggregates.counters import Counter

    gain = of.column("gain")
    total = pl.when(gain.count() > 0).then(gain.sum())
    if per_second:
        seconds = divided(of.column("time").max() - _since(of).min(), pl.lit(SECOND))
        total = pl.when(seconds > 0).then(total / seconds)
    counter = Counter(of.option("wraps_at"), of.option("max_rate"))
    return Whole(total, looks_back=True, follow=counter.with_gains)


_LATEST = AggregateFunction(
    "latest",
    "latest(x)",
    "The value with the latest time, of those that are not NULL.",
    (1, 1),
    check_ranked,
    partial(by_rank, folds.AT_GREATEST),
    uses_time=True,
    depends_on_order=True,
)
_INCREASE = AggregateFunction(
    "increase",
    "increase(x[, wraps_at => n][, max_rate => per_second])",
    "How much a counter grew since the key's last reading before the window, across resets.",
    (1, 1),
    _check_readings,
    partial(_of_counter, per_second=False),
    options=("wraps_at", "max_rate"),
    where_used="groups",
    uses_time=True,
)

FUNCTIONS = (
    _LATEST,
    _LATEST.renamed(
        "earliest",
        "earliest(x)",
        "The value with the earliest time, of those that are not NULL.",
        form=partial(by_rank, folds.AT_LEAST),
    ),
    _INCREASE.renamed(
        "time_weighted_avg",
        "time_weighted_avg(x)",
        "The mean over time, where each value holds until the next or the window's end.",
        form=_time_weighted_average,
        options=(),
        depends_on_order=True,
    ),
    _INCREASE,
    _INCREASE.renamed(
        "rate",
        "rate(x[, wraps_at => n][, max_rate => per_second])",
        "`increase` for each second between the readings that it spans.",
        form=partial(_of_counter, per_second=True),
    ),
)

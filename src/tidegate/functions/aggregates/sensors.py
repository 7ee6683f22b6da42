"""Aggregates of readings: values that hold for a time, and counters that reset."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tidegate.functions.aggregates import folds, sql_orders
from tidegate.functions.aggregates.definition import AggregateFunction, Typed, constant
from tidegate.functions.aggregates.forms import Folded, Operands
from tidegate.functions.aggregates.orders import by_rank, check_ranked
from tidegate.functions.casts import coerce
from tidegate.functions.floats import divided
from tidegate.functions.lazy import pl
from tidegate.plan.expressions import Expression, require_condition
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


def _check_state(condition: Expression, time: Expression) -> Typed:
    require_condition(condition)
    return Typed([condition, time], DOUBLE)


def _average(area: pl.Expr, length: pl.Expr, last: pl.Expr) -> pl.Expr:
    return pl.when(length > 0).then(area / length).otherwise(last)


def _seconds(area: pl.Expr, *_: pl.Expr) -> pl.Expr:
    return divided(area, pl.lit(SECOND))


def _of_held(result: Callable[[pl.Expr, pl.Expr, pl.Expr], pl.Expr], of: Operands) -> Folded:
    """`result` takes the area under the values, the time that they span, and the last of them."""

    def finish(
        area: pl.Expr, start: pl.Expr, end: pl.Expr, last_time: pl.Expr, _: pl.Expr, last: pl.Expr
    ) -> pl.Expr:
        end = pl.coalesce(end, last_time)
        return result(area + last * (end - last_time), end - start, last)

    time = of.column("time")
    since = pl.when(time.is_not_null()).then(pl.max_horizontal(_since(of), of.column("start")))
    area = pl.when(time > since).then(of.column("previous_value") * (time - since)).otherwise(0)
    last = (folds.AT_GREATEST, time, of.column("position"), of.column("value"))
    bounds = (folds.LEAST, since), (folds.GREATEST, of.column("end"))
    return Folded([(folds.SUM, area), *bounds, last], finish)


def _of_counter(of: Operands, *, per_second: bool) -> Folded:
    from tidegate.functions.aggregates.counters import Counter

    def finish(gain: pl.Expr, first: pl.Expr, last: pl.Expr) -> pl.Expr:
        if per_second:
            return pl.when(last > first).then(gain / divided(last - first, pl.lit(SECOND)))
        return pl.when(last.is_not_null()).then(gain)

    gain = (folds.SUM, of.column("gain").fill_null(0))
    parts = [gain, (folds.LEAST, _since(of)), (folds.GREATEST, of.column("time"))]
    counter = Counter(of.option("wraps_at"), of.option("max_rate"))
    return Folded(parts, finish, follow=counter.with_gains)


_LATEST = AggregateFunction(
    "latest",
    "latest(x)",
    "The value with the latest time, of those that are not NULL.",
    (1, 1),
    check_ranked,
    partial(by_rank, folds.AT_GREATEST),
    sql=sql_orders.at_rank("MAX"),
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
        sql=sql_orders.at_rank("MIN"),
    ),
    _INCREASE.renamed(
        "time_weighted_avg",
        "time_weighted_avg(x)",
        "The mean over time, where each value holds until the next or the window's end.",
        form=partial(_of_held, _average),
        options=(),
        depends_on_order=True,
    ),
    _INCREASE.renamed(
        "duration_where",
        "duration_where(condition)",
        "The seconds for which a condition held. A NULL changes nothing, and a quiet key reports.",
        check=_check_state,
        form=partial(_of_held, _seconds),
        options=(),
        depends_on_order=True,
        holds_state=True,
    ),
    _INCREASE,
    _INCREASE.renamed(
        "rate",
        "rate(x[, wraps_at => n][, max_rate => per_second])",
        "`increase` for each second between the readings that it spans.",
        form=partial(_of_counter, per_second=True),
    ),
)

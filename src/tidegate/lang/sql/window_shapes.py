"""From the lengths that a window function is given to the shape of its windows."""

from collections.abc import Mapping

from tidegate.diagnostics import mistake
from tidegate.frozen import frozen
from tidegate.functions.times.intervals import counts_weeks, read_interval
from tidegate.lang.common.binder import ExpressionBinder
from tidegate.lang.common.gathering import each
from tidegate.lang.common.syntax import Constant, Interval, Syntax, unwrapped
from tidegate.plan.expressions import Literal
from tidegate.plan.windows import (
    DAY,
    MONTH,
    Cumulate,
    Hop,
    MonthlyCumulate,
    MonthlyHop,
    Session,
    WindowShape,
)

_FIRST_MONDAY = 4 * DAY


@frozen
class _Length:
    microseconds: int
    in_months: bool = False
    in_weeks: bool = False


def window_shape(
    function: str, lengths: Mapping[str, Syntax], binder: ExpressionBinder
) -> WindowShape:
    def length(name: str) -> _Length:
        if name in ("gap", "offset"):
            return _Length(binder.length(lengths[name]))
        return _on_the_calendar(lengths[name], binder)

    of = dict(zip(lengths, each(length, lengths), strict=True))
    if function == "session":
        return Session(of["gap"].microseconds)
    size, cumulates = of["size"], function == "cumulate"
    step = of.get("step") or of.get("slide") or size
    offset = of["offset"].microseconds if "offset" in of else 0
    offset += _FIRST_MONDAY * (size if cumulates else step).in_weeks
    kind: type[Hop | Cumulate] = Cumulate if cumulates else Hop
    if size.in_months or step.in_months:
        fits_a_day = step.microseconds > 0 and DAY % step.microseconds == 0
        if not (size.in_months and (step.in_months or (cumulates and fits_a_day))):
            hint = "give both in months; CUMULATE can also step by a day, or an even part of one"
            raise mistake(
                "bad-window", "this step and this size do not fit the calendar", hint=hint
            )
        kind = MonthlyCumulate if cumulates else MonthlyHop
    return kind(size.microseconds, step.microseconds, offset)


def _on_the_calendar(node: Syntax, binder: ExpressionBinder) -> _Length:
    """Months and weeks are known by how they are written: 7 days are no calendar week."""
    written = unwrapped(node)
    if isinstance(written, Interval) and isinstance(written.amount, Constant):
        text, units = str(written.amount.value.value), (written.unit, written.last_unit)
    elif isinstance(bound := binder.bind(node), Literal) and isinstance(bound.value, str):
        text, units = bound.value, (None, None)
    else:
        unit = written.unit if isinstance(written, Interval) else None
        return _Length(binder.length(node), in_weeks=bool(unit) and counts_weeks(f"1 {unit}"))
    months, rest = read_interval(text, *units, node.span)
    if months and not rest:
        return _Length(months * MONTH, in_months=True)
    return _Length(
        binder.length(node), in_weeks=counts_weeks(f"1 {units[0]}" if units[0] else text)
    )

"""Event time, and the windows laid over it."""

from collections.abc import Collection
from datetime import timedelta
from functools import lru_cache

from tidegate.diagnostics import Span, mistake
from tidegate.plan.builder.alarm_time import timed_changes
from tidegate.plan.builder.periods import closing_periods
from tidegate.plan.expressions import Call, Column, Expression, Literal
from tidegate.plan.nodes import (
    Filter,
    Node,
    Over,
    Project,
    Retime,
    TableJoin,
    TopN,
    Union,
    Unnest,
    Window,
    WindowJoin,
)
from tidegate.plan.nodes.relations import Origin
from tidegate.plan.nodes.rows import new_names
from tidegate.plan.nodes.timetables import Periods
from tidegate.plan.types import INTERVAL, TIMESTAMP
from tidegate.plan.windows import Hop, Session, Timetabled, WindowShape

WINDOW_NAMES = ("window_start", "window_end", "window_time")


def timed(node: Node, column: str, delay: int | None = None, *, span: Span | None = None) -> Node:
    """Return the node with `column` among its times, which any timestamp of a file can be."""
    if column in node.times:
        return node
    return timed_changes(node, column) or Retime(node, column, delay, span=span)


def window(
    node: Node,
    time: str,
    shape: WindowShape,
    names: tuple[str, str, str] = WINDOW_NAMES,
    *,
    span: Span | None = None,
) -> Node:
    rows, includes_end = _placeable(node, time, span, closes=not isinstance(shape, Session))
    return Window(rows, time, shape, names, includes_end=includes_end, span=span)


def periods(
    node: Node, time: str, timetable: Node, names: tuple[str, ...], *, span: Span | None = None
) -> Node:
    """`names` are those of a window's columns, and then that of the period's name."""
    rows, includes_end = _placeable(node, time, span, closes=True)
    shape = Timetabled(timetable.id)
    return Periods(rows, timetable, time, shape, names, includes_end, span=span)


def _placeable(node: Node, time: str, span: Span | None, *, closes: bool) -> tuple[Node, bool]:
    """Return rows that are fit for windows, and whether their times are the ends of periods."""
    node.require_appending("a window")
    if (found := node.column(time).type) != TIMESTAMP:
        stamps = [f"`{field.name}`" for field in node.schema if field.type == TIMESTAMP]
        hint = f"use {' or '.join(stamps)}" if stamps else f"declare `{time}` as TIMESTAMP"
        message = f"a window needs a TIMESTAMP column, but `{time}` is {found}"
        raise mistake("type-mismatch", message, hint=hint)
    closing = closing_periods(node, time) if closes else None
    return timed(closing or node, time, span=span), closing is not None


def event_time(node: Node) -> Column | None:
    """Return the column that says when each row happened: in a window, the one it was placed by."""
    name = _event_time(node)
    return None if name is None else node.column(name)


@lru_cache(maxsize=1024)
def _event_time(node: Node) -> str | None:
    """Remembered, or each step of a long chain would walk all those before it."""
    match node:
        case Window() | Periods():
            return node.time_column
        case Origin():
            return node.instant
        case Project():
            return new_names(node.columns).get(_event_time(node.input) or "", node.time)
        case Filter() | Unnest() | Over() | TopN():
            return _event_time(node.input)
        case TableJoin() | WindowJoin() if not node.keeps_unmatched_right:
            return _event_time(node.left)
        case Union() if node.window:
            return _event_time(node.branches[0])
        case _:
            return node.time


def implied_window_columns(node: Node, keys: Collection[str]) -> tuple[str, ...]:
    """Return the window's other columns that have one value wherever `keys` do.

    Adding them to a grouping changes no group, and lets each be answered when its window closes.
    """
    columns = node.window
    if columns is None:
        return ()
    shape = columns.shape
    # Sessions of different partitions can share one bound and not the other.
    one_series = not isinstance(shape, Session) or set(shape.keys) <= set(keys)
    start_fixes_end = one_series and isinstance(shape, Hop | Session | Timetabled)
    if not (
        columns.end in keys or columns.time in keys or (start_fixes_end and columns.start in keys)
    ):
        return ()
    implied = (columns.start if one_series else None, columns.end, columns.time)
    return tuple(name for name in implied if name and name not in keys)


def constant_length(expression: Expression) -> int | None:
    """Return the microseconds of an INTERVAL that is made of literals."""
    value = _constant(expression) if expression.type == INTERVAL else None
    return None if value is None else round(value)


def _constant(expression: Expression) -> float | None:
    match expression:
        case Literal(value=timedelta() as length):
            return length // timedelta(microseconds=1)
        case Literal(value=int() | float() as number) if abs(number) < 2**63:
            return number
        case Call():
            match expression.function.name, [_constant(each) for each in expression.arguments]:
                case _, values if None in values:
                    return None
                case "neg", [int() | float() as x]:
                    return -x
                case name, [int() | float() as x, int() | float() as y]:
                    return {"+": x + y, "-": x - y, "*": x * y, "/": x / y if y else None}.get(name)
    return None

"""Gives the rows of any stream the `time` of a publication."""

from tidegate.diagnostics import Span, mistake
from tidegate.frozen import frozen
from tidegate.plan.builder.columns import exposing
from tidegate.plan.builder.periods import closing_periods
from tidegate.plan.builder.time import timed
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Filter, Node, Project
from tidegate.plan.nodes.contexts import TIME
from tidegate.plan.types import TIMESTAMP


@frozen
class Dated:
    """Rows, the column that says when each is published, and whether that is a period's end."""

    rows: Node
    time: str
    closes: bool


def dated(rows: Node, name: str, span: Span | None, *, by_name: bool) -> Dated:
    """Take the window's end, or else the time column. `by_name`, a column `time` comes first."""
    rows.require_appending("a context")
    named = rows.schema.find(TIME) if by_name else None
    if named and named.type == TIMESTAMP:
        column = named.name
    elif found := exposing(rows, _window_end) or exposing(rows):
        rows, column = found
    else:
        raise mistake(
            "no-time",
            f"the rows of `{name}` have no time, which a context needs",
            span,
            "group them by a window, or select their time column",
        )
    if _is_window_end(rows, column):
        return Dated(rows, column, closes=True)
    closing = closing_periods(rows, column)
    return Dated(timed(closing or rows, column, span=span), column, closes=closing is not None)


def _window_end(node: Node) -> str | None:
    return node.window.end if node.window else None


def _is_window_end(node: Node, column: str) -> bool:
    while not (node.window and node.window.end == column):
        if isinstance(node, Project) and isinstance(value := dict(node.columns)[column], Column):
            node, column = node.input, value.name
        elif isinstance(node, Filter):
            node = node.input
        else:
            return False
    return True

"""Follows the `time` of publications through a plan, as it belongs to the period that it ends."""

from collections.abc import Iterator

from tidegate.plan.expressions import Column
from tidegate.plan.nodes import (
    Aggregate,
    Filter,
    HoldBack,
    Node,
    Project,
    TableJoin,
    Union,
    Unnest,
    Window,
)
from tidegate.plan.nodes.contexts import TIME, Activate, Elements, Publish
from tidegate.plan.windows import MILLISECOND

_PAST_THE_END = 2 * MILLISECOND
_AT_ONCE = (Elements, Filter, Project, TableJoin, Union, Unnest, Window)


def closing_periods(node: Node, column: str) -> Node | None:
    """Return the node, fit to close the periods whose ends are in `column`, if any are.

    A publication comes as its period closes, just before its time. A step that waits until that
    time has passed gives it later, and so does an input whose times are not ends.
    """
    pending, seen = [(node, column)], {(node, column)}
    closes, prompt = False, True
    while pending:
        step, name = pending.pop()
        if isinstance(step, Activate | Publish):
            is_end = step.closes and name == TIME
            closes, prompt = closes or is_end, prompt and is_end
            continue
        sources = set(copied_from(step, name))
        prompt = prompt and bool(sources) and isinstance(step, _AT_ONCE)
        pending += sources - seen
        seen |= sources
    if not closes:
        return None
    return node if prompt else HoldBack(node, _PAST_THE_END, span=node.span)


def copied_from(node: Node, column: str) -> Iterator[tuple[Node, str]]:
    """Yield the columns of its inputs that a node passes on as this one."""
    if isinstance(node, Project | Aggregate):
        value = dict(node.columns if isinstance(node, Project) else node.keys).get(column)
        if isinstance(value, Column):
            yield node.input, value.name
    else:
        yield from ((source, column) for source in node.inputs if column in source.schema)

"""Keeping the time of `alarms`, where only some of the alarms have one."""

from collections.abc import Iterator

from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Filter, Node, Project, Union
from tidegate.plan.nodes.rules import Rules, TimedChanges


def timed_changes(node: Node, column: str) -> Node | None:
    """Return the rows that have a time, if `column` is that of such a mixture of alarms."""
    origins = list(_origins(node, column))
    are_alarms = all(isinstance(step, Rules) and name == "time" for step, name in origins)
    if are_alarms and any(step.times for step, _ in origins):
        return TimedChanges(node, column, span=node.span)
    return None


def _origins(node: Node, column: str) -> Iterator[tuple[Node, str]]:
    """Yield the steps that make a column's values, each with its own name for it."""
    match node:
        case Project() if isinstance(value := dict(node.columns).get(column), Column):
            yield from _origins(node.input, value.name)
        case Filter() | Union():
            for source in node.inputs:
                yield from _origins(source, column)
        case _:
            yield node, column

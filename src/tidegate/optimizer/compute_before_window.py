"""Computes a column that can fail before a window, once for a row and not for each of its windows.

What is left of the projection cannot fail, so filters can pass it and an aggregate can absorb it.
"""

from collections.abc import Container
from dataclasses import replace

from tidegate.optimizer.rewriting import covers_every_row
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.nodes import Node, Project


def compute_before_window(node: Node, shared: Container[Node]) -> Node:
    if not isinstance(node, Project) or not covers_every_row(window := node.input):
        return node
    fallible = {name: value for name, value in node.columns if value.can_fail}
    if not fallible or any(value.columns.intersection(window.names) for value in fallible.values()):
        return node
    source = window.input
    before: dict[str, Expression] = {name: source.column(name) for name in source.schema.names}
    after = dict(node.columns)
    for name, value in fallible.items():
        spare = name
        while spare in before or spare in window.names:
            spare += "'"
        before[spare] = value
        after[name] = Column(spare, value.type)
    computed = replace(node, input=source, columns=tuple(before.items()))
    return replace(node, input=replace(window, input=computed), columns=tuple(after.items()))

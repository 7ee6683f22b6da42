"""Has an aggregate compute the projection before it, so that it can read a window directly."""

from collections.abc import Container
from dataclasses import replace

from tidegate.optimizer.inlining import any_can_fail, can_inline
from tidegate.plan.nodes import Aggregate, Node, Project


def fold_into_aggregate(node: Node, shared: Container[Node]) -> Node:
    if not isinstance(node, Aggregate) or not isinstance(node.input, Project):
        return node
    project = node.input
    if project in shared or any_can_fail(project.columns):
        return node
    values = dict(project.columns)
    if not can_inline(values, (term for _, term in (*node.keys, *node.calls))):
        return node
    return replace(
        node,
        input=project.input,
        keys=tuple((name, key.substitute(values)) for name, key in node.keys),
        calls=tuple(
            (name, call.map_operands(lambda operand: operand.substitute(values)))
            for name, call in node.calls
        ),
    )

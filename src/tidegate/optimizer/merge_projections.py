"""Makes one projection of two."""

from collections.abc import Container
from dataclasses import replace

from tidegate.optimizer.inlining import any_can_fail, can_inline
from tidegate.optimizer.rewriting import only_renames
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Node, Project


def merge_projections(node: Node, shared: Container[Node]) -> Node:
    if not isinstance(node, Project) or not isinstance(node.input, Project) or node.input in shared:
        return node
    inner = node.input
    values = dict(inner.columns)
    if not (only_renames(node) or can_inline(values, (value for _, value in node.columns))):
        return node
    columns = tuple((name, value.substitute(values)) for name, value in node.columns)
    merged = replace(node, input=inner.input, columns=columns)
    # Inside another expression a failure could be hidden, and an unread one would be lost.
    if any_can_fail(inner.columns) and _fallible(merged) != _fallible(inner):
        return node
    return merged


def _fallible(project: Project) -> list[Expression]:
    return [value for _, value in project.columns if value.can_fail]

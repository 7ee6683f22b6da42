"""Drops a projection that passes on all of its input as it is."""

from collections.abc import Container

from tidegate.plan.expressions import Column
from tidegate.plan.nodes import Node, Project


def drop_identity(node: Node, shared: Container[Node]) -> Node:
    if not isinstance(node, Project) or node.schema != node.input.schema:
        return node
    unchanged = all(
        isinstance(value, Column) and value.name == name for name, value in node.columns
    )
    return node.input if unchanged else node

"""Moves row steps below unions, so that the next step with state can read their branches."""

from collections.abc import Container

from tidegate.optimizer.rewriting import apply_rule
from tidegate.plan.nodes import Filter, Node, Plan, Project, Union, Unnest


def with_unions_last(plan: Plan) -> Plan:
    return apply_rule(_distributed, plan)


def _distributed(node: Node, shared: Container[Node]) -> Node:
    if node.retracts or not isinstance(node, Project | Filter | Unnest):
        return node
    if not isinstance(union := node.input, Union):
        return node
    return union.with_inputs([_distributed(node.with_inputs([b]), shared) for b in union.branches])

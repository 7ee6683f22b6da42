"""The steps that call services, in words."""

from tidegate.optimizer.explain.sql import interval, sql
from tidegate.plan.nodes.services import Beats, Invoke


def describe_calls(node: Invoke | Beats) -> list[str]:
    if isinstance(node, Beats):
        return ["Beat", f"every {interval(node.period)}"]
    conditions = [f"where {sql(each.condition)}" for each in node.checks if each.condition]
    adapts = "in the order that proves quickest" * (len(conditions) > 1)
    return ["Call", *map(str, node.calls), *conditions, adapts]

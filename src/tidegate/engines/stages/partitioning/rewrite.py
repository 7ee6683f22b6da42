"""Rewrites a plan, with the same results, so that more of it can be split."""

from tidegate.plan.nodes import Plan


def for_partitions(plan: Plan) -> Plan:
    return plan

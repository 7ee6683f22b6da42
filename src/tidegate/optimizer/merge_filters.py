"""Makes one filter of two, where neither can fail.

In one condition, a false outer term would hide a failure of the inner one, and a NULL inner term
would no longer hide a failure of the outer one.
"""

from collections.abc import Container
from dataclasses import replace

from tidegate.plan.expressions import And, conjuncts
from tidegate.plan.nodes import Filter, Node

MAX_MERGED_TERMS = 100


def merge_filters(node: Node, shared: Container[Node]) -> Node:
    if not isinstance(node, Filter) or not isinstance(node.input, Filter) or node.input in shared:
        return node
    inner = node.input
    if inner.condition.can_fail or node.condition.can_fail:
        return node
    terms = conjuncts(inner.condition) + conjuncts(node.condition)
    return replace(inner, condition=And(terms)) if len(terms) <= MAX_MERGED_TERMS else node

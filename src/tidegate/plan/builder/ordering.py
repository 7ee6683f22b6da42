"""Steps that put rows in order."""

from collections.abc import Sequence

from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.plan.builder.columns import Names, as_columns, select
from tidegate.plan.builder.ranking import RANKINGS
from tidegate.plan.builder.relations import changing, kept_current
from tidegate.plan.builder.time import implied_window_columns
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Limit, Node, Over, OverCall, Sort, SortKey, TopN
from tidegate.plan.nodes.ordering import ALL_RANKS


@frozen
class Ordering:
    value: Expression
    descending: bool = False
    nulls_first: bool = False


def over(
    node: Node,
    partition: Sequence[Expression],
    order: Sequence[Ordering],
    calls: Sequence[OverCall],
    *,
    span: Span | None = None,
) -> Node:
    """Add a column for each call. `where` turns a bounded rank among them into a top-N."""
    wanted = [*node.schema.names, *(call.name for call in calls)]
    names = Names(wanted)
    node, keys = as_columns(node, dict.fromkeys(partition), names, span)
    node, sort_keys = _sort_keys(node, order, names, span)
    if node.retracts and sort_keys and all(each.call.function.name in RANKINGS for each in calls):
        for each in calls:
            method = RANKINGS[each.call.function.name]
            node = TopN(node, keys, sort_keys, ALL_RANKS, each.name, method, span=span)
        return select(node, wanted, span=span)
    node.require_appending("OVER")
    if node.window and node.window.end in implied_window_columns(node, keys):
        keys += (node.window.end,)
    return select(Over(node, keys, sort_keys, tuple(calls), span=span), wanted, span=span)


def sort(
    node: Node,
    order: Sequence[Ordering],
    count: int | None = None,
    offset: int = 0,
    *,
    span: Span | None = None,
) -> Node:
    """Put all rows in order, and keep `count` of them after the first `offset`."""
    if not order:
        return limit(node, count, offset, span=span)
    wanted = node.schema.names
    node, keys = _sort_keys(node, order, Names(wanted), span)
    if node.retracts or (count is not None and not node.bounded):
        best = _ranked_within(changing(node, span), keys, count, offset, span)
        return select(Sort(best, keys, span=span), wanted, span=span)
    node = Sort(node, keys, None if count is None else count + offset, span=span)
    return select(limit(node, None, offset, span=span), wanted, span=span)


def limit(node: Node, count: int | None, offset: int = 0, *, span: Span | None = None) -> Node:
    if node.retracts:
        return _ranked_within(node, (), count, offset, span)
    return node if count is None and not offset else Limit(node, count, offset, span=span)


def _ranked_within(
    relation: Node, order: tuple[SortKey, ...], count: int | None, offset: int, span: Span | None
) -> Node:
    if count is None and not offset:
        return relation
    most = ALL_RANKS if count is None else count + offset
    return TopN(relation, (), order, most, None, skipped=offset, span=span)


def limit_each(
    node: Node,
    keys: Sequence[str],
    order: Sequence[Ordering],
    count: int,
    *,
    span: Span | None = None,
) -> Node:
    """Keep the first `count` rows of each key."""
    wanted = node.schema.names
    names = Names(wanted)
    node, sort_keys = _sort_keys(node, order, names, span)
    best = TopN(node, tuple(keys), sort_keys, count, None, span=span)
    return select(kept_current(best), wanted, span=span)


def _sort_keys(
    node: Node, order: Sequence[Ordering], names: Names, span: Span | None
) -> tuple[Node, tuple[SortKey, ...]]:
    firsts: dict[Expression, Ordering] = {}
    for key in order:
        firsts.setdefault(key.value, key)
    node, columns = as_columns(node, firsts, names, span)
    return node, tuple(
        SortKey(column, key.descending, key.nulls_first)
        for column, key in zip(columns, firsts.values(), strict=True)
    )

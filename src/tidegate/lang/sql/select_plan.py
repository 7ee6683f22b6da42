"""From a bound SELECT to its nodes, in the order in which SQL applies the clauses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from tidegate.diagnostics import mistake
from tidegate.lang.common.gathering import already_reported
from tidegate.lang.sql.aggregates import OverWindow
from tidegate.lang.sql.selection import Selection
from tidegate.lang.sql.subqueries import SubqueryJoiner
from tidegate.plan import builder
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.nodes import Node, OverCall
from tidegate.plan.nodes.relations import Streaming


def as_filter(query: Selection) -> tuple[Node, list[Expression]] | None:
    """If a subquery only filters, return its rows and the terms that tie them to the outer row."""
    binder = query.binder
    links, own = _split_terms(query)
    simple = not (query.groups or binder.aggregates.overs or query.qualify or query.offset)
    tied = any(not term.columns.isdisjoint(binder.subqueries) for term in (*links, *query.values))
    if not simple or tied or query.calls.virtual or query.count is not None or query.rows is None:
        return None
    return SubqueryJoiner(binder.subqueries, query.names).where(query.rows, own, query.span), links


def _split_terms(query: Selection) -> tuple[list[Expression], list[Expression]]:
    """Return the terms of WHERE that read the outer row, and the others."""
    binder = query.binder
    links: list[Expression] = []
    own: list[Expression] = []
    for term in query.terms:
        tied = any(column.name in binder.outer_columns for column in binder.inputs_of(term))
        (links if tied else own).append(term)
    return links, own


def build_select(query: Selection, names: Sequence[str], domain: Node | None = None) -> Node:
    """Return the result under these names. With a `domain`: for each of its rows, after it."""
    if query.failed or query.rows is None:
        raise already_reported()
    binder, span = query.binder, query.span
    joiner = SubqueryJoiner(binder.subqueries, query.names)
    links, own = _split_terms(query)
    calls, read_by = query.calls, binder.read_by
    node = calls.filtered(query.rows, own, binder, joiner)
    if domain is not None:
        node = calls.attach(node, read_by(links))
        direct = [term for term in links if term.columns.isdisjoint(binder.subqueries)]
        node = builder.join(node, domain, "inner", direct, span=span)
        node = joiner.where(node, [term for term in links if term not in direct], span)
    outer = [node.column(name) for name in (domain.schema.names if domain else ())]
    if groups := query.groups:
        aggregates = binder.aggregates
        read = [x for call in aggregates.calls.values() for x in call.operands]
        read = [*groups.keys, *read, *(key.value for key in aggregates.order)]
        node = joiner.attach(calls.attach(node, read_by(read)), read)
        node = groups.build(node, domain, span)
        joiner = SubqueryJoiner(binder.subqueries, query.names, groups.regroup)
        node = joiner.where(node, query.having, span)
    node = calls.filtered(_with_overs(query, node, outer, joiner), query.qualify, binder, joiner)
    shown = [*query.values, *(key.value for key in query.order)]
    node = joiner.attach(calls.finish(node, read_by(shown), is_cut=query.is_cut), shown)
    columns = [*((c.name, c) for c in outer), *zip(names, query.values, strict=True)]
    node = _finish(query, node, columns, [column.name for column in outer])
    if (mode := query.select.streaming) or query.instants:
        instants = [names[place] for place in query.instants]
        rows = cast(Streaming, mode.key) if mode else "every"
        return builder.streamed(node, rows, instants, span=span)
    return node


def _with_overs(
    query: Selection, node: Node, outer: Sequence[Column], joiner: SubqueryJoiner
) -> Node:
    steps: dict[tuple[OverWindow, bool], list[OverCall]] = {}
    for window, call in query.binder.aggregates.overs.values():
        steps.setdefault((window, call.frame.looks_ahead), []).append(call)
        ordered = (key.value for key in window.order)
        read = [*window.partition, *ordered, *call.call.operands]
        node = joiner.attach(query.calls.attach(node, query.binder.read_by(read)), read)
    times = node.times

    def priority(step: tuple[OverWindow, bool]) -> tuple[bool, bool]:
        """Those that follow time go first, while there is one; ranks last, for a top-N."""
        window, looks_ahead = step
        first = window.order[0] if window.order and not looks_ahead else None
        follows = first and not first.descending and first.value.columns <= set(times)
        return not follows, any(c.call.function.name in builder.RANKINGS for c in steps[step])

    for step in sorted(steps, key=priority):
        window, calls = step[0], steps[step]
        node = builder.over(
            node, [*outer, *window.partition], window.order, calls, span=calls[0].span
        )
    return node


def _finish(
    query: Selection, node: Node, columns: list[tuple[str, Expression]], outer: Sequence[str]
) -> Node:
    """Select, then sort: a row on which the select list fails must not count for LIMIT."""
    span, wanted = query.span, [name for name, _ in columns]
    order = [key for key in query.order if key.value.columns]
    selected = {x: Column(name, x.type) for name, x in reversed(columns)} if order else {}
    if query.select.distinct:
        node = builder.distinct(builder.project(node, columns, span=span), span=span)
    else:
        names = builder.Names(wanted)
        for key in order:
            if key.value not in selected:
                selected[key.value] = column = Column(names.fresh("key"), key.value.type)
                columns.append((column.name, key.value))
        node = builder.project(node, columns, span=span)
    order = [replace(key, value=_from_selected(key.value, selected)) for key in order]
    if not outer:
        node = builder.sort(node, order, query.count, query.offset, span=span)
    elif query.offset:
        message = "OFFSET is not supported in a subquery that reads the outer row"
        raise mistake("not-supported", message, hint="number the rows with ROW_NUMBER()")
    elif query.count == 0:
        node = builder.limit(node, 0, span=span)
    elif query.count is not None:
        node = builder.limit_each(node, outer, order, query.count, span=span)
    return builder.select(node, wanted, span=span)


def _from_selected(value: Expression, selected: dict[Expression, Column]) -> Expression:
    if value in selected and value.columns:
        return selected[value]
    if isinstance(value, Column):
        message = "with DISTINCT, ORDER BY can use only what is selected"
        raise mistake("not-selected", message, value.span, "add this to the select list")
    return value.map_operands(lambda operand: _from_selected(operand, selected))

"""One SELECT, with its ORDER BY and LIMIT: first bound, then built."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

from tidegate.diagnostics import ProgramError, mistake
from tidegate.lang.common.gathering import Attempts, already_reported, each
from tidegate.lang.common.scope import Entry, Scope
from tidegate.lang.common.syntax import Syntax, bare_name, whole_number
from tidegate.lang.sql.aggregates import OverWindow, fill_method
from tidegate.lang.sql.context import Context
from tidegate.lang.sql.from_clause import FromClause
from tidegate.lang.sql.grouping import Groups, Keys, group_window, grouping_sets
from tidegate.lang.sql.relations.collapse import Collapsing
from tidegate.lang.sql.select_binder import SelectBinder, SubqueryBinder
from tidegate.lang.sql.select_list import SelectList
from tidegate.lang.sql.subqueries import SubqueryJoiner
from tidegate.lang.sql.syntax import OrderItem, Query, Select
from tidegate.plan import builder
from tidegate.plan.builder import Ordering
from tidegate.plan.expressions import Column, Expression, Literal, conjuncts
from tidegate.plan.nodes import Node, OverCall
from tidegate.plan.nodes.relations import Streaming


class Selection:
    """A subquery shares its outer query's `names`, so that no column of one hides the other's."""

    def __init__(
        self,
        query: Query,
        context: Context,
        bind_subquery: SubqueryBinder,
        outer: SelectBinder | None = None,
    ) -> None:
        assert isinstance(query.body, Select)
        self._select = select = query.body
        self.span = select.span
        self._attempts = Attempts(context.mistakes)
        attempt = self._attempts.run
        self.names = outer.names if outer else builder.Names()
        context = context.with_windows(select.brackets)
        source = FromClause(select, context, self.names, self._attempts)
        self.binder = SelectBinder(select, source.scope, context, self.names, outer, bind_subquery)
        self._calls, self._is_cut = (
            source.calls,
            bool(select.distinct or query.limit or query.offset),
        )
        self._list = SelectList(select, self.binder, self._attempts)

        terms = attempt(self.span, self._where) or ()
        self.binder.aggregates.grouped = False
        built = attempt(self.span, source.build, terms)
        self._rows = built[0] if built else None
        self._terms = built[1] if built else []
        if self._rows is not None and select.streaming and not self._rows.window:
            self._rows = attempt(select.streaming.span, builder.changing, self._rows)
        if self._rows is not None:
            self.binder.aggregates.time = builder.event_time(self._rows)
        if select.group_by:
            attempt(select.group_by.span, self._prepare_groups)
        best = attempt(select.collapse.span, self._collapsing) if select.collapse else None
        self.outputs = self._list.bind()
        sets = attempt(self.span, self._grouping_sets)

        grouped = bool(select.group_by or select.having or best or self.binder.aggregates.grouped)
        keys = frozenset(n for keys in sets or () for key in keys for n in key.columns)
        with self.binder.preferring_aliases(keys if grouped else None):
            self._having = attempt(self.span, self._having_terms) or []
            self._qualify = attempt(self.span, each, self.binder.condition, select.qualify) or []
            self._order = attempt(query.span, each, self._ordering, query.order) or []
        self._count = attempt(query.span, self._row_count, query.limit)
        offset = attempt(query.span, self._row_count, query.offset)
        self._offset = offset or 0
        self._groups: Groups | None = None
        self._instants: list[int] = []
        if sets and (grouped or self.binder.aggregates.grouped or self.binder.groupings):
            self._groups = Groups(sets, self.binder, self._rows, best)
            self._find_instants(self._groups)
            attempt(self.span, self._regroup, self._groups)

    @property
    def failed(self) -> bool:
        return self._attempts.failed

    @property
    def scope(self) -> Scope:
        return Scope(tuple(self.outputs), self._list.incomplete)

    @property
    def values(self) -> list[Expression]:
        return [entry.value for entry in self.outputs if entry.value is not None]

    @property
    def gives_one_row(self) -> bool:
        is_whole = not (self._select.group_by or self._select.collapse)
        return self._count == 1 or bool(self._groups and is_whole)

    def _where(self) -> tuple[Expression, ...]:
        if self._select.where is None:
            return ()
        condition = self.binder.condition(self._select.where)
        self.binder.refuse_aggregates(condition, "WHERE")
        return conjuncts(condition)

    def _prepare_groups(self) -> None:
        group_by, binder = self._select.group_by, self.binder
        assert group_by is not None
        binder.group_window_failed = True
        if window := group_window(group_by, binder):
            binder.group_window, binder.aggregates.time = window, window.time
        binder.group_window_failed = False
        if group_by.fill:
            binder.aggregates.default_fill = fill_method(group_by.fill)

    def _collapsing(self) -> Collapsing:
        clause, known = self._select.collapse, self.binder.scope
        assert clause is not None
        try:
            is_cut = self._is_cut or bool(self._select.having or self._select.qualify)
            count = self._row_count(clause.count)
            return Collapsing(clause, self.binder, count, self._calls, is_cut=is_cut)
        except ProgramError:
            self.binder.scope = replace(known, incomplete=True)
            raise

    def _find_instants(self, groups: Groups) -> None:
        """Beside the aggregates of a relation, its time column is the time of the evaluation."""
        time = self.binder.aggregates.time
        if self._rows and self._rows.retracts and time and time not in groups.keys:
            self._instants = [n for n, entry in enumerate(self.outputs) if entry.value == time]
            for place in self._instants:
                self.outputs[place] = replace(self.outputs[place], value=Literal(None, time.type))
            self._order = [key for key in self._order if key.value != time]

    def _grouping_sets(self) -> list[Keys]:
        group_by = self._select.group_by
        if group_by is None:
            return [()]
        if group_by.items is not None:
            return grouping_sets(group_by.items, self._key)
        binder, overs = self.binder, self.binder.aggregates.overs

        def is_key(value: Expression) -> bool:
            read = [column.name for column in binder.inputs_of(value)]
            return bool(read) and not any(binder.is_aggregate(n) or n in overs for n in read)

        return [tuple(filter(is_key, self.values))]

    def _key(self, item: Syntax) -> Expression:
        key = (
            self._list.at(item, "GROUP BY")
            if whole_number(item) is not None
            else self.binder.bind(item)
        )
        self.binder.refuse_aggregates(key, "GROUP BY")
        return key

    def _having_terms(self) -> list[Expression]:
        if self._select.having is None:
            return []
        condition = self.binder.condition(self._select.having)
        self.binder.refuse_aggregates(condition, "HAVING", allow_groups=True)
        return [condition]

    def _ordering(self, item: OrderItem) -> Ordering:
        name = bare_name(item.value)
        if whole_number(item.value) is not None:
            value = self._list.at(item.value, "ORDER BY")
        else:
            value = (self._list.named(name) if name else None) or self.binder.bind(item.value)
        return Ordering(value, item.descending, item.nulls_first)

    def _row_count(self, written: Syntax | None) -> int | None:
        if written is None:
            return None
        count = self.binder.bind(written)
        if isinstance(count, Literal) and type(count.value) is int and count.value >= 0:
            return count.value
        message = "a number of rows must be a whole number, 0 or more"
        raise mistake("bad-limit", message, written.span, "write it as in LIMIT 10")

    def _regroup(self, groups: Groups) -> None:
        """Restate what comes after GROUP BY in terms of the groups."""
        if self._rows is None and self._select.source and self.binder.scope.incomplete:
            return
        regroup, overs = groups.regroup, self.binder.aggregates.overs

        def ordered(order: Sequence[Ordering]) -> list[Ordering]:
            return each(lambda key: replace(key, value=regroup(key.value)), order)

        def over(name: str) -> tuple[OverWindow, OverCall]:
            window, call = overs[name]
            window = OverWindow(
                tuple(each(regroup, window.partition)), tuple(ordered(window.order))
            )
            return window, replace(call, call=call.call.map_operands(regroup))

        def output(entry: Entry) -> Entry:
            return replace(entry, value=entry.value and regroup(entry.value))

        attempt, span = self._attempts.run, self.span
        self.outputs = attempt(span, each, output, self.outputs) or self.outputs
        self._having = attempt(span, each, regroup, self._having) or []
        self._qualify = attempt(span, each, regroup, self._qualify) or []
        self._order = attempt(span, ordered, self._order) or []
        overs.update(zip(list(overs), each(over, list(overs)), strict=True))

    def as_filter(self) -> tuple[Node, list[Expression]] | None:
        """If it only filters, return its rows and the terms that tie them to the outer row."""
        binder = self.binder
        links, own = self._split_terms()
        simple = not (self._groups or binder.aggregates.overs or self._qualify or self._offset)
        tied = any(
            not term.columns.isdisjoint(binder.subqueries) for term in (*links, *self.values)
        )
        if (
            not simple
            or tied
            or self._calls.virtual
            or self._count is not None
            or self._rows is None
        ):
            return None
        return SubqueryJoiner(binder.subqueries, self.names).where(
            self._rows, own, self.span
        ), links

    def _split_terms(self) -> tuple[list[Expression], list[Expression]]:
        """Return the terms of WHERE that read the outer row, and the others."""
        binder = self.binder
        links: list[Expression] = []
        own: list[Expression] = []
        for term in self._terms:
            tied = any(column.name in binder.outer_columns for column in binder.inputs_of(term))
            (links if tied else own).append(term)
        return links, own

    def build(self, names: Sequence[str], domain: Node | None = None) -> Node:
        """Return the result under these names. With a `domain`: for each of its rows, after it."""
        if self.failed or self._rows is None:
            raise already_reported()
        binder, span = self.binder, self.span
        joiner = SubqueryJoiner(binder.subqueries, self.names)
        links, own = self._split_terms()
        calls, read_by = self._calls, binder.read_by
        node = calls.filtered(self._rows, own, binder, joiner)
        if domain is not None:
            node = calls.attach(node, read_by(links))
            direct = [term for term in links if term.columns.isdisjoint(binder.subqueries)]
            node = builder.join(node, domain, "inner", direct, span=span)
            node = joiner.where(node, [term for term in links if term not in direct], span)
        outer = [node.column(name) for name in (domain.schema.names if domain else ())]
        if groups := self._groups:
            aggregates = binder.aggregates
            read = [x for call in aggregates.calls.values() for x in call.operands]
            read = [*groups.keys, *read, *(key.value for key in aggregates.order)]
            node = joiner.attach(calls.attach(node, read_by(read)), read)
            node = groups.build(node, domain, span)
            joiner = SubqueryJoiner(binder.subqueries, self.names, groups.regroup)
            node = joiner.where(node, self._having, span)
        node = calls.filtered(self._with_overs(node, outer, joiner), self._qualify, binder, joiner)
        shown = [*self.values, *(key.value for key in self._order)]
        node = joiner.attach(calls.finish(node, read_by(shown), is_cut=self._is_cut), shown)
        columns = [*((c.name, c) for c in outer), *zip(names, self.values, strict=True)]
        node = self._finish(node, columns, [column.name for column in outer])
        if (mode := self._select.streaming) or self._instants:
            instants = [names[place] for place in self._instants]
            rows = cast(Streaming, mode.key) if mode else "every"
            return builder.streamed(node, rows, instants, span=span)
        return node

    def _with_overs(self, node: Node, outer: Sequence[Column], joiner: SubqueryJoiner) -> Node:
        steps: dict[tuple[OverWindow, bool], list[OverCall]] = {}
        for window, call in self.binder.aggregates.overs.values():
            steps.setdefault((window, call.frame.looks_ahead), []).append(call)
            ordered = (key.value for key in window.order)
            read = [*window.partition, *ordered, *call.call.operands]
            node = joiner.attach(self._calls.attach(node, self.binder.read_by(read)), read)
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
        self, node: Node, columns: list[tuple[str, Expression]], outer: Sequence[str]
    ) -> Node:
        """Select, then sort: a row on which the select list fails must not count for LIMIT."""
        span, wanted = self.span, [name for name, _ in columns]
        selected = {value: Column(name, value.type) for name, value in reversed(columns)}
        order = [key for key in self._order if key.value.columns]
        if self._select.distinct:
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
            node = builder.sort(node, order, self._count, self._offset, span=span)
        elif self._offset:
            message = "OFFSET is not supported in a subquery that reads the outer row"
            raise mistake("not-supported", message, hint="number the rows with ROW_NUMBER()")
        elif self._count == 0:
            node = builder.limit(node, 0, span=span)
        elif self._count is not None:
            node = builder.limit_each(node, outer, order, self._count, span=span)
        return builder.select(node, wanted, span=span)


def _from_selected(value: Expression, selected: dict[Expression, Column]) -> Expression:
    if value in selected and value.columns:
        return selected[value]
    if isinstance(value, Column):
        message = "with DISTINCT, ORDER BY can use only what is selected"
        raise mistake("not-selected", message, value.span, "add this to the select list")
    return value.map_operands(lambda operand: _from_selected(operand, selected))

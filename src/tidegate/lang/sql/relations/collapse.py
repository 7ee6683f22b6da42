"""COLLAPSE: the values of each group's best row, or of its best few."""

from collections.abc import Mapping

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.gathering import both
from tidegate.lang.common.scope import Entry, Scope
from tidegate.lang.common.syntax import Star
from tidegate.lang.sql.relations.syntax import Collapse
from tidegate.lang.sql.select_binder import SelectBinder
from tidegate.lang.sql.select_list import item_name
from tidegate.lang.sql.services.planner import CallPlanner
from tidegate.lang.sql.subqueries import linked_back
from tidegate.plan import builder
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.nodes import Node


class Collapsing:
    """Its values are bound to columns that exist only for groups, as those of aggregates do."""

    def __init__(
        self,
        clause: Collapse,
        binder: SelectBinder,
        count: int | None,
        calls: CallPlanner,
        *,
        is_cut: bool,
    ) -> None:
        """`is_cut` says that the query leaves out some of the best rows."""
        self._calls, self._is_cut = calls, is_cut
        self._names, self._count = binder.names, 1 if count is None else count
        name = clause.name
        if name.key in binder.scope.qualifiers:
            message = f"FROM already has a table named `{name.text}`"
            raise mistake("duplicate-table", message, name.span, "choose another name after INTO")
        for item in clause.items:
            if isinstance(item.value, Star):
                raise mistake("syntax", "COLLAPSE takes no `*`", item.span, "name the columns")
        values, self._order = both(
            lambda: binder.bind_all([item.value for item in clause.items]),
            lambda: binder.orderings(clause.order),
        )
        for value in (*values, *(key.value for key in self._order)):
            binder.refuse_aggregates(value, "COLLAPSE")
            if not value.columns.isdisjoint(binder.subqueries):
                hint = "compute it in FROM first"
                raise mistake("not-supported", "COLLAPSE takes no subquery", value.span, hint)
        self.values: dict[str, Expression] = {}
        entries = []
        for item, value in zip(clause.items, values, strict=True):
            column = Column(binder.names.fresh(f"{name.text}.{item_name(item)}"), value.type)
            self.values[column.name] = value
            entries.append(Entry(name.text, item_name(item), column, hidden=True))
        binder.scope += Scope(tuple(entries))
        binder.collapsed = frozenset(self.values)

    def applied(
        self, rows: Node, keys: Mapping[str, Expression], totals: Node | None, span: Span
    ) -> Node:
        """Return the keys and values of the best rows, beside their groups' `totals`, if any."""
        rows = self._calls.attach(rows, (key.value for key in self._order))
        rows, columns = builder.as_columns(rows, keys.values(), self._names, span)
        best = builder.limit_each(rows, columns, self._order, self._count, span=span)
        best = self._calls.finish(best, self.values.values(), is_cut=self._is_cut)
        named = zip(keys, map(best.column, columns), strict=True)
        best = builder.project(best, [*named, *self.values.items()], span=span)
        if totals is None:
            return best
        totals, same = linked_back(totals, list(keys), self._names, span)
        return builder.join(best, totals, "inner", same, span=span)

"""GROUP BY: its keys and sets, and the expressions that are computed from its groups."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations, product
from math import prod

from tidegate.diagnostics import ProgramError, Span, mistake
from tidegate.functions.calls import call
from tidegate.lang.common.gathering import each
from tidegate.lang.common.syntax import FunctionCall, Syntax, row_items
from tidegate.lang.sql.relations.collapse import Collapsing
from tidegate.lang.sql.select_binder import GroupWindow, SelectBinder
from tidegate.lang.sql.subqueries import linked_back
from tidegate.lang.sql.syntax import Clause, GroupBy
from tidegate.lang.sql.window_functions import LENGTHS, for_each, group_window_arguments
from tidegate.lang.sql.window_shapes import window_shape
from tidegate.plan import builder
from tidegate.plan.builder.time import WINDOW_NAMES
from tidegate.plan.expressions import Column, Expression, Literal
from tidegate.plan.nodes import Node
from tidegate.plan.types import BIGINT, TIMESTAMP
from tidegate.plan.windows import Session

MAX_GROUPING_SETS = 256
_MOST_GROUPING_ARGUMENTS = 63

Keys = tuple[Expression, ...]


def group_window(group_by: GroupBy, binder: SelectBinder) -> GroupWindow | None:
    """Find the window of `GROUP BY TUMBLE(ts, ...)`, the older spelling."""
    calls = [
        item for item in group_by.items or () if isinstance(item, FunctionCall) and _is_window(item)
    ]
    if not calls:
        return None
    if len(calls) > 1:
        raise mistake("bad-window", "a query has one window", calls[1].span, "remove this one")
    written, lengths = group_window_arguments(calls[0])
    time = binder.bind(written)
    if not isinstance(time, Column) or time.name in binder.subqueries:
        hint = "compute it in a subquery first"
        raise mistake("bad-window", "the time of this window must be a column", written.span, hint)
    shape = window_shape(calls[0].name.key, lengths, binder)
    start, end, last = map(binder.names.fresh, WINDOW_NAMES)
    return GroupWindow(calls[0], time, shape, (start, end, last))


def grouping_sets(items: Sequence[Syntax], key: Callable[[Syntax], Expression]) -> list[Keys]:
    """Return the sets of keys that the items of GROUP BY stand for."""

    def keys(item: Syntax) -> Keys:
        return tuple(each(key, row_items(item)))

    def sets(item: Syntax) -> list[Keys]:
        if isinstance(item, Clause):
            return [found for inner in each(sets, item.values) for found in inner]
        if not isinstance(item, FunctionCall) or item.name.key not in ("rollup", "cube"):
            return [keys(item)]
        count = len(item.arguments)
        _require_few(count + 1 if item.name.key == "rollup" else 2**count, item.span)
        parts, sizes = each(keys, item.arguments), range(count, -1, -1)
        if item.name.key == "rollup":
            return [sum(parts[:size], ()) for size in sizes]
        return [sum(chosen, ()) for size in sizes for chosen in combinations(parts, size)]

    plain = [item for item in items if not (isinstance(item, FunctionCall) and _is_window(item))]
    choices = each(sets, plain)
    _require_few(prod(map(len, choices)), items[0].span)
    return [tuple(key for part in chosen for key in part) for chosen in product(*choices)]


def _is_window(item: FunctionCall) -> bool:
    return item.name.key in LENGTHS


def _require_few(count: int, span: Span) -> None:
    if count > MAX_GROUPING_SETS:
        message = f"this makes too many grouping sets; the limit is {MAX_GROUPING_SETS}"
        raise mistake("limit", message, span, "list the ones that you need in GROUPING SETS")


def _not_grouped(column: Column) -> ProgramError:
    shown = column.span.text if column.span else column.name
    if "*" in shown:
        message = "`*` takes in columns that are neither in GROUP BY nor in an aggregate"
        return mistake("not-grouped", message, column.span, "name the keys and the aggregates")
    message = f"`{shown}` is neither in GROUP BY nor in an aggregate"
    hint = f"add it to GROUP BY, or choose one value, as in MAX({shown})"
    return mistake("not-grouped", message, column.span, hint)


class Groups:
    """The groups of one query. A key that is a plain column keeps its name."""

    def __init__(
        self, sets: Sequence[Keys], binder: SelectBinder, rows: Node | None, best: Collapsing | None
    ) -> None:
        self._binder, self._best = binder, best
        common = [key for key in sets[0] if all(key in other for other in sets)]
        implied: list[Column] = []
        if window := binder.group_window:
            implied = [Column(name, TIMESTAMP) for name in window.names]
        elif rows is not None:
            names = [key.name for key in common if isinstance(key, Column)]
            implied = [rows.column(name) for name in builder.implied_window_columns(rows, names)]
        else:
            entries = binder.scope.entries
            of_window = (entry.value for entry in entries if entry.name in WINDOW_NAMES)
            implied = [value for value in of_window if isinstance(value, Column)]
        self._common = common
        self._sets = [{*keys, *implied} for keys in sets]
        self.keys: dict[Expression, Column] = {
            key: key if isinstance(key, Column) else Column(binder.names.fresh("key"), key.type)
            for key in dict.fromkeys([*(key for keys in sets for key in keys), *implied])
        }

    def regroup(self, expression: Expression) -> Expression:
        """Return an expression over the rows as one over the groups."""
        binder = self._binder
        if not expression.columns:
            return expression
        if expression in self.keys:
            return self.keys[expression]
        if not isinstance(expression, Column):
            regrouped = iter(each(self.regroup, expression.operands))
            return expression.map_operands(lambda _: next(regrouped))
        name, aggregates = expression.name, binder.aggregates
        if subquery := binder.subqueries.get(name):
            each(self.regroup, subquery.operands)
        elif name in binder.groupings:
            self._check_grouping(expression)
        elif not (
            binder.is_aggregate(name) or name in aggregates.overs or name in binder.outer_columns
        ):
            raise _not_grouped(expression)
        return expression

    def _check_grouping(self, column: Column) -> None:
        arguments = self._binder.groupings[column.name] or ()
        if len(arguments) > _MOST_GROUPING_ARGUMENTS or any(x not in self.keys for x in arguments):
            message = f"GROUPING takes up to {_MOST_GROUPING_ARGUMENTS} keys of GROUP BY"
            raise mistake("not-grouped", message, column.span, "name the keys as GROUP BY does")

    def build(self, rows: Node, domain: Node | None, span: Span) -> Node:
        """Return a row for each group. With a `domain`, each of its rows has groups of its own."""
        aggregates = self._binder.aggregates
        rows = builder.sort(self._windowed(rows), aggregates.order, span=span)
        outer = [(name, rows.column(name)) for name in (domain.schema.names if domain else ())]
        branches, collapsed = [], sorted(self._binder.collapsed)
        repeats: Counter[frozenset[Expression]] = Counter()
        for keys in self._sets:
            named = dict(outer) | {c.name: key for key, c in self.keys.items() if key in keys}
            groups = self._grouped(rows, named, span)
            if domain and not (keys or collapsed):
                groups = self._with_empty_groups(groups, domain, span)
            columns: dict[str, Expression] = dict(outer)
            for key, column in self.keys.items():
                columns[column.name] = column if key in keys else Literal(None, column.type)
            columns |= {name: groups.column(name) for name in (*aggregates.calls, *collapsed)}
            for name, arguments in self._binder.groupings.items():
                bits = sum((x not in keys) << i for i, x in enumerate(reversed(arguments or ())))
                columns[name] = Literal(bits if arguments else repeats[frozenset(keys)], BIGINT)
            repeats[frozenset(keys)] += 1
            branches.append(builder.project(groups, columns.items(), span=span))
        return builder.union(branches, span=span)

    def _grouped(self, rows: Node, keys: Mapping[str, Expression], span: Span) -> Node:
        aggregates = self._binder.aggregates
        if self._best and not aggregates.calls:
            return self._best.applied(rows, keys, None, span)
        fills = aggregates.fills if aggregates.fills or aggregates.default_fill else None
        totals = builder.aggregate(rows, keys.items(), aggregates.calls.items(), fills, span=span)
        return self._best.applied(rows, keys, totals, span) if self._best else totals

    def _windowed(self, rows: Node) -> Node:
        if (window := self._binder.group_window) is None:
            return rows
        span = window.call.span
        partition = self._common if isinstance(window.shape, Session) else ()
        rows, keys = builder.as_columns(rows, partition, self._binder.names, span)
        shape = for_each(window.shape, keys)
        return builder.window(rows, window.time.name, shape, window.names, span=span)

    def _with_empty_groups(self, groups: Node, domain: Node, span: Span) -> Node:
        """An aggregate with no keys gives a row even where it has no input."""
        calls = self._binder.aggregates.calls
        groups, same = linked_back(groups, domain.schema.names, self._binder.names, span)
        joined = builder.join(domain, groups, "left", same, span=span)
        columns = {name: joined.column(name) for name in (*domain.schema.names, *calls)}
        counts = {
            name: call("coalesce", columns[name], Literal(0, BIGINT))
            for name, aggregate in calls.items()
            if aggregate.function.counts
        }
        return builder.project(joined, {**columns, **counts}.items(), span=span)

"""Subqueries in expressions, as joins.

A condition on a subquery is a semi or an anti join. A correlated subquery that is more than a
filter is run once for each distinct outer value, its *domain*, and joined back on that value.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence

from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.functions.aggregates import BUILT_IN
from tidegate.functions.calls import call
from tidegate.functions.forms import ANY, Failure, Form, first_type
from tidegate.plan import builder
from tidegate.plan.expressions import Call, Column, Expression, Literal, Or, conjuncts
from tidegate.plan.nodes import Node
from tidegate.plan.types import BIGINT, BOOLEAN

Regroup = Callable[[Expression], Expression]

_COUNT, _FIRST = ({f.name: f for f in BUILT_IN}[name] for name in ("count", "first_value"))
_ONLY_ROW = Form(
    [ANY, BIGINT],
    first_type,
    lambda _site, value, _count: value,
    [Failure("a subquery that stands for one value gave {1} rows", lambda _, x, count: count > 1)],
    name="only_row",
)


@frozen
class Answers:
    """The rows of a subquery, its select list over them, and which go with an outer row."""

    rows: Node
    values: tuple[Expression, ...]
    links: tuple[Expression, ...] = ()
    keys: tuple[str, ...] = ()
    """The columns of `rows` that hold the outer value."""


@frozen
class BoundSubquery:
    """`column` stands for its result. `compared` is the left side of IN or ANY."""

    kind: str
    column: Column
    answers: Callable[[Node], Answers]
    outer_columns: tuple[Column, ...]
    compared: tuple[Expression, ...]
    operator: str
    gives_one_row: bool
    span: Span

    @property
    def operands(self) -> tuple[Expression, ...]:
        return self.outer_columns + self.compared


def linked_back(
    rows: Node, outer: Sequence[str], names: builder.Names, span: Span
) -> tuple[Node, tuple[Expression, ...]]:
    """Rename the columns that hold outer values, and return the terms that pair them with those."""
    new = {name: Column(names.fresh(name), rows.schema.types[name]) for name in outer}
    columns = ((new[n].name if n in new else n, rows.column(n)) for n in rows.schema.names)
    links = (call("is_not_distinct_from", rows.column(name), new[name]) for name in outer)
    return builder.project(rows, columns, span=span), tuple(links)


class SubqueryJoiner:
    """Joins subqueries to the rows of one stage of a query, which `regroup` translates to."""

    def __init__(
        self,
        subqueries: Mapping[str, BoundSubquery],
        names: builder.Names,
        regroup: Regroup = lambda expression: expression,
    ) -> None:
        self._subqueries = subqueries
        self._names = names
        self._regroup = regroup

    def where(self, node: Node, conditions: Iterable[Expression], span: Span) -> Node:
        terms = [term for condition in conditions for term in conjuncts(condition)]
        if not self._subqueries:
            return builder.where(node, terms, span=span)
        # A term that can fail waits for the subqueries, since a false one hides its failure.
        waiting = any(self._missing(node, term) for term in terms)
        late = dict.fromkeys(t for t in terms if waiting and (t.can_fail or self._missing(node, t)))
        node = builder.where(node, [term for term in terms if term not in late], span=span)
        computed = []
        for term in late:
            negated = isinstance(term, Call) and term.function.name == "not"
            test = term.operands[0] if negated else term
            subquery = self._subqueries.get(test.name) if isinstance(test, Column) else None
            if subquery and subquery.kind != "scalar" and self._missing(node, test):
                node = self._restricted(node, subquery, negated=negated)
            else:
                computed.append(term)
        return builder.where(self.attach(node, computed), computed, span=span)

    def attach(self, node: Node, expressions: Iterable[Expression]) -> Node:
        """Add a column for each subquery that the expressions read."""
        for expression in expressions if self._subqueries else ():
            for subquery in self._missing(node, expression):
                if subquery.column.name not in node.schema:
                    add = self._with_value if subquery.kind == "scalar" else self._with_truth
                    node = add(node, subquery)
        return node

    def _missing(self, node: Node, expression: Expression) -> list[BoundSubquery]:
        wanted = sorted(expression.columns & self._subqueries.keys())
        return [self._subqueries[name] for name in wanted if name not in node.schema]

    def _probes(
        self, node: Node, subquery: BoundSubquery
    ) -> tuple[Node, list[tuple[Node, list[Expression]]]]:
        """Return where to look for a match, and then for a NULL that leaves the answer unknown."""
        compared = [self._regroup(value) for value in subquery.compared]
        node = self.attach(node, compared)
        answers, span = subquery.answers(node), subquery.span
        if subquery.kind == "exists":
            rows = answers.rows if answers.links else builder.limit(answers.rows, 1, span=span)
            return node, [(rows, list(answers.links))]
        pairs = zip(compared, answers.values, strict=True)
        tests = [call(subquery.operator, x, y, span=span) for x, y in pairs]
        match = answers.rows, [*answers.links, *tests]
        if answers.links or len(tests) > 1:
            possible = [call("not", call("is_false", test)) for test in tests]
            return node, [match, (answers.rows, [*answers.links, *possible])]
        is_null = Column(self._names.fresh("is_null"), BOOLEAN)
        key = is_null.name, call("is_null", answers.values[0])
        flags = builder.aggregate(answers.rows, [key], (), span=span)
        return node, [match, (flags, [Or((is_null, call("is_null", compared[0])))])]

    def _restricted(self, node: Node, subquery: BoundSubquery, *, negated: bool) -> Node:
        node, probes = self._probes(node, subquery)
        for rows, terms in probes if negated else probes[:1]:
            node = builder.join(
                node, rows, "anti" if negated else "semi", terms, span=subquery.span
            )
        return node

    def _with_truth(self, node: Node, subquery: BoundSubquery) -> Node:
        node, probes = self._probes(node, subquery)
        span = subquery.span

        def marked(rows: Node, truth: bool | None) -> Node:
            return builder.extend(
                rows, [(subquery.column.name, Literal(truth, BOOLEAN))], span=span
            )

        branches = []
        for (rows, terms), truth in zip(probes, (True, None), strict=False):
            branches.append(marked(builder.join(node, rows, "semi", terms, span=span), truth))
            node = builder.join(node, rows, "anti", terms, span=span)
        return builder.union([*branches, marked(node, False)], span=span)

    def _with_value(self, node: Node, subquery: BoundSubquery) -> Node:
        answers, span = subquery.answers(node), subquery.span
        rows, (value,) = answers.rows, answers.values
        if not subquery.gives_one_row:
            first, count = self._names.fresh("first"), self._names.fresh("rows")
            calls = [(first, _FIRST.call([value], time=None)), (count, _COUNT.call([], time=None))]
            keys = [(name, rows.column(name)) for name in answers.keys]
            rows = builder.aggregate(rows, keys, calls, span=span)
            value = _ONLY_ROW.build([rows.column(first), rows.column(count)], span)
        joined = builder.join(node, rows, "left", answers.links, span=span)
        kept = ((name, node.column(name)) for name in node.schema.names)
        return builder.project(joined, [*kept, (subquery.column.name, value)], span=span)

"""From Lark's tree to the syntax tree: one method for each rule of a query."""

from dataclasses import replace
from typing import Any

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.limits import MAX_DEPTH, too_deep
from tidegate.lang.common.reader import ExpressionReader, Items, not_if
from tidegate.lang.common.syntax import (
    Constant,
    FunctionCall,
    Named,
    Operation,
    Star,
    Syntax,
    Word,
    bare_name,
    only,
)
from tidegate.lang.sql.relations.syntax import Collapse, WindowDefinition
from tidegate.lang.sql.repeats import once_each
from tidegate.lang.sql.syntax import (
    Body,
    Bound,
    Clause,
    ColumnDefinition,
    GroupBy,
    JoinClause,
    OrderItem,
    Query,
    Select,
    SelectItem,
    SetOperation,
    Subquery,
    Table,
    ValuesList,
    View,
    WindowSpec,
)
from tidegate.plan.expressions import Literal
from tidegate.plan.types import INT

Tables = Table | JoinClause

_OPPOSITES = {"=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class QueryReader(ExpressionReader):
    def optional(self, span: Span, value: Syntax | None = None) -> Syntax | None:
        return value

    def query(
        self,
        span: Span,
        ctes: tuple[View, ...] | None,
        body: Body,
        order: tuple[OrderItem, ...],
        limits: tuple[Clause, ...],
    ) -> Query:
        counts = {name: x.values[0] for name, x in once_each(limits, "query").items() if x.values}
        return Query(span, body, ctes or (), order, counts.get("limit"), counts.get("offset"))

    def cte(self, span: Span, name: Word, columns: tuple[Word, ...] | None, query: Query) -> View:
        definitions = tuple(ColumnDefinition(word.span, word, None) for word in columns or ())
        return View(span, name, definitions, query)

    def set_operation(self, span: Span, *parts: Any) -> Syntax:
        return SetOperation(span, parts[::2], parts[1::2])

    def values(self, span: Span, rows: Items) -> Syntax:
        return ValuesList(span, rows)

    def ordering(
        self, span: Span, value: Syntax, direction: Word | None, nulls: Word | None
    ) -> Syntax:
        descending = direction is not None and direction.text == "DESC"
        return OrderItem(span, value, descending, nulls is not None and nulls.text == "NULLS FIRST")

    def limit(self, span: Span, *count: Syntax) -> Syntax:
        return Clause(span, "limit", count)

    def offset(self, span: Span, count: Syntax) -> Syntax:
        return Clause(span, "offset", (count,))

    def fetch(self, span: Span, count: Syntax | None) -> Syntax:
        return self.limit(span, count or Constant(span, Literal(1, INT)))

    def select(
        self,
        span: Span,
        quantifier: Word | None,
        items: tuple[SelectItem, ...],
        streaming: Clause | None,
        source: Tables | None,
        where: Syntax | None,
        group_by: GroupBy | None,
        collapse: Collapse | None,
        having: Syntax | None,
        last: Items,
    ) -> Syntax:
        distinct = quantifier is not None and quantifier.text == "DISTINCT"
        clauses = only(Clause, (streaming, *last))
        qualify = tuple(each.values[0] for each in clauses if each.name == "qualify")
        modes = only(Word, (each.values[0] for each in clauses if each.name == "streaming"))
        if modes[1:]:
            raise mistake("syntax", "a query has one STREAMING", modes[1].span, "remove this one")
        brackets = only(WindowDefinition, last)
        is_plain = isinstance(source, Table) and isinstance(source.source, Word)
        if len(brackets) == 1 and isinstance(source, Table) and is_plain and not source.bracket:
            source = replace(source, bracket=brackets[0].bracket)
        return Select(
            *(span, items, source, distinct, where, group_by, having, qualify),
            windows=only(Named, last),
            brackets=brackets,
            collapse=collapse,
            streaming=next(iter(modes), None),
        )

    def select_item(self, span: Span, value: Syntax, alias: Word | None) -> Syntax:
        return SelectItem(span, value, alias)

    def amendment(self, span: Span, value: Syntax, name: Word) -> Syntax:
        return Named(span, name, value)

    def all_columns(
        self,
        span: Span,
        owner: Syntax | None,
        excluded: tuple[Word, ...],
        amended: tuple[Named, ...],
    ) -> Syntax:
        qualifier = bare_name(owner) if owner else None
        if owner and not qualifier:
            message = "`.*` must follow the name of a table or of a structure"
            raise mistake("syntax", message, span, "name the fields one by one")
        return SelectItem(span, Star(span, qualifier, excluded, amended))

    def qualify(self, span: Span, condition: Syntax) -> Syntax:
        return Clause(span, "qualify", (condition,))

    def group_by(
        self, span: Span, items: Items | Word = (), fill: Clause | None = None
    ) -> Syntax | None:
        if isinstance(items, Word):
            return GroupBy(span, None, fill)
        match items:
            # The grammar gives a FILL that follows a call to that call.
            case (*first, FunctionCall(clauses=(Clause(name="fill") as fill,)) as last):
                items = (*first, replace(last, clauses=()))
        return GroupBy(span, items, fill) if items else None

    def no_keys(self, span: Span) -> Syntax:
        return Operation(span, "row", ())

    def grouping_sets(self, span: Span, sets: Items) -> Syntax:
        return Clause(span, "grouping sets", sets)

    def fill(self, span: Span, method: Syntax) -> Syntax:
        return Clause(span, "fill", (method,))

    def from_clause(self, span: Span, *tables: Tables) -> Tables | None:
        if len(tables) > MAX_DEPTH:
            raise too_deep(tables[MAX_DEPTH].span)
        joined = None
        for table in tables:
            joined = _crossed(joined, table) if joined else table
        return joined

    def join(
        self,
        span: Span,
        left: Tables,
        kind: Word,
        right: Tables,
        condition: Syntax | tuple[Word, ...] | None,
    ) -> Syntax:
        span, words = _between(left, right, span.end), tuple(kind.key.split())
        if isinstance(condition, tuple):
            return JoinClause(span, left, right, words, using=condition)
        return JoinClause(span, left, right, words, condition)

    def named_table(self, span: Span, name: Word, as_of: Syntax | None, alias: Any) -> Syntax:
        return replace(Table(span, name, *alias), as_of=as_of)

    def derived_table(self, span: Span, query: Query, as_of: Syntax | None, alias: Any) -> Syntax:
        return replace(Table(span, query, *alias), as_of=as_of)

    def called_table(
        self, span: Span, function: FunctionCall, ordinality: Word | None, alias: Any
    ) -> Syntax:
        return replace(Table(span, function, *alias), ordinality=ordinality is not None)

    def table_function(self, span: Span, name: Word, *arguments: Syntax) -> Syntax:
        return FunctionCall(span, name, arguments)

    def partitioned(self, span: Span, table: Syntax, keys: Syntax) -> Syntax:
        return Clause(span, "partition by", (table, keys))

    def scalar_subquery(self, span: Span, query: Query) -> Syntax:
        return Subquery(span, "scalar", query)

    def exists(self, span: Span, query: Query) -> Syntax:
        return Subquery(span, "exists", query)

    def in_subquery(self, span: Span, x: Syntax, negated: Word | None, query: Query) -> Syntax:
        return not_if(negated, Subquery(span, "any", query, x))

    def quantified(
        self, span: Span, x: Syntax, comparator: Word, quantifier: Word, query: Query
    ) -> Syntax:
        operator = self.operator_name(comparator)
        if operator not in _OPPOSITES:
            message = f"`{comparator.text}` cannot be used with {quantifier.text}"
            raise mistake("syntax", message, comparator.span, "use EXISTS")
        if quantifier.text != "ALL":
            return Subquery(span, "any", query, x, operator)
        return self.negation(span, Subquery(span, "any", query, x, _OPPOSITES[operator]))

    def argument_order(self, span: Span, *order: Syntax) -> Syntax:
        return Clause(span, "order by", order)

    def filter_clause(self, span: Span, condition: Syntax) -> Syntax:
        return Clause(span, "filter", (condition,))

    def within_group(self, span: Span, order: Items) -> Syntax:
        return Clause(span, "order by", order)

    def over(self, span: Span, window: Syntax) -> Syntax:
        spec = WindowSpec(window.span, window) if isinstance(window, Word) else window
        return Clause(span, "over", (spec,))

    def window(self, span: Span, *parts: Any) -> Syntax:
        return WindowSpec(span, *parts)

    def frame(
        self, span: Span, unit: Word, start: Bound, end: Bound | None = None
    ) -> tuple[Word, Bound, Bound]:
        return unit, start, end or Bound(span, 0)

    def current_row(self, span: Span) -> Syntax:
        return Bound(span, 0)

    def unbounded(self, span: Span, side: Word) -> Syntax:
        return self.bound(span, None, side)

    def bound(self, span: Span, offset: Syntax | None, side: Word) -> Syntax:
        return Bound(span, -1 if side.text == "PRECEDING" else 1, offset)


def select_all(source: Word | Query) -> Select:
    span = source.span
    return Select(span, (SelectItem(span, Star(span)),), Table(span, source))


def _crossed(left: Tables, right: Tables) -> JoinClause:
    """Join with a comma. An UNNEST that starts the right side reads the left, so goes there."""
    first = right
    while isinstance(first, JoinClause):
        first = first.left
    if isinstance(right, JoinClause) and first.is_unnest:
        return replace(right, left=_crossed(left, right.left))
    return JoinClause(right.span, left, right, ("cross",))


def _between(left: Syntax, right: Syntax, end: int) -> Span:
    """Return the span of a join from its first keyword on."""
    text = left.span.source.text[left.span.end : right.span.start]
    return Span(left.span.source, right.span.start - len(text.lstrip(") \t\r\n")), end)

"""From Lark's tree to the syntax tree: one method for each rule of relations.lark."""

from dataclasses import replace
from typing import Any

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.reader import Items
from tidegate.lang.common.syntax import Syntax, Word
from tidegate.lang.sql.query_reader import select_all
from tidegate.lang.sql.relations.syntax import Bracket, Collapse, Measure, Policy, WindowDefinition
from tidegate.lang.sql.repeats import once_each
from tidegate.lang.sql.statement_reader import Settings, StatementReader
from tidegate.lang.sql.syntax import Clause, CreateInput, Query, Select, Table

_MODES = {"istream": "insertion", "dstream": "deletion", "rstream": "every"}


class RelationReader(StatementReader):
    def create_window(self, span: Span, definition: WindowDefinition) -> Syntax:
        return replace(definition, span=span)

    def create_relation(
        self, span: Span, kind: Word, name: Word, elements: Items, settings: Settings
    ) -> Syntax:
        stream = self.create_stream(span, Word(kind.span, "stream"), name, elements, settings, None)
        assert isinstance(stream, CreateInput)
        return replace(stream, dynamic=True, changes="infinite" not in kind.key.split())

    def streaming(self, span: Span, rows: Word) -> Syntax:
        return Clause(span, "streaming", (rows,))

    def streamed_query(self, span: Span, operator: Word, query: Query) -> Syntax:
        mode = Word(operator.span, _MODES[operator.key])
        if isinstance(query.body, Select) and query.body.streaming is None:
            return replace(query, body=replace(query.body, streaming=mode))
        return replace(select_all(query), streaming=mode)

    def collapse(self, span: Span, *parts: Any) -> Syntax:
        return Collapse(span, *parts)

    def windowed_table(
        self, span: Span, source: Word | Query, bracket: Bracket, alias: Any
    ) -> Syntax:
        return replace(Table(span, source, *alias), bracket=bracket)

    def aliased_windowed_table(
        self, span: Span, source: Word | Query, alias: Word, bracket: Bracket
    ) -> Syntax:
        return self.windowed_table(span, source, bracket, (alias,))

    def window_definition(self, span: Span, name: Word, bracket: Bracket) -> Syntax:
        return WindowDefinition(span, name, bracket)

    def policies(self, span: Span, *policies: Policy) -> Syntax:
        if "range" not in once_each(policies, "window"):
            hint = "start it with RANGE 10 second TIME, RANGE 5 TUPLES or RANGE UNBOUNDED"
            raise mistake("bad-window", "this window does not say what it holds", span, hint)
        return Bracket(span, policies)

    def short_policy(self, span: Span, measure: Measure) -> Syntax:
        return Bracket(span, (Policy(span, "range", measure),), short=True)

    def range_policy(self, span: Span, measure: Measure, fields: Items | None) -> Syntax:
        return Policy(span, "range", measure, fields or ())

    def pattern_policy(self, span: Span, count: Word | None, rules: Syntax) -> Syntax:
        matches = Measure(count.span, self.number(count.span, count)) if count else None
        return Policy(span, "range", matches, (rules,))

    def rows_policy(self, span: Span, count: Syntax) -> Syntax:
        return Policy(span, "range", Measure(span, count, None, Word(span, "ROWS")))

    def partition_policy(self, span: Span, keys: Items) -> Syntax:
        return Policy(span, "partition by", None, keys)

    def sync_policy(self, span: Span, cadence: Policy) -> Syntax:
        return replace(cadence, span=span, name="sync")

    def evaluate_policy(self, span: Span, cadence: Policy) -> Syntax:
        return replace(cadence, span=span, name="evaluate")

    def cadence(self, span: Span, measure: Measure, condition: Syntax | None) -> Syntax:
        return Policy(span, "", measure, (condition,) if condition else ())

    def each_time(self, span: Span, condition: Syntax) -> Syntax:
        return Policy(span, "", None, (condition,))

    def quantity(self, span: Span, amount: Syntax, unit: Word | None, kind: Word | None) -> Syntax:
        """After a bare number, the parser takes HEP's optional words for a unit."""
        is_filler = unit is not None and unit.key in ("rattr", "sattr", "eattr")
        return Measure(span, amount, None if is_filler else unit, kind)

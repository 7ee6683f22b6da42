"""From Lark's tree to the syntax tree: one method for each rule of a statement."""

from typing import Any

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.syntax import Syntax, TypeName, Word
from tidegate.lang.sql.query_reader import QueryReader, select_all
from tidegate.lang.sql.syntax import (
    Clause,
    ColumnDefinition,
    CreateFunction,
    CreateInput,
    CreateModel,
    CreateSink,
    Query,
    View,
)

Settings = dict[str, object]

_LONGEST_INTEGER = 19


class StatementReader(QueryReader):
    def bare_query(self, span: Span, query: Query) -> Syntax:
        return query

    def create_stream(
        self,
        span: Span,
        kind: Word,
        name: Word,
        elements: tuple[Syntax, ...],
        settings: Settings,
        query: Query | None,
    ) -> Syntax:
        columns = tuple(each for each in elements if isinstance(each, ColumnDefinition))
        clauses = tuple(each for each in elements if isinstance(each, Clause))
        if query is None:
            if kind.key == "view":
                raise mistake("syntax", "a view needs its query", name.span, "add AS SELECT ...")
            is_table = kind.key == "table"
            return CreateInput(
                span, name, "table" if is_table else "stream", columns, clauses, settings
            )
        is_scheduled = not {"refresh", "over"}.isdisjoint(map(str.casefold, settings))
        if is_scheduled and kind.key != "table":
            message = "only a table is computed on a schedule"
            raise mistake("syntax", message, kind.span, f"write CREATE TABLE {name.text}")
        if settings and not is_scheduled:
            hint = f"to write it, add CREATE SINK out FROM {name.text} WITH (...)"
            if kind.key == "table":
                hint += "; to compute it from history, write WITH (refresh = '1 hr')"
            raise mistake("syntax", "the result of a query takes no settings", name.span, hint)
        for element in (*clauses, *(each for each in columns if each.formula or each.constraints)):
            message = "the result of a query takes only names and types for its columns"
            raise mistake("syntax", message, element.span, "declare this on the input")
        return View(span, name, columns, query, settings or None, kind.key == "stream")

    def create_sink(
        self, span: Span, name: Word, source: Word | Query, settings: Settings
    ) -> Syntax:
        return CreateSink(span, name, Query(source.span, select_all(source)), settings)

    def create_sink_as(self, span: Span, name: Word, settings: Settings, query: Query) -> Syntax:
        return CreateSink(span, name, query, settings)

    def create_model(self, span: Span, *parts: Any) -> Syntax:
        return CreateModel(span, *parts)

    def create_function(self, span: Span, *parts: Any) -> Syntax:
        return CreateFunction(span, *parts)

    def column(
        self, span: Span, name: Word, type_: TypeName | None, constraints: tuple[Word, ...]
    ) -> Syntax:
        return ColumnDefinition(span, name, type_, tuple(word.key for word in constraints))

    def computed_column(self, span: Span, name: Word, formula: Syntax) -> Syntax:
        return ColumnDefinition(span, name, None, formula=formula)

    def watermark(self, span: Span, column: Word, formula: Syntax) -> Syntax:
        return Clause(span, "watermark", (column, formula))

    def primary_key(self, span: Span, *parts: Any) -> Syntax:
        return Clause(span, "primary key", parts[-1])

    def inline_table(self, span: Span, *settings: tuple[tuple[Word, ...], object]) -> Settings:
        table: Settings = {}
        for key, value in settings:
            *parents, last = key
            inner: object = table
            for parent in parents:
                inner = inner.setdefault(parent.text, {}) if isinstance(inner, dict) else None
            if not isinstance(inner, dict) or last.text in inner:
                message = f"`{'.'.join(word.text for word in key)}` is set twice"
                raise mistake("duplicate-setting", message, last.span, "remove one of them")
            inner[last.text] = value
        return table

    def setting_text(self, span: Span, text: Word) -> str:
        return text.text

    def setting_number(self, span: Span, sign: Word | None, digits: Word) -> float:
        text = (sign.text if sign else "") + digits.text
        return int(text) if digits.text.isdigit() and len(text) <= _LONGEST_INTEGER else float(text)

    def setting_true(self, span: Span) -> bool:
        return True

    def setting_false(self, span: Span) -> bool:
        return False

    def setting_list(self, span: Span, *values: object) -> list[object]:
        return list(values)

"""From Lark's tree to the syntax tree: one method for each rule of services.lark."""

from dataclasses import replace
from typing import Any

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.syntax import Syntax, Word
from tidegate.lang.sql.services.syntax import BindingPattern, CreateInterface, MethodDefinition
from tidegate.lang.sql.statement_reader import Settings, StatementReader
from tidegate.lang.sql.syntax import Clause, CreateInput, View

PATTERNS = "binding patterns"


class ServiceReader(StatementReader):
    def create_interface(self, span: Span, *parts: Any) -> Syntax:
        return CreateInterface(span, *parts)

    def method_definition(self, span: Span, *parts: Any) -> Syntax:
        return MethodDefinition(span, *parts)

    def binding_pattern(self, span: Span, *parts: Any) -> Syntax:
        return BindingPattern(span, *parts)

    def binding_patterns(
        self, span: Span, patterns: tuple[Syntax, ...], settings: Settings
    ) -> tuple[Clause, Settings]:
        return Clause(span, PATTERNS, patterns), settings

    def constraint(self, span: Span, word: Word) -> Word:
        return word

    def create_extended(self, span: Span, *parts: Any) -> Syntax:
        kind, name, elements, settings, patterns = parts
        declared = self.create_stream(span, kind, name, elements, settings, None)
        assert isinstance(declared, CreateInput)
        return self.with_patterns(span, declared, patterns)

    def extended_view(self, span: Span, *parts: Any) -> Syntax:
        kind, name, elements, settings, patterns, query = parts
        extension = self.create_extended(span, replace(kind, text="STREAM"), *parts[1:-1])
        view = self.create_stream(span, kind, name, (), settings or patterns[1], query)
        assert isinstance(view, View)
        assert isinstance(extension, CreateInput)
        for element in elements:
            if "virtual" not in getattr(element, "constraints", ()):
                message = "beside binding patterns, a query's result lists only its VIRTUAL columns"
                raise mistake("syntax", message, element.span, "remove this one")
        return replace(view, extension=extension)

    def with_patterns(
        self, span: Span, declared: CreateInput, patterns: tuple[Clause, Settings]
    ) -> Syntax:
        clause, settings = patterns
        if settings and declared.settings:
            raise mistake("syntax", "an input has one WITH", span, "join the two")
        clauses = (*declared.clauses, clause)
        return replace(declared, span=span, clauses=clauses, settings=settings or declared.settings)

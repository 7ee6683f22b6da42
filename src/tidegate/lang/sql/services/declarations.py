"""An input with virtual columns: what it stores, and the patterns that compute the rest."""

from dataclasses import replace

from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.functions.casts import converts
from tidegate.lang.common.gathering import already_reported, each
from tidegate.lang.common.syntax import TypeName, Word, only
from tidegate.lang.sql.repeats import second_column
from tidegate.lang.sql.services.extension import Extension, Offer, Pattern
from tidegate.lang.sql.services.interfaces import Interfaces, is_byte, is_reference, type_of
from tidegate.lang.sql.services.reader import PATTERNS
from tidegate.lang.sql.services.syntax import BindingPattern
from tidegate.lang.sql.syntax import Clause, ColumnDefinition, CreateInput
from tidegate.plan.expressions import Column
from tidegate.plan.names import spelling
from tidegate.plan.types import STRING, DataType, Field, Schema, is_integer

_VIRTUAL, _KEY = "virtual", "primary key"


def is_extended(statement: CreateInput) -> bool:
    has_patterns = any(clause.name == PATTERNS for clause in statement.clauses)
    return has_patterns or any(_is_virtual(c) or is_reference(c.type) for c in statement.columns)


def stored(statement: CreateInput) -> CreateInput:
    """Return it without its virtual columns. A relation of services has one row for each."""
    kept = [column for column in statement.columns if not _is_virtual(column)]
    references = [column.name for column in kept if is_reference(column.type)]
    has_key = any(_KEY in column.constraints for column in kept) or any(
        clause.name == _KEY for clause in statement.clauses
    )
    clauses = statement.clauses
    if statement.changes and len(references) == 1 and not has_key:
        clauses += (Clause(references[0].span, _KEY, tuple(references)),)
    columns = (
        replace(each, type=TypeName(each.span, "STRING")) if is_reference(each.type) else each
        for each in kept
    )
    return replace(statement, columns=tuple(columns), clauses=clauses)


class ExtensionBinder:
    def __init__(
        self, statement: CreateInput, schema: Schema | None, interfaces: Interfaces
    ) -> None:
        """`schema` is that of its stored columns, unless they have a mistake."""
        self._statement, self._interfaces = statement, interfaces
        self._types: dict[str, DataType | None] = dict(schema.types) if schema else {}
        self._is_complete = schema is not None
        self._virtual = [column for column in statement.columns if _is_virtual(column)]

    def bind(self, mistakes: Mistakes) -> Extension:
        for column in self._virtual:
            name = column.name
            if spelling(name.text, self._types):
                mistakes.record(second_column(name))
            self._types[name.text] = None
            with mistakes.gathered(column.span):
                self._types[name.text] = _type_of(column)
        clauses = (clause for clause in self._statement.clauses if clause.name == PATTERNS)
        patterns, is_sound = [], True
        for written in only(BindingPattern, (value for c in clauses for value in c.values)):
            with mistakes.gathered(written.span):
                patterns.append(self._pattern(written))
                continue
            is_sound = False
        return Extension(
            self._statement.name.text,
            {c.name.text: self._types[c.name.text] if is_sound else None for c in self._virtual},
            frozenset(column.name.text for column in self._virtual if is_byte(column.type)),
            tuple(patterns),
        )

    def _pattern(self, written: BindingPattern) -> Pattern:
        offer = self._interfaces.offer(written.interface, written.method)
        _require_counts(written, offer)
        words = (written.reference, *written.inputs, *written.outputs)
        reference, *columns = each(self._column, words)
        inputs, outputs = columns[: len(written.inputs)], columns[len(written.inputs) :]
        if reference.type != STRING and not is_integer(reference.type):
            message = f"`{reference.name}` is {reference.type}, so it cannot name a service"
            raise mistake("type-mismatch", message, reference.span, "declare it as SERVICE")
        signature = offer.signature
        each(lambda x: _require_fit(*x, offer), zip(inputs, signature.parameters, strict=True))
        each(lambda x: self._require_output(*x), zip(outputs, signature.outputs, strict=True))
        read = {reference.name, *(column.name for column in inputs)}
        for place, column in enumerate(outputs):
            if column.name in read or column in outputs[:place]:
                message = f"this pattern has `{column.name}` twice"
                hint = "give each output a VIRTUAL column of its own"
                raise mistake("bad-pattern", message, column.span, hint)
        names = [column.name for column in columns]
        return Pattern(offer, reference.name, (*names[: len(inputs)],), (*names[len(inputs) :],))

    def _column(self, word: Word) -> Column:
        name = spelling(word.text, self._types)
        if name is None and self._is_complete:
            hint = did_you_mean(word.text, self._types) or f"it has {', '.join(self._types)}"
            message = f"`{self._statement.name.text}` has no column `{word.text}`"
            raise mistake("unknown-column", message, word.span, hint)
        if name is None or (type_ := self._types[name]) is None:
            raise already_reported()
        return Column(name, type_, span=word.span)

    def _require_output(self, column: Column, output: Field) -> None:
        if all(column.name != each.name.text for each in self._virtual):
            message = f"`{column.name}` is stored, so no call can give it"
            raise mistake("bad-pattern", message, column.span, "declare it as VIRTUAL")
        if column.type != output.type:
            message = f"`{column.name}` is {column.type}, but `{output.name}` is {output.type}"
            raise mistake("type-mismatch", message, column.span, f"declare it as {output.type}")


def _is_virtual(column: ColumnDefinition) -> bool:
    return _VIRTUAL in column.constraints


def _type_of(column: ColumnDefinition) -> DataType:
    if column.type is None or len(column.constraints) > 1:
        message = "a virtual column has a type, and no constraint"
        raise mistake("syntax", message, hint=f"write it as in `{column.name.text} DOUBLE VIRTUAL`")
    return type_of(column.type)


def _require_counts(written: BindingPattern, offer: Offer) -> None:
    parameters, outputs = offer.signature.parameters, offer.signature.outputs
    if (len(written.inputs), len(written.outputs)) != (len(parameters), len(outputs)):
        message = f"this pattern does not have one column for each value of `{offer.signature}`"
        hint = f"it is {offer.signature.name}({parameters}) : ({outputs})"
        raise mistake("wrong-arguments", message, written.span, hint)


def _require_fit(column: Column, parameter: Field, offer: Offer) -> None:
    is_text_for_byte = parameter.name in offer.bytes and column.type == STRING
    if not (is_text_for_byte or converts(column, parameter.type, read_text=False)):
        message = f"`{column.name}` is {column.type}, but `{parameter.name}` is {parameter.type}"
        raise mistake("type-mismatch", message, column.span, f"declare it as {parameter.type}")

"""Prints an expression's value, and the conditions under which a row fails on it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from tidegate.diagnostics import Mistakes, ProgramError
from tidegate.dialects.dialect import SPARK, Dialect
from tidegate.dialects.templates import ATOM, Printed, constant, filled, joined
from tidegate.frozen import frozen
from tidegate.functions import forms
from tidegate.functions.definition import form_of
from tidegate.functions.sql.templates import Template
from tidegate.plan.expressions import And, Call, Case, Column, Connective, Expression, Literal
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, DataType, DecimalType, is_integer

MAX_CHARACTERS = 50_000
"""A form may repeat its operands, so nested ones can grow exponentially."""


class _Check(NamedTuple):
    failed: Printed
    """True where the row fails, and otherwise false or NULL."""
    cause: str


class Printer:
    def __init__(
        self, dialect: Dialect, zone: str, columns: Mapping[str, str] | None = None
    ) -> None:
        self.dialect = dialect
        self.zone = zone
        self._columns = columns or {}
        self._printed: dict[Expression, Printed] = {}

    def value(self, expression: Expression) -> str:
        """Return SQL of the expression's type that raises no error. Where a row fails, it is
        arbitrary."""
        return self.printed(expression).text

    def operand(self, expression: Expression) -> str:
        return self.printed(expression).at_least(ATOM)

    def column(self, name: str) -> str:
        return self._columns.get(name) or self.dialect.identifier(name)

    def fails(self, *expressions: Expression) -> str | None:
        """Return whether the embedded engine rejects the row, which is never NULL."""
        checks = self._checks_of(expressions)
        return f"COALESCE({_any(checks).text}, FALSE)" if checks else None

    def cause(self, *expressions: Expression) -> str | None:
        """Return why the row is rejected, which is NULL where it is not."""
        checks = self._checks_of(expressions)
        branches = [f"WHEN {c.failed.text} THEN {self.dialect.text(c.cause)}" for c in checks]
        return f"CASE {' '.join(branches)} END" if checks else None

    def printed(self, expression: Expression) -> Printed:
        if expression not in self._printed:
            mistakes = Mistakes()
            for operand in expression.operands:
                if not isinstance(operand, Literal):
                    with mistakes.gathered(expression.span):
                        self.printed(operand)
            mistakes.raise_any()
            with mistakes.gathered(expression.span):
                self._printed[expression] = self._limited(self._print(expression))
            mistakes.raise_any()
        return self._printed[expression]

    def widened(self, operands: Sequence[Expression], *, compared: bool) -> list[Printed]:
        """Print operands that meet in one type, of which one that has it is then enough."""
        plain = [self._plain(operand, compared) for operand in operands]
        if all(plain) and not (compared and is_integer(operands[0].type)):
            columns = (index for index, operand in enumerate(operands) if operand.columns)
            plain[next(columns, 0)] = None
        return [short or self.printed(x) for short, x in zip(plain, operands, strict=True)]

    def _plain(self, operand: Expression, compared: bool) -> Printed | None:
        match operand:
            case Literal(value, type_) if compared or not isinstance(type_, DecimalType):
                return constant(self.dialect.plain_literal(value, type_))
            case Call(function, (x,), type_) if function.name == "cast" and is_integer(x.type):
                return self.printed(x) if type_ in (BIGINT, DOUBLE) else None
            case Call() if form_of(operand).sql.gives_int:
                return self._call(operand, form_of(operand).sql.on(self.dialect.name))
        return None

    def _limited(self, printed: Printed) -> Printed:
        if len(printed.text) > MAX_CHARACTERS:
            hint = "compute its parts as columns of a view"
            raise self.dialect.refusal(f"this in under {MAX_CHARACTERS:,} characters", hint=hint)
        return printed

    def _print(self, expression: Expression) -> Printed:
        match expression:
            case Column(name, type_):
                self.dialect.type(type_)
                return Printed(self.column(name))
            case Literal(value, type_):
                return constant(self.dialect.literal(value, type_))
            case Connective(terms):
                operator = "AND" if isinstance(expression, And) else "OR"
                return joined(operator, [self.printed(term) for term in terms])
            case Case(branches, otherwise):
                results = [result for _, result in branches]
                if not (isinstance(otherwise, Literal) and otherwise.value is None):
                    results.append(otherwise)
                texts = [each.text for each in self.widened(results, compared=False)]
                tests = [f"WHEN {self.value(test)} THEN" for test, _ in branches]
                parts = map(" ".join, zip([*tests, "ELSE"], texts, strict=False))
                return Printed(f"CASE {' '.join(parts)} END")
        assert isinstance(expression, Call)
        sql = form_of(expression).sql
        printed = self._call(expression, sql.on(self.dialect.name))
        return _fill("CAST({0} AS BIGINT)", printed) if sql.gives_int else printed

    def _call(self, call: Call, template: Template | None) -> Printed:
        site = Site(self, call, list(call.arguments))
        if (text := site.template(template)) is None:
            raise self._refusal(call)
        for index in range(len(call.arguments)):
            if site.constant(index) is not None:
                text = re.sub(rf" AND \{{{index}\}} IS NOT NULL", "", text)
        if form_of(call).sql.widens:
            site.operands[: len(call.arguments)] = self.widened(
                call.arguments, compared=call.type == BOOLEAN
            )
        printed = self._limited(site.filled(text.replace("{result}", site.of(call))))
        if not (site.on_spark or call.columns) and _divides_by_formula(printed.text):
            hint = "its planner fails on that: write the divisor as a number"
            raise self.dialect.refusal("a constant that is divided by a formula", call.span, hint)
        return printed

    def _refusal(self, call: Call) -> ProgramError:
        name, given = call.function.name, [str(argument.type) for argument in call.arguments]
        if form_of(call).source:
            return self.dialect.refusal(f"`{name}`, which this project defines", call.span)
        if name.endswith("cast"):
            return self.dialect.refusal(f"a cast from {given[0]} to {call.type}", call.span)
        hint = "docs/engines.md says what runs where"
        return self.dialect.refusal(f"`{name}` of {', '.join(given)} here", call.span, hint)

    def _checks_of(self, expressions: Sequence[Expression]) -> list[_Check]:
        found = (check for each in expressions if each.can_fail for check in self._checks(each))
        return list(dict.fromkeys(found))

    def _checks(self, part: Expression) -> list[_Check]:
        """Return the ways to fail, in the order in which the embedded engine looks for them."""
        self.printed(part)
        if isinstance(part, Connective):
            return self._unless_hidden(part)
        if isinstance(part, Case):
            ends = [(test, self.printed(test), result) for test, result in part.branches]
            return self._until(ends, part.otherwise)
        assert isinstance(part, Call)
        form = form_of(part)
        if form.stops_at_value:
            *tried, last = part.arguments
            ends = [(x, _fill("{0} IS NOT NULL", self.printed(x)), x) for x in tried]
            return self._until(ends, last)
        own = [
            _Check(self._call(part, failure.sql_test.on(self.dialect.name)), _words(failure, part))
            for failure in (form.failures(part.arguments) if part.fallible else ())
        ]
        return [*self._checks_of(part.arguments), *own]

    def _unless_hidden(self, part: Connective) -> list[_Check]:
        """A term that decides the whole, and does not fail, hides the failures of the others."""
        undecided = "{0} IS NOT FALSE" if isinstance(part, And) else "{0} IS NOT TRUE"
        checks = [self._checks_of([term]) for term in part.terms]
        lets = [
            joined("OR", [_fill(undecided, self.printed(term)), *(check.failed for check in own)])
            for term, own in zip(part.terms, checks, strict=True)
        ]
        return [
            _Check(self._limited(joined("AND", [failed, *lets[:at], *lets[at + 1 :]])), cause)
            for at, own in enumerate(checks)
            for failed, cause in own
        ]

    def _until(
        self, ends: Sequence[tuple[Expression, Printed, Expression]], otherwise: Expression
    ) -> list[_Check]:
        """Go through tests in order, to the first that fails or that selects its result."""
        checks: list[_Check] = []
        passed: list[Printed] = []

        def add(part: Expression, *reached: Printed) -> None:
            for failed, cause in self._checks_of([part]):
                checks.append(_Check(self._limited(joined("AND", [*reached, failed])), cause))

        for test, selects, result in ends:
            add(test, *passed)
            if result is not test:
                add(result, *passed, selects)
            passed.append(_fill("{0} IS NOT TRUE", selects))
        add(otherwise, *passed)
        return checks


@frozen
class Site:
    """The operands of a template, to which its form can add."""

    printer: Printer
    call: Any
    operands: list[Expression | Printed]

    @property
    def zone(self) -> str:
        return self.printer.zone

    @property
    def on_spark(self) -> bool:
        return self.printer.dialect is SPARK

    def type_of(self, index: int) -> DataType:
        type_: DataType = self.call.arguments[index].type
        return type_

    def constant(self, index: int) -> Any:
        return forms.constant(self.call.arguments[index])

    def type(self, type_: DataType) -> str:
        return self.of(Printed(self.printer.dialect.type(type_)))

    def name(self, name: str) -> str:
        return self.of(Printed(self.printer.dialect.identifier(name)))

    def text(self, value: str) -> str:
        return self.of(Printed(self.printer.dialect.text(value)))

    def of(self, expression: Expression | Printed) -> str:
        self.operands.append(expression)
        return f"{{{len(self.operands) - 1}}}"

    def template(self, form: Template | None) -> str | None:
        places = [f"{{{index}}}" for index in range(len(self.call.arguments))]
        text = form(self, *places) if callable(form) else form
        if text and "{type}" in text:
            text = text.replace("{type}", self.type(self.call.type))
        return text and text.replace("{all}", ", ".join(places))

    def filled(self, template: str) -> Printed:
        def operand(index: int) -> Printed:
            each = self.operands[index]
            return each if isinstance(each, Printed) else self.printer.printed(each)

        return filled(template, operand)


def _fill(template: str, *operands: Printed) -> Printed:
    return filled(template, operands.__getitem__)


def _divides_by_formula(sql: str) -> bool:
    return re.search(r" / (?![-0-9])", re.sub("'[^']*'", "", sql)) is not None


def _any(checks: Sequence[_Check]) -> Printed:
    return joined("OR", [check.failed for check in checks])


def _words(failure: forms.Failure, call: Call) -> str:
    def quoted(place: re.Match[str]) -> str:
        value = forms.constant(call.arguments[int(place[1])])
        return "a value" if value is None else repr(value)

    return re.sub(r"\{(\d+)\}", quoted, failure.reason or "")


def first_cause(causes: Iterable[str | None]) -> str | None:
    found = list(dict.fromkeys(filter(None, causes)))
    return f"COALESCE({', '.join(found)})" if len(found) > 1 else next(iter(found), None)

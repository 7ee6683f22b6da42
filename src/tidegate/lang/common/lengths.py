"""Lengths of time that are written out, and so may count months."""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta

from tidegate.diagnostics import Span, mistake
from tidegate.functions.times.intervals import Length, read_interval
from tidegate.lang.common.syntax import (
    Constant,
    Interval,
    Operation,
    Syntax,
    unwrapped,
)
from tidegate.plan.expressions import Literal
from tidegate.plan.types import (
    INTERVAL,
)


def literal_length(node: Syntax) -> Length | None:
    match unwrapped(node):
        case Interval(amount=Operation(name="neg", operands=(amount,))) as interval:
            inner = literal_length(replace(interval, amount=amount))
        case Operation(name="neg", operands=(operand,)):
            inner = literal_length(operand)
        case Interval(amount=Constant(value=amount), unit=unit, last_unit=last_unit):
            return read_interval(str(amount.value), unit, last_unit, node.span)
        case _:
            return None
    return inner and Length(-inner.months, -inner.microseconds)


def fixed_length(length: Length, span: Span) -> Literal:
    if length.months:
        raise mistake(
            "bad-interval",
            "months and years have no fixed length, so they can only be added to a date or a time",
            span,
            "count in days, or group by date_trunc('month', ts)",
        )
    return Literal(timedelta(microseconds=length.microseconds), INTERVAL, span=span)

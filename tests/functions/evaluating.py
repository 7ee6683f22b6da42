"""Builds expressions from Python values, and evaluates them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import polars as pl

from tidegate.engines.embedded.expressions import Evaluator
from tidegate.functions.calls import call
from tidegate.functions.python.hints import type_of_hint
from tidegate.plan.expressions import Column, Expression, Literal
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import NULL, ArrayType, DecimalType


@dataclass(frozen=True)
class Fails:
    """Stands for a row's failure, and equals one whose cause contains its own."""

    cause: str = ""

    def __eq__(self, other):
        return isinstance(other, Fails) and (self.cause in other.cause or other.cause == "")

    __hash__ = None


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def type_of(value):
    if value is None:
        return NULL
    if isinstance(value, list):
        return ArrayType(type_of(next((item for item in value if item is not None), None)))
    if isinstance(value, Decimal):
        _, digits, exponent = value.as_tuple()
        return DecimalType(max(len(digits), -exponent), -exponent)
    return type_of_hint(type(value))


def literal(value):
    return value if isinstance(value, Expression) else Literal(value, type_of(value))


def apply(name, *arguments):
    return call(name, *map(literal, arguments))


def frame(columns):
    """Return the frame for a mapping from each `Column` to its values."""
    series = [pl.Series(c.name, values, polars_type(c.type)) for c, values in columns.items()]
    return pl.DataFrame(series) if series else pl.DataFrame(height=1)


def outcomes(expression, rows=None, zone="UTC"):
    """Return each row's value, or `Fails` with its cause."""
    rows = frame({}) if rows is None else rows
    result, causes = Evaluator([("result", expression)], zone)(rows)
    assert result.schema == {"result": polars_type(expression.type)}
    assert result.height == rows.height
    causes = [None] * rows.height if causes is None else causes.to_list()
    assert expression.can_fail or not any(causes)
    return [
        Fails(cause) if cause else result["result"].slice(index, 1).to_list()[0]
        for index, cause in enumerate(causes)
    ]


def outcome(expression, zone="UTC"):
    return outcomes(expression, zone=zone)[0]


def column(type_, values, name="x"):
    """Return a column and the frame that holds it."""
    x = Column(name, type_)
    return x, frame({x: values})

"""How large a bound expression is, and whether that is within the limits."""

from __future__ import annotations

from weakref import WeakKeyDictionary

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.limits import MAX_DEPTH, MAX_TERMS, MAX_TYPE_DEPTH, too_deep
from tidegate.plan.expressions import Expression
from tidegate.plan.types import (
    ArrayType,
    DataType,
    StructType,
)

_measures: WeakKeyDictionary[Expression, tuple[int, int]] = WeakKeyDictionary()


def require_modest(expression: Expression, span: Span) -> None:
    depth, terms = measure(expression)
    if depth > 2 * MAX_DEPTH:
        raise too_deep(span)
    if terms > MAX_TERMS:
        message = f"this expression expands too far; the limit is {MAX_TERMS:,} terms"
        raise mistake("limit", message, span, "compute it in steps, with views")
    if _levels(expression.type) > MAX_TYPE_DEPTH:
        message = f"this value is nested too deeply; the limit is {MAX_TYPE_DEPTH} levels"
        raise mistake("limit", message, span, "use fewer arrays and structures")


def measure(expression: Expression) -> tuple[int, int]:
    """Return how deep an expression is, and how many terms it has when written out."""
    if not expression.operands:
        return 1, 1
    if (known := _measures.get(expression)) is None:
        below = [measure(operand) for operand in expression.operands]
        known = 1 + max(depth for depth, _ in below), 1 + sum(terms for _, terms in below)
        _measures[expression] = known
    return known


def _levels(type_: DataType) -> int:
    if isinstance(type_, StructType):
        return 1 + max((_levels(field.type) for field in type_.fields), default=0)
    return 1 + _levels(type_.element) if isinstance(type_, ArrayType) else 0

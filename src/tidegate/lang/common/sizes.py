"""Whether a bound expression is within the limits."""

from tidegate.diagnostics import Span, mistake
from tidegate.lang.common.limits import MAX_DEPTH, MAX_TERMS, MAX_TYPE_DEPTH, too_deep
from tidegate.plan.expressions import Expression
from tidegate.plan.types import (
    ArrayType,
    DataType,
    StructType,
)


def require_modest(expression: Expression, span: Span) -> None:
    depth, terms = expression.size
    if depth > 2 * MAX_DEPTH:
        raise too_deep(span)
    if terms > MAX_TERMS:
        message = f"this expression expands too far; the limit is {MAX_TERMS:,} terms"
        raise mistake("limit", message, span, "compute it in steps, with views")
    if _levels(expression.type) > MAX_TYPE_DEPTH:
        message = f"this value is nested too deeply; the limit is {MAX_TYPE_DEPTH} levels"
        raise mistake("limit", message, span, "use fewer arrays and structures")


def _levels(type_: DataType) -> int:
    if isinstance(type_, StructType):
        return 1 + max((_levels(field.type) for field in type_.fields), default=0)
    return 1 + _levels(type_.element) if isinstance(type_, ArrayType) else 0

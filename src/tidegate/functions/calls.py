"""Calls of built-in functions and operators, by name."""

from tidegate.diagnostics import Span
from tidegate.functions.scalars import BY_NAME
from tidegate.plan.expressions import Expression


def call(name: str, *arguments: Expression, span: Span | None = None) -> Expression:
    return BY_NAME[name].call(arguments, span)

"""Calls of built-in functions and operators, by name."""

from tidegate.diagnostics import Span
from tidegate.functions.scalars import scalar_named
from tidegate.plan.expressions import Expression


def call(name: str, *arguments: Expression, span: Span | None = None) -> Expression:
    function = scalar_named(name)
    assert function is not None, name
    return function.call(arguments, span)

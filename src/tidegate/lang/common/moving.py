"""Copies of a syntax tree whose places are in another source of the same text."""

from dataclasses import replace
from typing import Any, TypeVar

from tidegate.diagnostics import Source, Span
from tidegate.lang.common.syntax import Syntax
from tidegate.plan.expressions import Literal

AnySyntax = TypeVar("AnySyntax", bound=Syntax)


def moved_to(source: Source, tree: AnySyntax) -> AnySyntax:
    def moved(value: Any) -> Any:
        if isinstance(value, Syntax):
            copy = object.__new__(type(value))
            copy.__dict__ = {name: part and moved(part) for name, part in vars(value).items()}
            return copy
        if type(value) is Span:
            return Span(source, value.start, value.end)
        if type(value) is tuple:
            return tuple(map(moved, value))
        return replace(value, span=moved(value.span)) if type(value) is Literal else value

    result: AnySyntax = moved(tree)
    return result

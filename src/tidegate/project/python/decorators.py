"""The decorators that make a Python function callable from SQL.

Each returns the function itself, so that it can still be called and tested as plain Python.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple, TypeVar, overload

from tidegate.diagnostics import mistake
from tidegate.functions import ScalarFunction
from tidegate.functions.aggregates import AggregateFunction
from tidegate.functions.aggregates.python import python_aggregate, python_stateful
from tidegate.functions.python.scalar import python_scalar

F = TypeVar("F", bound=Callable[..., Any])

_MARK = "__tidegate_definition__"
_Definer = Callable[..., ScalarFunction | AggregateFunction]


class _Mark(NamedTuple):
    define: _Definer
    name: str | None


@overload
def function(fn: F, /) -> F: ...
@overload
def function(*, name: str | None = None) -> Callable[[F], F]: ...
def function(fn: Any = None, /, *, name: str | None = None) -> Any:
    """Make a scalar function: one value from the values of one row, typed by its hints."""
    mark = _marker(python_scalar, name)
    return mark if fn is None else mark(fn)


@overload
def aggregate(fn: F, /) -> F: ...
@overload
def aggregate(*, name: str | None = None) -> Callable[[F], F]: ...
def aggregate(fn: Any = None, /, *, name: str | None = None) -> Any:
    """Make an aggregate: one value from a list of the values in a group or a frame."""
    mark = _marker(python_aggregate, name)
    return mark if fn is None else mark(fn)


def stateful(state: type, *, name: str | None = None) -> Callable[[F], F]:
    """Make a function for OVER, called row by row with its partition's `state`, a dataclass."""
    if not isinstance(state, type):
        raise mistake(
            "bad-function",
            "@stateful needs the class of its state",
            hint="write @tg.stateful(State), where State is a dataclass with defaults",
        )
    return _marker(partial(python_stateful, state=state), name)


def definition(fn: Callable[..., Any]) -> ScalarFunction | AggregateFunction:
    """Return what SQL knows of a function. One with no decorator is a scalar function."""
    mark: _Mark = getattr(fn, _MARK, _Mark(python_scalar, None))
    return mark.define(fn, name=mark.name)


def sql_name(fn: Callable[..., Any]) -> str:
    mark: _Mark = getattr(fn, _MARK)
    return mark.name or fn.__name__


def decorated(values: Iterable[object]) -> list[Callable[..., Any]]:
    """Return those of a namespace's values that carry one of the decorators, each once."""
    marked = (value for value in values if inspect.getattr_static(value, _MARK, None))
    return list(dict.fromkeys(filter(callable, marked)))


def _marker(define: _Definer, name: str | None) -> Callable[[F], F]:
    # Hints are read only when a program is loaded, by when the names in them are all defined.
    def mark(fn: F) -> F:
        setattr(fn, _MARK, _Mark(define, name))
        return fn

    return mark

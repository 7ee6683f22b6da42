"""The forms of a scalar function: for which types it gives what, when it fails, and how it runs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from enum import Enum
from functools import reduce
from typing import Any

from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.functions.lazy import pl, polars_types
from tidegate.functions.sql.templates import NO_RESULT, NO_SQL, Sql
from tidegate.plan.expressions import Call, Expression, Literal
from tidegate.plan.types import DataType


class Kind(Enum):
    """A parameter that takes more than one type."""

    ANY = "any"
    SAME = "T"
    """Converted to the type that all such arguments of the call have in common."""
    TEXT = "any, as text"
    DECIMAL = "DECIMAL"
    """An exact number. At least one such argument of the call is a DECIMAL."""
    ARRAY = "ARRAY"
    STRUCT = "STRUCT"


ANY, SAME, TEXT, DECIMAL, ARRAY, STRUCT = Kind


@frozen
class Constant:
    """A parameter whose value is written in the program, and is not NULL."""

    type: DataType


@frozen
class Many:
    """A last parameter that is given any number of times."""

    each: DataType | Kind


@frozen
class Default:
    """A parameter that may be left out."""

    parameter: DataType | Constant
    value: Any


Parameter = DataType | Kind | Constant | Many | Default


@frozen
class Site:
    """The call that a Polars form is asked to compile. Failure tests can also read its `result`."""

    call: Call
    zone: str
    share: Callable[..., pl.Expr]
    """Computes an expression once, however often it is used. A `key` shares it between calls."""
    result: pl.Expr

    @property
    def dtype(self) -> pl.DataType:
        return polars_types.polars_type(self.call.type)

    def type_of(self, index: int) -> DataType:
        return self.call.arguments[index].type

    def constant(self, index: int) -> Any:
        return constant(self.call.arguments[index])


def constant(expression: Expression) -> Any:
    """Return a literal's value, and None for anything else."""
    return expression.value if isinstance(expression, Literal) else None


def _no_result(site: Site, *operands: pl.Expr) -> pl.Expr:
    return reduce(operator.and_, (x.is_not_null() for x in operands), site.result.is_null())


@frozen
class Failure:
    """A way for a row to fail.

    `when` takes the site and the Polars operands; by default a row fails where the result is NULL
    and no operand is. `possible` takes the arguments, and rules the failure out where it can.
    `reason` may quote operands as `{0}`, `{1}`; if it does not, the whole call is shown after it.
    With no `reason`, the Polars form gives a structure of each row's `value` and `cause`.
    """

    reason: str | None
    when: Callable[..., pl.Expr] = _no_result
    possible: Callable[..., bool] = lambda *_: True
    sql: Sql = NO_SQL

    @property
    def sql_test(self) -> Sql:
        return NO_RESULT if self.sql is NO_SQL and self.when is _no_result else self.sql


@frozen
class Form:
    """One overload of a function, and what a plan's `Call` refers to.

    `result` and `check` take the converted arguments, and may raise a mistake. `polars` takes the
    site and the Polars operands, and must not raise, whatever a row holds.
    """

    parameters: Sequence[Parameter]
    result: DataType | Callable[..., DataType]
    polars: Callable[..., pl.Expr]
    fails: Sequence[Failure] = ()
    check: Callable[..., object] = lambda *_: None
    inline: bool = False
    """The Polars form uses each operand once, so none needs a column of its own."""
    stops_at_value: bool = False
    """An argument that is not NULL hides the failures of those after it."""
    name: str = ""
    source: str = ""
    """A digest of the user's code that it runs."""
    sql: Sql = NO_SQL

    @property
    def identity(self) -> str:
        return self.name + self.source

    def failures(self, arguments: Sequence[Expression]) -> list[Failure]:
        return [failure for failure in self.fails if failure.possible(*arguments)]

    def build(self, arguments: Sequence[Expression], span: Span | None) -> Expression:
        self.check(*arguments)
        type_ = self.result(*arguments) if callable(self.result) else self.result
        return Call(self, tuple(arguments), type_, bool(self.failures(arguments)), span=span)

    def __repr__(self) -> str:
        return self.name


@frozen
class Rewrite:
    """An overload that stands for another expression, which `into` builds from the arguments."""

    parameters: Sequence[Parameter]
    into: Callable[..., Expression]


def first_type(first: Expression, *_: Expression) -> DataType:
    return first.type


def unless_constant(index: int, safe: Callable[[Any], bool]) -> Callable[..., bool]:
    """Return a `possible` that rules a failure out where an argument is a safe literal."""

    def possible(*arguments: Expression) -> bool:
        argument = arguments[index]
        if not isinstance(argument, Literal):
            return True
        return argument.value is not None and not safe(argument.value)

    return possible

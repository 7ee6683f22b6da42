"""How a function is written in Spark's SQL and in Flink's.

A form is a template, in which `{0}` is the first operand, `{all}` all of them and `{type}` the type
of the result. It may be a function instead, which takes the site and those places, and returns a
template, or None where it has no exact one. Whoever fills a template adds the parentheses.

A form has exactly the type of its call, and raises no error, whatever a row holds.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Protocol

from tidegate.frozen import frozen
from tidegate.plan.expressions import Expression
from tidegate.plan.types import DataType
from tidegate.plan.windows import Frame

Template = str | Callable[..., str | None]
_FAR = 2**30 - 1


@frozen
class Sql:
    both: Template | None = None
    spark: Template | None = None
    flink: Template | None = None
    widens: bool = False
    """The engine widens the operands to one type, so only one of them needs to have it."""
    gives_int: bool = False
    """The template gives an INT, which is cast to BIGINT where that matters."""

    def on(self, engine: str) -> Template | None:
        return (self.spark if engine == "spark" else self.flink) or self.both


NO_SQL = Sql()


class SqlSite(Protocol):
    """The call that is being printed. Methods that take a value return its place in a template."""

    @property
    def call(self) -> Any: ...

    @property
    def zone(self) -> str: ...

    @property
    def on_spark(self) -> bool: ...

    def type_of(self, index: int) -> DataType: ...

    def constant(self, index: int) -> Any: ...

    def type(self, type_: DataType) -> str: ...

    def text(self, value: str) -> str: ...

    def name(self, name: str) -> str: ...

    def of(self, expression: Expression) -> str: ...


class AggregateSite(SqlSite, Protocol):
    """In an aggregate's template, each `@name(...)` gets the call's DISTINCT, FILTER and OVER."""

    @property
    def position(self) -> str | None:
        """Rises from row to row. On Flink it only says that rows arrive in their order."""

    @property
    def frame(self) -> Frame | None: ...

    @property
    def filtered(self) -> bool: ...

    def option(self, name: str) -> Any: ...


def no_result(site: SqlSite, *operands: str) -> str:
    """The test of a failure, for a form that gives NULL on it. `{result}` is the call's value."""
    known = [f"{x} IS NOT NULL" for n, x in enumerate(operands) if site.constant(n) is None]
    return " AND ".join(["{result} IS NULL", *known])


NO_RESULT = Sql(no_result)


def if_fallible(careful: str, plain: str) -> Template:
    return lambda site, *_: careful if site.call.fallible else plain


def clipped(site: SqlSite, index: int, least: int = -_FAR, most: int = _FAR) -> str:
    """Return a BIGINT operand as the INT that the engines' functions take."""
    if (value := site.constant(index)) is not None:
        return str(min(max(value, least), most))
    x = f"{{{index}}}"
    limits = f"WHEN {x} < {least} THEN {least} WHEN {x} > {most} THEN {most}"
    return f"CAST(CASE {limits} ELSE {x} END AS INT)"

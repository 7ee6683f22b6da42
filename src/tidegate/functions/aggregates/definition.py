"""What defines a function of many rows, and how a call of one is checked."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field, replace
from types import MappingProxyType
from typing import Any, Literal

from tidegate.diagnostics import Span, did_you_mean, mistake
from tidegate.frozen import frozen
from tidegate.functions.aggregates.forms import Form, Operands
from tidegate.functions.sql.templates import NO_SQL, Sql
from tidegate.plan import expressions
from tidegate.plan.expressions import AggregateCall, Column, Expression
from tidegate.plan.nodes import OverCall
from tidegate.plan.types import DataType
from tidegate.plan.windows import Frame

_NO_OPTIONS: Mapping[str, Expression] = MappingProxyType({})


@frozen
class Typed:
    """A call's arguments after conversion, and what follows from them."""

    arguments: Sequence[Expression]
    type: DataType
    options: Mapping[str, Any] = field(default_factory=dict)
    fallible: bool = False
    frame: Frame | None = None
    """The frame that the function reads, whatever frame was written."""


@frozen(eq=False)
class AggregateFunction:
    name: str
    signature: str
    summary: str
    arity: tuple[int, int]
    """The least and the most arguments."""
    check: Callable[..., Typed]
    """Takes the arguments, then the time column if it `uses_time`, then the options by name."""
    form: Callable[[Operands], Form]
    aliases: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    where_used: Literal["anywhere", "groups", "over"] = "anywhere"
    distinct: Literal["always", "matters", "changes nothing", "refused"] = "refused"
    uses_time: bool = False
    depends_on_order: bool = False
    can_ignore_nulls: bool = False
    """Its check takes `ignore_nulls`, which is true in a group, and with OVER only if asked."""
    counts: bool = False
    """Whether no rows give 0, not NULL."""
    holds_state: bool = False
    """Whether a key has a result in each window after its first, even with no row there."""
    keeps_rows: bool = False
    """Whether its form is `Whole`, which a plan must know without Polars."""
    source: str = ""
    """For a user's function, a digest of its code."""
    sql: Sql = NO_SQL
    sql_overflow: Sql = NO_SQL
    """For a call that is fallible, the test of whether its result does not fit."""

    @property
    def identity(self) -> str:
        return self.name + self.source

    @property
    def needs_over(self) -> bool:
        return self.where_used == "over"

    @property
    def looks_back(self) -> bool:
        """Whether it takes a value and a time, and goes on from its key's last reading."""
        return self.where_used == "groups"

    @staticmethod
    def of(call: AggregateCall) -> AggregateFunction:
        assert isinstance(call.function, AggregateFunction)
        return call.function

    def call(
        self,
        arguments: Sequence[Expression],
        *,
        time: Column | None,
        distinct: bool = False,
        where: Expression | None = None,
        options: Mapping[str, Expression] = _NO_OPTIONS,
        span: Span | None = None,
    ) -> AggregateCall:
        """Check a call for a GROUP BY."""
        if self.needs_over:
            hint = "add OVER (PARTITION BY key ORDER BY time)"
            raise mistake("needs-over", f"`{self.name}` needs an OVER clause", span, hint)
        typed = self._typed(arguments, time, options, span, ignore_nulls=True)
        return self._call(typed, distinct, where, span)

    def over(
        self,
        name: str,
        arguments: Sequence[Expression],
        frame: Frame,
        *,
        time: Column | None,
        distinct: bool = False,
        where: Expression | None = None,
        options: Mapping[str, Expression] = _NO_OPTIONS,
        ignore_nulls: bool = False,
        span: Span | None = None,
    ) -> OverCall:
        """Check a call with OVER, whose result is the column `name`."""
        if self.where_used == "groups":
            hint = "use it with GROUP BY over TUMBLE or HOP windows"
            raise mistake("bad-call", f"`{self.name}` cannot be used with OVER", span, hint)
        if self.needs_over and where is not None:
            hint = "put the condition in WHERE, or in a CASE in the argument"
            raise mistake("bad-call", f"`{self.name}` takes no FILTER", span, hint)
        typed = self._typed(arguments, time, options, span, ignore_nulls=ignore_nulls)
        call = self._call(typed, distinct, where, span)
        return OverCall(name, call, typed.frame or frame, span=span)

    def _typed(
        self,
        arguments: Sequence[Expression],
        time: Column | None,
        options: Mapping[str, Expression],
        span: Span | None,
        *,
        ignore_nulls: bool,
    ) -> Typed:
        usage = f"write {self.signature}"
        if not self.arity[0] <= len(arguments) <= self.arity[1]:
            count = f"{len(arguments)} argument{'s' * (len(arguments) != 1)}"
            raise mistake("bad-call", f"`{self.name}` cannot take {count}", span, usage)
        named: dict[str, Any] = {name.casefold(): value for name, value in options.items()}
        for name, value in named.items():
            if name not in self.options:
                hint = did_you_mean(name, self.options) or usage
                raise mistake("bad-call", f"`{self.name}` has no `{name}`", value.span, hint)
        if self.can_ignore_nulls:
            named["ignore_nulls"] = ignore_nulls
        if not self.uses_time:
            return self.check(*arguments, **named)
        if time is None:
            hint = "select the time column, or name it with --time or a WATERMARK"
            raise mistake("no-time-column", f"`{self.name}` needs each row's time", span, hint)
        return self.check(*arguments, time, **named)

    def _call(
        self, typed: Typed, distinct: bool, where: Expression | None, span: Span | None
    ) -> AggregateCall:
        if distinct and (self.distinct == "refused" or not typed.arguments):
            hint = "select DISTINCT rows in a subquery first"
            raise mistake("bad-call", f"`{self.name}` takes no DISTINCT here", span, hint)
        return AggregateCall(
            self,
            tuple(typed.arguments),
            typed.type,
            self.distinct == "always" or (distinct and self.distinct == "matters"),
            where,
            tuple(sorted(typed.options.items())),
            typed.fallible,
            span=span,
        )

    def renamed(self, name: str, signature: str, summary: str, **changes: Any) -> AggregateFunction:
        changes = {"aliases": (), "sql": NO_SQL, **changes}
        return replace(self, name=name, signature=signature, summary=summary, **changes)


def constant(expression: Expression, kind: type, accepts: Callable[[Any], bool], what: str) -> Any:
    """Return the value of an argument that must be written out. An `int` passes for a `float`."""
    value = expression.value if isinstance(expression, expressions.Literal) else None
    fits = type(value) is kind or (kind is float and type(value) is int)
    if not (fits and accepts(value)):
        hint = "write the value itself, not a column or a formula"
        raise mistake("bad-call", f"this must be {what}", expression.span, hint)
    return kind(value)

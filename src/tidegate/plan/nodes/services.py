"""Nodes that call services. The calls leave the engine, and only the runtime makes them."""

from __future__ import annotations

from collections.abc import Set

from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import Expression, require_condition
from tidegate.plan.identity import Term
from tidegate.plan.nodes.base import OwnTime, Unary, require_readable
from tidegate.plan.types import TIMESTAMP, Schema

BEAT = "beat"


@frozen
class Signature:
    """One method of an interface, or one source of a device."""

    interface: str
    name: str
    parameters: Schema
    outputs: Schema

    def __str__(self) -> str:
        return f"{self.interface}.{self.name}"


@frozen(eq=False)
class MethodCall(Term):
    """Its `reference`, `arguments` and `results` are columns. `relation` declares its pattern."""

    method: Signature
    relation: str
    reference: str
    arguments: tuple[str, ...]
    results: tuple[str, ...]

    @property
    def gives(self) -> Schema:
        return Schema.of(zip(self.results, self.method.outputs.types.values(), strict=True))

    def __str__(self) -> str:
        method, arguments = self.method, ", ".join(self.arguments)
        called = f"{method.interface}({self.reference}).{method.name}({arguments})"
        return f"{called} : ({', '.join(self.results)})"


@frozen(eq=False)
class Check(Term):
    """Calls that are made together, and what a row must then satisfy."""

    calls: tuple[MethodCall, ...]
    condition: Expression | None = None


@frozen(eq=False)
class Invoke(Unary):
    """Adds the results of calls to each row that passes every check.

    A row that fails one check is dropped, whatever became of its other calls. So the checks can
    be made in any order, and no call is made after the first that fails.
    """

    checks: tuple[Check, ...]
    cause: str | None = None
    """The time column. Rows of one instant share their equal calls."""

    takes_changes = True

    def check(self) -> None:
        self.input.require_columns(self._read)
        for each in self.checks:
            if each.condition is not None:
                require_condition(each.condition)
                require_readable(self.schema, [each.condition])

    @cached_property
    def calls(self) -> tuple[MethodCall, ...]:
        return tuple(dict.fromkeys(call for each in self.checks for call in each.calls))

    @cached_property
    def schema(self) -> Schema:
        return sum((call.gives for call in self.calls), self.input.schema)

    def needed(self, wanted: Set[str]) -> set[str]:
        tested = (each.condition.columns for each in self.checks if each.condition)
        return {*wanted, *self._read}.union(*tested)

    @property
    def _read(self) -> list[str]:
        read = [name for call in self.calls for name in (call.reference, *call.arguments)]
        return [*read, *filter(None, [self.cause])]


@frozen(eq=False)
class Beats(OwnTime):
    """A row at the last instant of each period that its input's watermark passes.

    Of the periods that one event closes, only the last has a row: a device can be asked only now.
    """

    period: int
    lag: int | None = None
    """If its input stands for the wall clock, by how much it is behind."""

    @cached_property
    def schema(self) -> Schema:
        return Schema.of([(BEAT, TIMESTAMP)])

    @cached_property
    def times(self) -> tuple[str, ...]:
        return (BEAT,)

    @cached_property
    def bounded(self) -> bool:
        return self.input.bounded and self.lag is None

    def needed(self, wanted: Set[str]) -> set[str]:
        return set(self.input.times)

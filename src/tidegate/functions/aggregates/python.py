"""A user's Python as an aggregate, or as a function that remembers between rows."""

from __future__ import annotations

import dataclasses
import inspect
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from tidegate.diagnostics import Mistakes, mistake
from tidegate.frozen import frozen
from tidegate.functions.aggregates.definition import AggregateFunction, Typed
from tidegate.functions.aggregates.forms import Form, Operands, Stateful, Whole
from tidegate.functions.aggregates.orders import in_order
from tidegate.functions.aggregates.ranks import SO_FAR
from tidegate.functions.casts import coerce
from tidegate.functions.lazy import pl
from tidegate.functions.python.hints import hints_of, is_optional, type_of_hint
from tidegate.functions.python.printing import printing_aside
from tidegate.functions.python.source import source_identity, span_of
from tidegate.functions.python.values import (
    Answers,
    answers,
    argument_rows,
)
from tidegate.plan.expressions import Expression
from tidegate.plan.types import ArrayType, DataType

if TYPE_CHECKING:
    from pydantic import TypeAdapter


def python_aggregate(fn: Callable[..., Any], name: str | None = None) -> AggregateFunction:
    """Define an aggregate that takes a list for each argument, from the rows with no NULL."""
    user = _UserFunction.of(fn, name, _AGGREGATE_EXAMPLE, skipped=0)
    elements = [each.element for each in user.types if isinstance(each, ArrayType)]
    if not elements or len(elements) < len(user.types):
        message = f"each parameter of `{user.name}` must be a list"
        raise mistake("python-signature", message, span_of(fn), _AGGREGATE_EXAMPLE)

    def form(of: Operands) -> Whole:
        row = pl.struct(of[number].alias(str(number)) for number in range(len(elements)))
        complete = pl.all_horizontal(of[number].is_not_null() for number in range(len(elements)))
        rows = in_order(of, row, pl.when(complete).then(True))
        return Whole(rows, in_python=partial(user.of_groups, of.zone))

    function = user.definition(elements, form, source_identity(fn))
    return dataclasses.replace(function, keeps_rows=True)


def python_stateful(
    fn: Callable[..., Any], state: type, name: str | None = None
) -> AggregateFunction:
    """Define a function of a partition's state, which it changes, and of each row in turn."""
    user = _UserFunction.of(fn, name, _STATEFUL_EXAMPLE, skipped=1)
    has_defaults = all(
        p.default is not p.empty for p in inspect.signature(state).parameters.values()
    )
    if not (dataclasses.is_dataclass(state) and has_defaults):
        message = f"the state of `{user.name}` must be a dataclass with a default for each field"
        raise mistake("python-signature", message, span_of(fn), _STATEFUL_EXAMPLE)
    runner = _StatefulRunner(user, state)
    function = user.definition(
        user.types,
        lambda of: Stateful(partial(runner.run, of.zone)),
        source_identity(fn, state),
    )
    return dataclasses.replace(
        function,
        where_used="over",
        check=lambda *arguments: dataclasses.replace(function.check(*arguments), frame=SO_FAR),
    )


_AGGREGATE_EXAMPLE = "write it like `def spread(values: list[float]) -> float`"
_STATEFUL_EXAMPLE = "write it like `def smooth(state: Level, x: float) -> float`"


@frozen
class _UserFunction:
    fn: Callable[..., Any]
    name: str
    hints: dict[str, Any]
    types: Sequence[DataType]
    result: DataType

    @classmethod
    def of(
        cls, fn: Callable[..., Any], name: str | None, example: str, *, skipped: int
    ) -> _UserFunction:
        name, mistakes = name or fn.__name__, Mistakes()
        with mistakes.gathered(span_of(fn)):
            known, parameters = hints_of(fn), list(inspect.signature(fn).parameters)[skipped:]
            if not known.keys() >= {*parameters, "return"}:
                message = f"the parameters and the result of `{name}` need type hints"
                raise mistake("python-signature", message, hint=example)
            hints = {parameter: known[parameter] for parameter in parameters}
            types = [type_of_hint(hint) for hint in hints.values()]
            result = type_of_hint(known["return"])
        mistakes.raise_any()
        return cls(fn, name, hints, types, result)

    def definition(
        self, types: Sequence[DataType], form: Callable[[Operands], Form], source: str
    ) -> AggregateFunction:
        def check(*arguments: Expression) -> Typed:
            return Typed(list(map(coerce, arguments, types)), self.result, fallible=True)

        signature = f"{self.name}({', '.join(self.hints)})"
        summary = (inspect.getdoc(self.fn) or "").partition("\n")[0]
        arity = (len(types), len(types))
        return AggregateFunction(
            self.name, signature, summary, arity, check, form, depends_on_order=True, source=source
        )

    def of_groups(self, zone: str, groups: pl.Series) -> Answers:
        lists = [
            groups.list.eval(pl.element().struct.field(str(number)))
            for number in range(len(self.hints))
        ]
        return self.answers(zone, (row if row[0] else None for row in self.rows(zone, lists)))

    def rows(self, zone: str, columns: Sequence[pl.Series]) -> Iterable[tuple[Any, ...]]:
        return argument_rows(self.hints.values(), columns, zone)

    def answers(self, zone: str, calls: Iterable[tuple[Any, ...] | None]) -> Answers:
        with printing_aside():
            return answers(self.name, self.fn, calls, self.result, zone)


@frozen
class _StatefulRunner:
    user: _UserFunction
    state: type

    @cached_property
    def _codec(self) -> TypeAdapter[Any]:
        from pydantic import ConfigDict, TypeAdapter

        config = ConfigDict(
            ser_json_inf_nan="constants", ser_json_bytes="base64", val_json_bytes="base64"
        )
        return TypeAdapter(tuple[self.state], config=config)  # type: ignore[name-defined]

    def run(
        self, zone: str, saved: list[str | None], counts: list[int], columns: list[pl.Series]
    ) -> tuple[Answers, list[str]]:
        states = [self._codec.validate_json(text)[0] if text else self.state() for text in saved]
        required = [n for n, hint in enumerate(self.user.hints.values()) if not is_optional(hint)]
        rows = iter(self.user.rows(zone, columns))
        calls = (
            None if any(row[n] is None for n in required) else (state, *row)
            for state, count in zip(states, counts, strict=True)
            for row in islice(rows, count)
        )
        answers = self.user.answers(zone, calls)
        return answers, [self._codec.dump_json((state,)).decode() for state in states]

"""Nodes that make, change or pass on rows, and keep none."""

from __future__ import annotations

from collections.abc import Sequence, Set
from typing import Any

from tidegate.diagnostics import mistake
from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import Column, Expression, columns_read, require_condition
from tidegate.plan.nodes.base import Node, OwnTime, Unary, renamed_window, require_readable
from tidegate.plan.types import BIGINT, TIMESTAMP, ArrayType, Schema
from tidegate.plan.windows import WindowColumns, window_names


@frozen(eq=False)
class Scan(Node):
    """The rows of a declared stream or table. After pruning, only the columns that are used."""

    name: str
    schema: Schema
    time_column: str | None = None
    live: bool = False

    def check(self) -> None:
        if self.time_column is not None:
            _require_timestamp(self, self.time_column)

    @cached_property
    def times(self) -> tuple[str, ...]:
        return () if self.time_column is None else (self.time_column,)

    @cached_property
    def bounded(self) -> bool:
        return not self.live


@frozen(eq=False)
class Values(Node):
    """Constant rows, as Python values."""

    schema: Schema
    rows: tuple[tuple[Any, ...], ...]


@frozen(eq=False)
class Project(Unary):
    takes_changes = passes_changes = True

    columns: tuple[tuple[str, Expression], ...]

    def check(self) -> None:
        require_readable(self.input.schema, (expression for _, expression in self.columns))

    @cached_property
    def schema(self) -> Schema:
        return Schema.of((name, expression.type) for name, expression in self.columns)

    @cached_property
    def times(self) -> tuple[str, ...]:
        return tuple(name for time in self.input.times for name in copies(self.columns, time))

    @cached_property
    def window(self) -> WindowColumns | None:
        return renamed_window(self.input.window, new_names(self.columns))

    def needed(self, wanted: Set[str]) -> Set[str]:
        return columns_read(value for _, value in self.columns)


@frozen(eq=False)
class Filter(Unary):
    takes_changes = passes_changes = True

    condition: Expression

    def check(self) -> None:
        require_condition(self.condition)
        require_readable(self.input.schema, [self.condition])

    def needed(self, wanted: Set[str]) -> Set[str]:
        return wanted | self.condition.columns


@frozen(eq=False)
class Retime(OwnTime):
    """Makes any timestamp the time. With no `delay`, the watermark moves only at the end."""

    time_column: str
    delay: int | None = None

    def check(self) -> None:
        _require_timestamp(self.input, self.time_column)
        if self.delay is None and not self.input.bounded:
            self.input.require_time(self.time_column)

    @cached_property
    def times(self) -> tuple[str, ...]:
        return (self.time_column,)

    @property
    def unbounded_state(self) -> str | None:
        held = "the steps after it keep their rows until the input ends"
        return held if self.delay is None else None

    def needed(self, wanted: Set[str]) -> Set[str]:
        return wanted | {self.time_column}


@frozen(eq=False)
class HoldBack(Unary):
    """Passes rows on, and keeps the watermark `length` microseconds behind."""

    length: int

    @property
    def description(self) -> list[str]:
        return ["Hold back", "until the rows of a period's end have come"]


@frozen(eq=False)
class Unnest(Unary):
    """One row for each element of an array. `outer` keeps rows that have none, with a NULL."""

    takes_changes = passes_changes = True

    array: Expression
    element: str
    ordinality: str | None = None
    outer: bool = False

    def check(self) -> None:
        require_readable(self.input.schema, [self.array])

    @cached_property
    def schema(self) -> Schema:
        if not isinstance(self.array.type, ArrayType):
            raise mistake(
                "type-mismatch",
                f"UNNEST needs an array, but this is {self.array.type}",
                self.array.span,
                "declare the column as ARRAY<...>",
            )
        added = Schema.of([(self.element, self.array.type.element)])
        counter = Schema.of([(self.ordinality, BIGINT)] if self.ordinality else [])
        return self.input.schema + added + counter

    def needed(self, wanted: Set[str]) -> Set[str]:
        return wanted | self.array.columns


@frozen(eq=False)
class Union(Node):
    """All rows of inputs that have the same schema."""

    takes_changes = passes_changes = True

    branches: tuple[Node, ...]

    input_fields = ("branches",)

    def check(self) -> None:
        for branch in self.branches:
            if branch.schema != self.schema:
                raise mistake(
                    "type-mismatch",
                    f"a union needs the same columns on each side: ({self.schema}) "
                    f"is not ({branch.schema})",
                    hint="select the same columns, in the same order",
                )

    @cached_property
    def schema(self) -> Schema:
        return self.branches[0].schema

    @cached_property
    def times(self) -> tuple[str, ...]:
        first, *others = self.branches
        return tuple(time for time in first.times if all(time in other.times for other in others))

    @cached_property
    def window(self) -> WindowColumns | None:
        first, *others = self.branches
        return first.window if all(other.window == first.window for other in others) else None

    def needed(self, wanted: Set[str]) -> Set[str]:
        if self.window:
            return wanted
        # Without the columns in which the windows of its branches differ, it would gain one.
        return wanted | {name for branch in self.branches for name in window_names(branch.window)}


def copies(columns: Sequence[tuple[str, Expression]], source: str) -> list[str]:
    """Return the names under which a column is passed on unchanged."""
    return [name for name, value in columns if isinstance(value, Column) and value.name == source]


def new_names(columns: Sequence[tuple[str, Expression]]) -> dict[str, str]:
    """Map each column that is passed on unchanged to the first name that it gets."""
    return {value.name: name for name, value in reversed(columns) if isinstance(value, Column)}


def _require_timestamp(node: Node, name: str) -> None:
    found = node.column(name).type
    if found != TIMESTAMP:
        raise mistake(
            "type-mismatch",
            f"the time column `{name}` is {found}, not TIMESTAMP",
            hint="declare it as TIMESTAMP, or name it with --time",
        )

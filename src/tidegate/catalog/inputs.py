"""What a program says of its inputs, and what the project around it adds."""

from __future__ import annotations

import typing
from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Protocol

from tidegate.frozen import frozen

if TYPE_CHECKING:
    from tidegate.catalog.design_types import DesignType
    from tidegate.catalog.schedule import Schedule
    from tidegate.diagnostics import Span
    from tidegate.functions import FunctionRegistry
    from tidegate.plan.expressions import Literal
    from tidegate.plan.nodes import Scan
    from tidegate.plan.types import Schema

WITHDRAWN = "withdrawn"
"""In a message of a field protocol: the values that no longer hold, with commas between them."""


@frozen
class InputDeclaration:
    """An input as the program declares it. One that has only a binding has only a name.

    `schema` holds the columns that are read, so no computed one. `delay` is the WATERMARK's, in
    microseconds. `time_hints` are the columns that queries use as this input's time.
    """

    name: str
    kind: typing.Literal["stream", "table"] = "stream"
    schema: Schema | None = None
    time_column: str | None = None
    delay: int | None = None
    primary_key: tuple[str, ...] = ()
    settings: Mapping[str, object] = field(default_factory=dict)
    span: Span | None = None
    time_hints: tuple[str, ...] = ()
    not_null: tuple[str, ...] = ()
    computes_time: bool = False
    """Whether its WATERMARK is on a computed column."""
    optional: bool = False
    """Whether a design declares it. It then needs no binding, and a record needs no time."""
    sparse: tuple[str, ...] = ()
    """The columns that a file may lack."""
    readings: tuple[str, ...] = ()
    """The columns that it is there for: a file must have at least one of them."""
    only_acts: bool = False
    """Whether it is a device with no source, whose rows could only announce its instances."""
    component_stream: tuple[str, str] | None = None
    """The names of both, where it has one component's rows of a stream."""
    enumerations: Mapping[str, DesignType] = field(default_factory=dict)
    """The columns that hold an enumeration, perhaps inside a structure or an array."""
    as_table: Schema | None = None
    """For a dynamic relation, its columns if its files prove to have no time and no `op`."""
    schedule: Schedule | None = None
    """How a table is computed from history, unless it is given a file."""

    @property
    def value_column(self) -> str | None:
        """What a message that is only a value, such as `21.5`, fills."""
        return self.readings[0] if len(self.readings) == 1 else None


@frozen
class InputShape:
    """An input's columns, declared or inferred, and which of them is its time."""

    schema: Schema
    time_column: str | None = None
    live: bool = False
    timed_by_arrival: bool = False
    withdrawn_as: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """For a device's source, the names by which the column `WITHDRAWN` may list it."""


@frozen
class Input:
    declaration: InputDeclaration
    shape: InputShape
    scan: Scan


class Environment(Protocol):
    """What a front end needs from the project that holds the program."""

    @property
    def functions(self) -> FunctionRegistry: ...

    @property
    def params(self) -> Mapping[str, Literal]:
        """The values that a bare name stands for, where it is no column."""
        ...

    @property
    def zone(self) -> str: ...

    def bound_inputs(self) -> Sequence[str]:
        """Return the names that have a binding, whether or not the program declares them."""
        ...

    def describe(self, declaration: InputDeclaration) -> InputShape: ...

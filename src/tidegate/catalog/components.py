"""Contexts, which compute, and controllers, which command."""

from __future__ import annotations

from dataclasses import field
from typing import Literal

from tidegate.catalog.design_types import DesignType, ListOf, Member, Structure
from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.plan.expressions import Expression

Delivery = Literal["provided", "periodic", "required"]
Publishing = Literal["always", "maybe", "no"]


@frozen
class Origin:
    """What is read: a source of the device `name`, or with no `source` a context or a stream."""

    name: str
    source: str | None
    type: DesignType
    """Of one reading or publication. A stream's is a structure of its columns."""
    indexes: tuple[Member, ...] = ()
    span: Span | None = field(default=None, compare=False, repr=False)


@frozen
class Grouping:
    """`grouped by`. `key` reads a device's rows, or the rows of a context's stream."""

    key: Expression
    type: DesignType
    names: tuple[str, ...] = ()
    """The attributes or fields, unless the key is computed. Several make a structure."""
    devices: tuple[str, ...] = ()
    """If any, `key` reads the known instances of these, and each group gets every value."""


@frozen
class Command:
    """`do action on device`."""

    action: str
    device: str
    span: Span | None = field(default=None, compare=False, repr=False)


@frozen
class Contract:
    """One `when`. Lengths of time are in microseconds. `when required` has no origin."""

    delivery: Delivery
    origin: Origin | None = None
    period: int | None = None
    max_age: int | None = None
    grouping: Grouping | None = None
    every: int | None = None
    map_key: DesignType | None = None
    map_value: DesignType | None = None
    reduced: DesignType | None = None
    sampled: tuple[Origin, ...] = ()
    """A `get` before `grouped by`: read at each reading of the origin, and grouped with it."""
    pulled: tuple[Origin, ...] = ()
    publishing: Publishing = "no"
    commands: tuple[Command, ...] = ()
    span: Span | None = field(default=None, compare=False, repr=False)


@frozen
class Component:
    """A context, or with no `type` a controller."""

    name: str
    type: DesignType | None
    contracts: tuple[Contract, ...]
    indexes: tuple[Member, ...] = ()
    span: Span | None = field(default=None, compare=False, repr=False)

    @property
    def element(self) -> DesignType | None:
        """What one row of its stream holds."""
        return self.type.element if isinstance(self.type, ListOf) else self.type

    @property
    def is_structured(self) -> bool:
        return isinstance(self.element, Structure)

    @property
    def columns(self) -> tuple[Member, ...]:
        """Those of a context's stream, but for its time."""
        element = self.element
        if element is None:
            return ()
        fields = element.members if isinstance(element, Structure) else (Member("value", element),)
        indexes = {index.name.casefold() for index in self.indexes}
        return (*self.indexes, *(each for each in fields if each.name.casefold() not in indexes))

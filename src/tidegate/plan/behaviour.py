"""What an engine asks of the code behind a context or a controller."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    import polars as pl

KEY = "key"
VALUE = "value"


@dataclass(frozen=True)
class Activation:
    """One call of a contract's method. Its frames hold column values, not the user's objects.

    A reading of a device is a row of `ts`, `id`, its attributes and indexes, and `value`. A
    publication is a row of `time`, the context's indexes, and `value`, which may be a list.
    """

    contract: int
    time: int
    rows: pl.DataFrame
    """Readings or publications. Grouped, they are `key` and `value`, after map and reduce."""
    pulled: Sequence[pl.DataFrame] = ()
    """For each `get`: the latest reading of each instance, or the last publication of each index."""
    instances: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    """For each device that it may command: the `id` and attributes of those known by now."""


@dataclass(frozen=True)
class Reactions:
    """What some activations gave. Each frame has a column `activation`, an index among them."""

    published: pl.DataFrame | None = None
    """The context's indexes and `value`: one row for each publication."""
    commands: pl.DataFrame | None = None
    """`device`, `action`, `selector` and `args`, as in `plan.requests`."""


class Behaviour(Protocol):
    """One running instance of the user's class."""

    def map(self, contract: int, pairs: pl.DataFrame) -> pl.DataFrame:
        """Turn rows of `key` and `value` into others. It keeps nothing, so any split will do."""
        ...

    def reduce(self, contract: int, pairs: pl.DataFrame) -> pl.DataFrame:
        """Turn all the pairs of some keys into the pairs that an activation gets."""
        ...

    def react(self, activations: Sequence[Activation]) -> Reactions: ...

    def save(self) -> str:
        """Return what it remembers between activations, as JSON."""
        ...

    def load(self, saved: str) -> None: ...


class Implementation(Protocol):
    """The user's class for a context or a controller."""

    @property
    def identity(self) -> str:
        """Changes whenever its source or its design does."""
        ...

    def start(self, zone: str) -> Behaviour: ...

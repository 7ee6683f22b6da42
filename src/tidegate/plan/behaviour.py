"""What an engine asks of the code behind a context or a controller."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Protocol

from tidegate.frozen import frozen

if TYPE_CHECKING:
    import polars as pl

KEY = "key"
VALUE = "value"
ACTIVATION = "activation"
ORIGIN = "origin"

Pull = Callable[[int], "pl.DataFrame"]
"""Gives what one activation sees, by its index. Ask in order, and only while reacting.

It does its work only when asked, and gives the same frame object for as long as nothing changes.
"""


def sampled_field(place: int) -> str:
    """Name the field of a snapshot that holds one `get` before `grouped by`."""
    return f"sampled{place}"


@frozen
class Activations:
    """Calls of one contract's method, in order. Frames hold column values, not the user's objects.

    A reading of a device is a row of `ts`, `id`, its attributes and indexes, and `value`. A
    publication is a row of `time`, the context's indexes, and `value`, which may be a list. A row
    of a stream is `time`, and its columns as a structure in `value`.
    """

    contract: int
    times: Sequence[int]
    rows: pl.DataFrame
    """All belong to the one activation, or else there is one for each.

    Grouped, they are `key` and `value` after map and reduce, by key. `when required` has none.
    """
    pulled: Sequence[Pull] = ()
    """For each `get`: the latest reading of each instance, or publication of each index."""
    instances: Mapping[str, Pull] = field(default_factory=dict)
    """For each device that it may command: the `id` and attributes of those known by now."""


@frozen
class Reactions:
    """What some activations gave, in order. Each frame has their indexes in `activation`."""

    published: pl.DataFrame | None = None
    """The context's indexes and `value`: one row for each publication, or for each answer."""
    commands: pl.DataFrame | None = None
    """`device`, `action`, `selector` and `args`, as in `plan.requests`."""


class Behaviour(Protocol):
    """One running instance of the user's class."""

    def map(self, contract: int, pairs: pl.DataFrame) -> pl.DataFrame:
        """Turn rows of `key` and `value` into others. It keeps nothing, so any split will do.

        If they have an `origin`, each result has that of its row, where that can be told.
        """
        ...

    def reduce(self, contract: int, pairs: pl.DataFrame) -> pl.DataFrame:
        """Turn all the pairs of some keys into the pairs that an activation gets."""
        ...

    def react(self, activations: Activations) -> Reactions: ...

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

"""The parts of a contract that key groups run, before one task runs its activations.

Between them a sample is rows of `time`, `until`, `key` and `value`. It stands for every end of a
period from the first instant to the second, so a gap of any length is one sample. Until it is
reduced it has one row for each key, with arrays of the values and of their instances.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import field, replace
from typing import Self

from tidegate.frozen import cached_property, frozen
from tidegate.plan.behaviour import KEY, VALUE, Implementation
from tidegate.plan.contracts import Channel, Clause, Phases
from tidegate.plan.nodes.base import Node, OwnTime, Unary
from tidegate.plan.nodes.contexts import TIME, Activate
from tidegate.plan.types import TIMESTAMP, Schema
from tidegate.plan.windows import Hop

UNTIL, ROUTE = "until", "route"


@frozen(eq=False)
class Relayed(Clause):
    """A contract that takes the rows of `given`. Its `source` only says which periods there are."""

    given: Node = field(kw_only=True)
    instance: tuple[str, ...] = ()
    """The columns that order the pairs of a sample."""
    clocks: tuple[Channel, ...] = ()
    """The component's other inputs, where it matters which instants they have settled."""

    @property
    def looked_up(self) -> tuple[Channel, ...]:
        return (Channel("", self.given, TIME, closes=True), *self.clocks, *super().looked_up)

    def on_nodes(self, new: Callable[[Node], Node]) -> Self:
        clocks = tuple(replace(each, rows=new(each.rows)) for each in self.clocks)
        return replace(super().on_nodes(new), given=new(self.given), clocks=clocks)


@frozen(eq=False)
class Share(Activate):
    """One relayed contract, of one actor. It gives what an activation would get."""

    contract: int
    """Its number in the user's class."""
    by: tuple[str, ...]

    @property
    def clause(self) -> Relayed:
        assert isinstance(self.clauses[0], Relayed)
        return self.clauses[0]

    @property
    def description(self) -> list[str]:
        return [f"{type(self).__name__} for {self.actors[0].name}", f"by {', '.join(self.by)}"]


@frozen(eq=False)
class Sample(Share):
    """The samples of some instances, mapped if its phases say so."""


@frozen(eq=False)
class Map(Share):
    """Maps the samples of some keys, with the other sources that have those keys."""


@frozen(eq=False)
class Reduce(Share):
    """Reduces the pairs of some keys, for each period or `every`."""


@frozen(eq=False)
class Moves(Share):
    """Gives readings a `route`, which is their key, in the order in which they take effect.

    When an instance changes its key, a copy with no key goes the old route to replace it.
    """


@frozen(eq=False)
class MapEach(OwnTime):
    """Maps readings as they come. Each pair has the time and the event of its reading."""

    source: Channel
    phases: Phases
    every: Hop
    implementation: Implementation
    contract: int

    @cached_property
    def schema(self) -> Schema:
        assert self.phases.mapped is not None
        key = self.phases.result.types[KEY]
        return Schema.of([(TIME, TIMESTAMP), (KEY, key), (VALUE, self.phases.mapped)])

    @cached_property
    def times(self) -> tuple[str, ...]:
        return (TIME,)

    @property
    def description(self) -> list[str]:
        return ["Map", self.source.name]


@frozen(eq=False)
class LastReadings(Unary):
    """For a `get` that only the ends of periods ask: each instance's last reading at each end."""

    source: Channel
    period: Hop

    @property
    def description(self) -> list[str]:
        return ["Last readings", f"of {self.source.name}, in each period"]

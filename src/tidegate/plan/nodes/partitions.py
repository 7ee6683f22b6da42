"""Nodes that only a plan for key groups has. They let a group do its share of a step."""

from __future__ import annotations

from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes.base import Node, SortKey, Unary
from tidegate.plan.nodes.grouping import Fill
from tidegate.plan.nodes.rows import Scan
from tidegate.plan.nodes.rules import Rules
from tidegate.plan.requests import FIRING_SCHEMA
from tidegate.plan.spreads import Spread
from tidegate.plan.types import BIGINT, BOOLEAN, Schema
from tidegate.plan.windows import WindowColumns

RULE_NUMBER, BY_ROW = "rule_number", "by_row"
FIRING_ORDER = (
    SortKey("time", nulls_first=True),
    SortKey(BY_ROW),
    SortKey(RULE_NUMBER),
    SortKey("key", nulls_first=True),
)
"""That of the firings of one event."""


@frozen(eq=False)
class Bounds(Unary):
    """A few rows, among which are the stream's first, last, earliest and latest.

    Sent to every group, they tell it when the whole stream began and ended.
    """

    time_column: str
    by: str | None = None
    """With a key, it runs where lateness is known, and gives the bounds of the timely rows too."""

    @property
    def description(self) -> list[str]:
        return ["Bounds", f"of {self.time_column}"]


@frozen(eq=False)
class Keyed(Unary):
    """Adds a column by which to share rows out. Where `key` fails, the step that reads it tells."""

    name: str
    key: Expression

    @cached_property
    def schema(self) -> Schema:
        return self.input.schema + Schema.of([(self.name, self.key.type)])


@frozen(eq=False)
class Sightings(Unary):
    """Of rows of an `id` and attributes, those that show an instance as new or changed."""

    @property
    def description(self) -> list[str]:
        return ["Sightings", "of instances that are new or changed"]


@frozen(eq=False)
class KeyedFill(Fill):
    """Fills the gaps of some keys, up to the last window of any."""

    bounds: Node

    input_fields = ("input", "bounds")


@frozen(eq=False)
class KeyedRules(Rules):
    """The rules of one `per`, which is the column `by`. Its firings are ready for `Firings`."""

    by: str | None = None
    numbers: tuple[int, ...] = ()
    """The place of each trigger among all those of the stream."""
    bounds: Node | None = None

    input_fields = (*Rules.input_fields, "bounds")

    @cached_property
    def schema(self) -> Schema:
        return FIRING_SCHEMA + Schema.of([(RULE_NUMBER, BIGINT), (BY_ROW, BOOLEAN)])


@frozen(eq=False)
class Firings(Unary):
    """Puts the firings of all key groups in their one order, and names their causes.

    A row is named by its place in the whole stream, so `counted` has the time of each.
    """

    counted: Node | None
    time_column: str | None

    input_fields = ("input", "counted")

    @cached_property
    def schema(self) -> Schema:
        return FIRING_SCHEMA

    @property
    def description(self) -> list[str]:
        return ["Firings", "of all keys, in order"]


@frozen(eq=False)
class StandIn(Scan):
    """An input of an `Enclosed`, as the steps inside it see that."""

    its_times: tuple[str, ...] = ()
    its_window: WindowColumns | None = None

    @classmethod
    def of(cls, source: Node, place: int) -> StandIn:
        live = not source.bounded
        return cls(str(place), source.schema, None, live, source.times, source.window)

    @cached_property
    def times(self) -> tuple[str, ...]:
        return self.its_times

    @cached_property
    def window(self) -> WindowColumns | None:
        return self.its_window


@frozen(eq=False)
class Enclosed(Node):
    """Steps that run as one, with their inputs shared out in the way that it says."""

    body: Node
    """It reads a `StandIn` for each of the `sources`."""
    sources: tuple[Node, ...]
    spreads: tuple[Spread, ...]
    bounds: tuple[Node, ...] = ()
    """If it is a relation, the `Bounds` of its first sources, which are those that have a time."""

    input_fields = ("sources", "bounds")

    @cached_property
    def schema(self) -> Schema:
        return self.body.schema

    @cached_property
    def times(self) -> tuple[str, ...]:
        return self.body.times

    @cached_property
    def window(self) -> WindowColumns | None:
        return self.body.window

    @property
    def description(self) -> list[str]:
        return ["Relation" if self.bounds else type(self.body).__name__]

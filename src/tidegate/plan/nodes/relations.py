"""Where changing relations begin and end. In between they pass through the ordinary nodes."""

from __future__ import annotations

from collections.abc import Set
from typing import Literal

from tidegate.frozen import cached_property, frozen
from tidegate.plan.brackets import Cadence, Extent, OnField, Period, Tuples
from tidegate.plan.nodes.base import Node, OwnTime, Plan, SortKey, Unary
from tidegate.plan.types import STRING, TIMESTAMP, Schema

Streaming = Literal["insertion", "deletion", "every", "change"]
INSERT, UPDATE, DELETE = "insert", "update", "delete"


@frozen(eq=False)
class Origin(OwnTime):
    """Turns a stream into a relation, and says when that is evaluated."""

    time_column: str | None

    def check(self) -> None:
        if self.time_column is not None:
            self.input.require_time(self.time_column)

    @cached_property
    def retracts(self) -> bool:
        return True

    @property
    def instant(self) -> str | None:
        """The name under which results give the time of their evaluation."""
        return self.time_column

    def needed(self, wanted: Set[str]) -> Set[str]:
        return wanted | set(filter(None, [self.time_column]))


@frozen(eq=False)
class Accumulate(Origin):
    """All rows so far. With no time it is a table, which is there from the start."""


@frozen(eq=False)
class Edits(Origin):
    """Each row inserts itself or, where `deletes` is true, deletes a row with its `key`.

    If it `replaces`, an insertion first deletes the row of its key.
    """

    deletes: str
    key: tuple[str, ...]
    replaces: bool

    def needed(self, wanted: Set[str]) -> Set[str]:
        return super().needed(wanted) | {self.deletes, *self.key}

    @property
    def unbounded_state(self) -> str | None:
        return "every row, until it is deleted"


@frozen(eq=False)
class Slide(Origin):
    """A bracket window: the `extent` of each key, as of the last `sync`, at each `evaluate`."""

    own_time: str
    """The time column of the stream that the user named."""
    extent: Extent
    keys: tuple[str, ...] = ()
    sync: Cadence | None = None
    evaluate: Cadence | None = None

    @property
    def instant(self) -> str | None:
        return self.own_time

    @property
    def cadence(self) -> Cadence | None:
        """When it is evaluated. With None, at each instant at which it changes."""
        return self.evaluate or self.sync

    def needed(self, wanted: Set[str]) -> Set[str]:
        tested = [each.where for each in (self.sync, self.evaluate) if isinstance(each, Tuples)]
        measured = [self.extent.column] if isinstance(self.extent, OnField) else []
        return super().needed(wanted) | {*self.keys, *filter(None, tested), *measured}

    @property
    def unbounded_state(self) -> str | None:
        if self.keys and isinstance(self.extent, Tuples | OnField):
            return "the latest rows of every key"
        return None


@frozen(eq=False)
class Streamed(Unary):
    """At each evaluation of a relation: the rows that came, those that went, or all that it has.

    The mode "change" gives both the first two, and says in `operation` which each row is. There a
    row that takes the place of one with its `key` is an update.
    """

    takes_changes = True

    mode: Streaming
    instant: str
    columns: tuple[str, ...]
    order: tuple[SortKey, ...] = ()
    operation: str | None = None
    key: tuple[str, ...] | None = None

    @cached_property
    def schema(self) -> Schema:
        operation = [(self.operation, STRING)] if self.operation else []
        added = Schema.of([(self.instant, TIMESTAMP), *operation])
        return added + self.input.schema.select(self.columns)

    @cached_property
    def retracts(self) -> bool:
        return False

    @cached_property
    def times(self) -> tuple[str, ...]:
        return (self.instant,)

    def needed(self, wanted: Set[str]) -> Set[str]:
        return {*self.columns, *(key.column for key in self.order)}

    @property
    def unbounded_state(self) -> str | None:
        return growth(self.input) if self.mode == "every" else None


def origins(relation: Node) -> list[Origin]:
    """Return where a relation's changes come from, left to right."""
    return [node for node in _below(relation) if isinstance(node, Origin)]


def holds_all(origin: Origin) -> bool:
    """Whether it is a stream that no row ever leaves."""
    if isinstance(origin, Slide):
        return origin.extent is None
    return isinstance(origin, Accumulate) and origin.time_column is not None


def growth(relation: Node) -> str | None:
    """Say so if a step that keeps this relation's rows would keep ever more of them."""
    return "every row of a stream with no window" if only_grows(relation) else None


def only_grows(relation: Node) -> bool:
    """Whether nothing is ever deleted from it."""
    return all(
        holds_all(node) if isinstance(node, Origin) else node.passes_changes
        for node in _below(relation)
    )


def periods(relation: Node) -> list[tuple[Slide, Period]]:
    """Return the windows that are evaluated by the clock."""
    slides = (node for node in origins(relation) if isinstance(node, Slide))
    return [(node, node.cadence) for node in slides if isinstance(node.cadence, Period)]


def kindred(plan: Plan) -> dict[Node, frozenset[str]]:
    """Return for each step of a relation the ids of those whose state fits only with its own.

    A deletion means something only to a step that saw the same insertion.
    """
    found: dict[Node, frozenset[str]] = {}
    for node in plan.nodes:
        if node.retracts or isinstance(node, Streamed):
            tied = (each for each in node.inputs if each.retracts and not only_grows(each))
            ids = frozenset([node.id]).union(*(found[each] for each in tied))
            found |= {each: ids for each in (*found, node) if each.id in ids}
    return found


def _below(relation: Node) -> list[Node]:
    found: dict[Node, None] = {}
    pending = [relation]
    while pending:
        if (node := pending.pop()).retracts and node not in found:
            found[node] = None
            pending += reversed(node.inputs)
    return list(found)

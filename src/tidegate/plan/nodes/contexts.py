"""Nodes that run contexts and controllers. Lengths of time are in microseconds.

Inside a plan a publication is one row of `time`, the context's indexes and `value`, so that an
empty array is a publication too.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

from tidegate.frozen import cached_property, frozen
from tidegate.plan.behaviour import VALUE
from tidegate.plan.contracts import Actor, Clause
from tidegate.plan.nodes.base import Node, OwnTime, Unary
from tidegate.plan.types import ArrayType, Schema, StructType

TIME = "time"


@frozen(eq=False)
class Activate(Node):
    """What the last of its actors gives. The others are contexts that it pulls, in that order.

    Sampling, both phases and the activations are one node, since a gap of a thousand periods is a
    thousand samples of every instance, which no batch between two nodes could hold.
    """

    actors: tuple[Actor, ...]

    @cached_property
    def clauses(self) -> tuple[Clause, ...]:
        return tuple(clause for actor in self.actors for clause in actor.clauses)

    @cached_property
    def triggered(self) -> tuple[Clause, ...]:
        return tuple(clause for clause in self.clauses if clause.source)

    @cached_property
    def inputs(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(node for clause in self.clauses for node in _nodes(clause)))

    def with_inputs(self, inputs: Sequence[Node]) -> Self:
        new = dict(zip(self.inputs, inputs, strict=True)).__getitem__
        actors = (
            replace(actor, clauses=tuple(clause.on_nodes(new) for clause in actor.clauses))
            for actor in self.actors
        )
        return replace(self, actors=tuple(actors))

    @cached_property
    def schema(self) -> Schema:
        return self.actors[-1].gives

    @cached_property
    def times(self) -> tuple[str, ...]:
        return (TIME,)

    @cached_property
    def closes(self) -> bool:
        """Whether it publishes at the ends of periods."""
        return any(
            clause.is_timed or clause.source.closes
            for clause in self.actors[-1].clauses
            if clause.source and clause.publishes
        )

    @cached_property
    def waits(self) -> bool:
        """Whether activations wait to be put in time order, as they may for free on files."""
        if any(clause.is_timed or clause.pulls or clause.looked_up for clause in self.triggered):
            return True
        return len(self.triggered) > 1 and self.bounded

    @property
    def unbounded_state(self) -> str | None:
        holds = any(clause.holds_values_for_good for clause in self.clauses)
        return "the latest value of every instance" if holds else None

    @property
    def description(self) -> list[str]:
        *pulled, own = self.actors
        title = f"{'Controller' if own.is_controller else 'Context'} {own.name}"
        contracts = (_spelt(clause) for clause in own.clauses if clause.source)
        return [title, *contracts, *(f"runs {actor.name} when required" for actor in pulled)]


@frozen(eq=False)
class Recall(Unary):
    """A device's rows, where one that lacks an attribute has the last that its instance gave.

    If it `names_the_nameless`, a row with no `id` gets one that is made of its attributes.
    """

    attributes: tuple[str, ...]
    names_the_nameless: bool = False

    @property
    def unbounded_state(self) -> str | None:
        return "the attributes of every instance"

    @property
    def description(self) -> list[str]:
        return ["Recall", f"{', '.join(self.attributes)} where a row lacks it"]


@frozen(eq=False)
class Publish(OwnTime):
    """Makes publications of rows of `time`, indexes and `value`.

    If it `gathers`, the values of one time and index are one array.
    """

    closes: bool
    gathers: bool = False

    @cached_property
    def schema(self) -> Schema:
        return Schema.of(
            (name, ArrayType(type_) if self.gathers and name == VALUE else type_)
            for name, type_ in self.input.schema.types.items()
        )

    @cached_property
    def times(self) -> tuple[str, ...]:
        return (TIME,)

    @property
    def description(self) -> list[str]:
        return ["Publish", "the rows of each time as one array" if self.gathers else "each row"]


@frozen(eq=False)
class Elements(Unary):
    """Publications as users see them: a row for each element, and a column for each field."""

    @cached_property
    def schema(self) -> Schema:
        return element_schema(self.input.schema)

    @property
    def description(self) -> list[str]:
        return ["Elements", "of each publication"]


def element_schema(publications: Schema) -> Schema:
    types = dict(publications.types)
    value = types.pop(VALUE)
    element = value.element if isinstance(value, ArrayType) else value
    if not isinstance(element, StructType):
        return Schema.of([*types.items(), (VALUE, element)])
    shown = field_columns(list(types), element.fields.names)
    return Schema.of([*types.items(), *((shown[f], element.fields.types[f]) for f in shown)])


def field_columns(taken: Sequence[str], fields: Sequence[str]) -> dict[str, str]:
    """Name the fields' columns. An index stands for a field of its name, and `time` gives way."""
    indexes = {name.casefold() for name in taken} - {TIME}
    return {
        name: f"{name}_1" if name.casefold() == TIME else name
        for name in fields
        if name.casefold() not in indexes
    }


def _nodes(clause: Clause) -> Iterator[Node]:
    yield from (channel.rows for channel in (clause.source, *clause.looked_up) if channel)
    for each in clause.instances:
        yield from (node for node in (each.declared, each.heard) if node)


def _spelt(clause: Clause) -> str:
    assert clause.source is not None
    words = [f"when {'periodic' if clause.period else 'provided'} {clause.source.name}"]
    if phases := clause.phases:
        owners = f" of {' and '.join(phases.devices)}" if phases.devices else ""
        words += [f"grouped by {' and '.join(phases.labels)}{owners}", *["map"] * phases.maps]
    words += ["accumulated"] * bool(clause.every)
    words += ["reduce"] * bool(phases and phases.reduces)
    words += [f"get {pull if isinstance(pull, str) else pull.name}" for pull in clause.pulls]
    return ", ".join(words)

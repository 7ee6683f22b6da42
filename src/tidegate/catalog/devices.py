"""Devices: what senses and what can be commanded. `device` and `component` both declare one."""

from __future__ import annotations

from dataclasses import field

from tidegate.catalog.design_types import DesignType, Member
from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.plan.nodes import Node
from tidegate.plan.types import STRING, TIMESTAMP

ID = "id"
TIME = "ts"
COMPONENT = "component"
"""The column that says which of the components that have a stream sent a row."""
LAST_CLEARING = "cleared"
"""The method by which a flow's output sends the `on clear` of an alarm that an edit removed.

While the alarm was there, that method had the alarm's name and a space before this.
"""


@frozen
class Source:
    """A value that a device reports. In its rows, NULL says that a message did not have it."""

    name: str
    type: DesignType
    indexes: tuple[Member, ...] = ()
    span: Span | None = field(default=None, compare=False, repr=False)


@frozen
class Method:
    """One command of the action named `action`. An action with only fields is its one method."""

    name: str
    action: str
    parameters: tuple[Member, ...] = ()
    span: Span | None = field(default=None, compare=False, repr=False)
    takes_row: bool = field(default=False, repr=False)
    """Whether its parameters are the columns of the one rule that calls it, as in a flow."""


@frozen
class Endpoint:
    path: str
    streams: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()


@frozen
class Device:
    """Its attributes, sources and methods include those that it inherits."""

    name: str
    parent: str | None = None
    attributes: tuple[Member, ...] = ()
    sources: tuple[Source, ...] = ()
    methods: tuple[Method, ...] = ()
    endpoints: tuple[Endpoint, ...] = ()
    rows: Node | None = None
    """`ts`, `id`, attributes, sources and indexes, with the rows of the devices that extend it."""
    withdrawing_rows: Node | None = None
    """Where an input can withdraw values: `rows`, with a `withdrawal_of` each such source."""
    declared: Node | None = None
    """The `id` and attributes of the instances that `[devices]` lists, as a table."""
    span: Span | None = field(default=None, compare=False, repr=False)

    @property
    def columns(self) -> tuple[Member, ...]:
        values = (Member(each.name, each.type, each.span) for each in self.sources)
        indexes = dict.fromkeys(index for each in self.sources for index in each.indexes)
        return (Member(TIME, TIMESTAMP), Member(ID, STRING), *self.attributes, *values, *indexes)

    @property
    def streams(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.endpoints for name in each.streams))


def instances_input(device: str) -> str:
    """Return the name of the table that lists a device's instances."""
    return f"{device}.instances"


def withdrawal_of(source: str) -> str:
    """Return the name of the column that says that a source's last value no longer holds."""
    return f"{source} is withdrawn"

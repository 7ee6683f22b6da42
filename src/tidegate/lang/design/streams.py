"""Streams with declared fields, and the components whose rows they carry."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass

from tidegate.catalog.design_types import Enumeration, Member
from tidegate.catalog.devices import COMPONENT, ID, TIME, Device
from tidegate.diagnostics import Diagnostic, Mistakes, Span, mistake
from tidegate.functions.calls import call
from tidegate.functions.casts import cast
from tidegate.functions.literals import text
from tidegate.lang.design.inputs import DesignInputs, merged, replacing
from tidegate.lang.design.names import named
from tidegate.lang.design.syntax import StreamDefinition
from tidegate.lang.design.vocabulary import Vocabulary
from tidegate.plan.nodes import Filter, Node
from tidegate.plan.types import STRING, TIMESTAMP


@dataclass
class Stream:
    name: str
    fields: tuple[Member, ...]
    span: Span
    senders: tuple[str, ...]
    """The components that have it."""
    received: Node | None = None
    """The rows of its inputs. One that only processing streams create has none."""

    @property
    def time(self) -> str | None:
        """Its time column, unless it has several and leaves the choice to its binding."""
        stamps = [each for each in self.fields if each.type == TIMESTAMP]
        if len(stamps) > 1:
            return found.name if (found := named(TIME, stamps)) else None
        return stamps[0].name if stamps else TIME

    @property
    def columns(self) -> tuple[Member, ...]:
        """Its fields, with a time and a sender unless they are among them."""
        added = [Member(TIME, TIMESTAMP)] if self.time == TIME else []
        if self.senders:
            added += Member(ID, STRING), Member(COMPONENT, Enumeration(COMPONENT, self.senders))
        return (*(each for each in added if not named(each.name, self.fields)), *self.fields)


class Streams:
    def __init__(
        self,
        definitions: Mapping[str, StreamDefinition],
        created: Container[str],
        devices: Mapping[str, Device],
        vocabulary: Vocabulary,
        inputs: DesignInputs,
        mistakes: Mistakes,
    ) -> None:
        """`created` has the keys of those that processing streams write to."""
        self.all: dict[str, Stream] = {}
        self._devices, self._inputs = devices, inputs
        for key, definition in definitions.items():
            name = definition.name
            senders = tuple(d.name for d in devices.values() if name.text in d.streams)
            fields = vocabulary.members(definition.fields)
            self.all[key] = stream = Stream(name.text, fields, name.span, senders)
            with mistakes.gathered(name.span):
                _require_room_for_time(stream)
                if senders or key not in created or inputs.is_bound(name.text):
                    stream.received = self._received(stream)
        for device in devices.values():
            if len(device.streams) > 1 and not device.sources and inputs.is_bound(device.name):
                message = f"`{device.name}` has several streams, so an input must say which it is"
                hint = f"name it as in --input {device.name}.{device.streams[0]}=FILE"
                mistakes.add(Diagnostic("ambiguous-input", message, device.span, hint))

    def sent_by(self, component: Device) -> list[Node]:
        """Return its rows of each of its streams."""
        streams = (self.all[name.casefold()] for name in component.streams)
        return [
            rows_of([component.name], stream.received, stream.senders, component.span)
            for stream in streams
            if stream.received and stream.received.time
        ]

    def _received(self, stream: Stream) -> Node:
        """Each component's rows may come from an input of their own, or all from the stream's."""
        inputs = {
            name: sender
            for sender in stream.senders
            for name in _input_names(self._devices[sender], stream)
            if self._inputs.is_bound(name)
        }
        if self._inputs.is_bound(stream.name) or not inputs:
            inputs[stream.name] = self._sole_sender(stream)
        parts = []
        for name, sender in inputs.items():
            rows = self._inputs.declare(
                name,
                stream.columns,
                stream.span,
                time_column=stream.time,
                component_stream=None if name == stream.name else (sender, stream.name),
                sparse=tuple(each.name for each in stream.columns if each not in stream.fields),
                readings=tuple(each.name for each in stream.fields if each.name != stream.time),
            )
            if sender and (column := rows.schema.find(COMPONENT)) and column.type == STRING:
                sent = call("coalesce", rows.column(column.name), text(sender))
                rows = replacing(rows, {column.name: sent}, stream.span)
            parts.append(rows)
        return merged(parts, parts[0].schema, stream.span)

    def _sole_sender(self, stream: Stream) -> str:
        """Return the one component that declares it, if there is one: others only inherit it."""
        own = [name for name in stream.senders if self._devices[name].parent not in stream.senders]
        return own[0] if len(own) == 1 else ""


def rows_of(wanted: Sequence[str], rows: Node, senders: Sequence[str], span: Span | None) -> Node:
    """Return the rows that these components sent, of those that any of `senders` did."""
    if set(senders) <= set(wanted):
        return rows
    column = rows.schema.find(COMPONENT)
    assert column is not None
    sender = call("lower", cast(rows.column(column.name), STRING))
    return Filter(rows, call("in", sender, *(text(name.lower()) for name in wanted)), span=span)


def _input_names(component: Device, stream: Stream) -> list[str]:
    alone = component.streams == (stream.name,) and not component.sources
    return [f"{component.name}.{stream.name}", *([component.name] if alone else [])]


def _require_room_for_time(stream: Stream) -> None:
    taken = named(TIME, stream.fields)
    if taken and not any(each.type == TIMESTAMP for each in stream.fields):
        message = f"`{taken.name}` is the time of `{stream.name}`, so it must be a Timestamp"
        hint = f"write {taken.name} : Timestamp, which also reads epoch seconds and milliseconds"
        raise mistake("type-mismatch", message, taken.span, hint)

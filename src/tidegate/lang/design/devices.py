"""`device` and `component`: what each has, with what it inherits."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from tidegate.catalog.design_types import Member
from tidegate.catalog.devices import ID, TIME, Device, Endpoint, Method, Source
from tidegate.diagnostics import Diagnostic, Mistakes, mistake
from tidegate.lang.common.choices import choices
from tidegate.lang.common.gathering import already_reported
from tidegate.lang.common.ordering import in_order
from tidegate.lang.common.syntax import Word
from tidegate.lang.design.names import named, undeclared_stream
from tidegate.lang.design.syntax import DeviceDefinition, EndpointDefinition, StreamDefinition
from tidegate.lang.design.vocabulary import Vocabulary
from tidegate.plan.types import BIGINT, NULL, STRING, TIMESTAMP

MAX_ANCESTORS = 64
"""Each device has the columns of all above it, and the rows of all below."""

_BUILT_IN = {ID: (STRING, BIGINT, NULL), TIME: (TIMESTAMP, NULL)}
"""What every device has, and the types with which a design may repeat it as an attribute."""


class Devices:
    """`all` has each device after its parent. Their rows are not there yet."""

    def __init__(
        self,
        definitions: Mapping[str, DeviceDefinition],
        streams: Mapping[str, StreamDefinition],
        vocabulary: Vocabulary,
        unreadable: Collection[str],
        mistakes: Mistakes,
    ) -> None:
        self.all: dict[str, Device] = {}
        self.incomplete: set[str] = set()
        """Those that lack something because of a mistake."""
        self._definitions, self._streams = definitions, streams
        self._vocabulary, self._unreadable, self._mistakes = vocabulary, unreadable, mistakes
        self._children: dict[str | None, list[str]] = {}
        for definition in in_order(definitions, lambda d: filter(None, [d.parent]), mistakes):
            self.all[definition.name.text] = device = self._resolved(definition)
            self._children.setdefault(device.parent, []).append(device.name)

    def find(self, name: Word) -> Device:
        definition = self._definitions.get(name.key)
        if definition and definition.name.text in self.all:
            return self.all[definition.name.text]
        if definition or name.key in self._unreadable:
            raise already_reported()
        known = [each.name.text for each in self._definitions.values()]
        declare = f"declare it, as in device {name.text} {{ ... }}"
        hint = choices(name.text, known, "the devices are", declare)
        raise mistake("unknown-device", f"there is no device `{name.text}`", name.span, hint)

    def family(self, device: Device) -> list[Device]:
        """Return it, and all that extend it."""
        names = [device.name]
        for name in names:
            names += self._children.get(name, ())
        return [self.all[name] for name in names]

    def _resolved(self, definition: DeviceDefinition) -> Device:
        name = definition.name.text
        inherited = Device(name)
        if definition.parent:
            self.incomplete.add(name)
            with self._mistakes.gathered():
                parent = self.find(definition.parent)
                self._require_few_ancestors(parent, definition.parent)
                inherited = replace(parent, parent=parent.name)
                if parent.name not in self.incomplete:
                    self.incomplete.remove(name)
        methods = list(inherited.methods)
        endpoints = [self._endpoint(name, each, methods) for each in definition.endpoints]
        attributes, sources = self._readable(definition, inherited)
        return Device(
            name,
            inherited.parent,
            attributes,
            sources,
            tuple(methods),
            (*inherited.endpoints, *(each for each in endpoints if each.path or each.streams)),
            span=definition.name.span,
        )

    def _require_few_ancestors(self, parent: Device, written: Word) -> None:
        for _ in range(MAX_ANCESTORS):
            if parent.parent is None:
                return
            parent = self.all[parent.parent]
        message = f"this extends too long a line of devices; the limit is {MAX_ANCESTORS}"
        raise mistake("limit", message, written.span, "tell devices apart by an attribute")

    def _readable(
        self, definition: DeviceDefinition, inherited: Device
    ) -> tuple[tuple[Member, ...], tuple[Source, ...]]:
        """Return attributes and sources, whose names must differ, as those of columns."""
        attributes, sources = list(inherited.attributes), list(inherited.sources)
        columns = {each.name.casefold(): each for each in inherited.columns}

        def is_new(member: Member) -> bool:
            first = columns.setdefault(member.name.casefold(), member)
            if first is not member:
                self._mistakes.add(_taken(member, first, definition.name.text))
            return first is member

        for attribute in self._vocabulary.members(definition.attributes):
            if attribute.type not in _BUILT_IN.get(attribute.name.casefold(), ()) and is_new(
                attribute
            ):
                attributes.append(attribute)
        for source in definition.sources:
            value = Member(source.name.text, self._vocabulary.type(source.type), source.name.span)
            shared = [index for each in sources for index in each.indexes]
            indexes = (
                first if (first := named(x.name, shared)) and first.type == x.type else x
                for x in self._vocabulary.members(source.indexes)
            )
            if is_new(value):
                kept = tuple(index for index in indexes if is_new(index))
                sources.append(Source(value.name, value.type, kept, source.span))
        return tuple(attributes), tuple(sources)

    def _endpoint(
        self, device: str, endpoint: EndpointDefinition, methods: list[Method]
    ) -> Endpoint:
        actions = []
        for action in endpoint.actions:
            with self._mistakes.gathered():
                offered = self._vocabulary.action(action)
                methods += self._unseen(offered, methods, action)
                actions.append(offered[0].action)
        streams = list(self._stream_names(endpoint.streams))
        if len(actions) + len(streams) < len(endpoint.actions) + len(endpoint.streams):
            self.incomplete.add(device)
        return Endpoint(endpoint.path.text if endpoint.path else "", tuple(streams), tuple(actions))

    def _unseen(
        self, offered: Sequence[Method], methods: Sequence[Method], action: Word
    ) -> list[Method]:
        for method in offered:
            if (other := named(method.name, methods)) and other != method:
                message = f"`{other.action}` and `{method.action}` both have a `{method.name}`"
                hint = "a device's commands go by their names alone, so rename one of the two"
                raise mistake("duplicate-name", message, action.span, hint)
        return [method for method in offered if method not in methods]

    def _stream_names(self, names: Sequence[Word]) -> Iterator[str]:
        for name in names:
            if name.key in self._streams:
                yield self._streams[name.key].name.text
            elif name.key not in self._unreadable:
                known = [each.name.text for each in self._streams.values()]
                with self._mistakes.gathered():
                    raise undeclared_stream(name, known)


def _taken(member: Member, first: Member, device: str) -> Diagnostic:
    hint = f"rename or remove this one, or the one at {first.span}"
    if first.span is None:
        hint = f"every device has an `{ID}` and a time `{TIME}`; choose another name"
    return Diagnostic("duplicate-name", f"`{device}` already has `{first.name}`", member.span, hint)

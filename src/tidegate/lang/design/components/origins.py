"""What a context or a controller may subscribe to, and what it may pull."""

from collections.abc import Mapping

from tidegate.catalog.components import Component, Origin
from tidegate.catalog.design_types import Member, Structure
from tidegate.catalog.devices import Device
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.lang.common.choices import choices
from tidegate.lang.common.syntax import Word
from tidegate.lang.design.context import DesignContext
from tidegate.lang.design.names import named
from tidegate.lang.design.syntax import ComponentDefinition, OriginName, StreamUse
from tidegate.plan.behaviour import VALUE


class Origins:
    """`outlines` are the components without their contracts. Both are by name in lower case."""

    def __init__(
        self,
        definitions: Mapping[str, ComponentDefinition],
        outlines: Mapping[str, Component],
        context: DesignContext,
    ) -> None:
        self._definitions, self._outlines, self._context = definitions, outlines, context

    def subscribed(self, written: OriginName) -> Origin:
        origin = self._origin(written)
        definition = self._definitions.get(written.name.key)
        if definition and not (definition.publishes or origin.name in self._context.in_sql):
            hint = "end one of its contracts with `always publish` or `maybe publish`"
            if definition.answers:
                hint = f"pull it with `get {origin.name}`, or {hint}"
            message = f"`{origin.name}` never publishes, so it cannot activate anything"
            raise mistake("not-published", message, written.span, hint)
        return origin

    def pulled(self, written: OriginName) -> Origin:
        origin = self._origin(written)
        if origin.source:
            return origin
        if (definition := self._definitions.get(written.name.key)) is None:
            message = f"`{origin.name}` is a stream, which has no present value to `get`"
            hint = "read it with `when provided`, or keep it in a context that has `when required`"
            raise mistake("not-pullable", message, written.span, hint)
        if not definition.answers:
            message = f"`{origin.name}` does not answer a `get`"
            hint = f"add `when required;` to `{origin.name}`"
            if definition.publishes:
                hint += ", or read it with `when provided`: it publishes events, not by period"
            raise mistake("not-pullable", message, written.span, hint)
        return origin

    def _origin(self, written: OriginName) -> Origin:
        name, context = written.name, self._context
        outline = self._outlines.get(name.key)
        device = named(name.text, context.devices.values())
        if written.source:
            if not device and name.key in context.sql.streams and context.sql.stream(name).node:
                message = f"`{name.text}` is not a device, so it has no sources"
                hint = f"leave out `{written.source.text} from`"
                raise mistake("unknown-device", message, written.span, hint)
            return self._source(context.device(name), written.source, written)
        if outline and outline.type:
            return Origin(outline.name, None, outline.type, outline.indexes, written.span)
        if device:
            readable = [f"{each.name} from {device.name}" for each in device.sources]
            spelt = " or ".join(f"`{each}`" for each in [*readable, *device.streams])
            hint = f"write {spelt}" if spelt else "give it one, as in `source level as Float;`"
            message = f"`{device.name}` is a device, so say which of its sources to read"
            raise mistake("unknown-source", message, written.span, hint)
        self._require_known(name)
        rows = context.read(StreamUse(written.span, None, name, None))
        declared = {member.name: member for member in context.provenance(rows.name).members}
        members = (declared.get(f.name) or Member(f.name, f.type) for f in rows.node.schema)
        return Origin(rows.name, None, Structure(rows.name, tuple(members)), span=written.span)

    def _require_known(self, name: Word) -> None:
        sql = self._context.sql
        if sql.has(name):
            return
        owners = [d for d in self._context.devices.values() if named(name.text, d.sources)]
        hint = did_you_mean(name.text, (spelling for spelling, _ in sql.streams.values()))
        if owners:
            hint = f"write `{name.text} from {owners[0].name}`"
        hint = hint or f"declare it, as in context {name.text} as Float {{ ... }}"
        message = f"there is no context or stream `{name.text}`"
        raise mistake("unknown-context", message, name.span, hint)

    def _source(self, device: Device, name: Word, written: OriginName) -> Origin:
        if source := named(name.text, device.sources):
            if taken := named(VALUE, (*device.attributes, *source.indexes)):
                message = f"`{taken.name}` is what a context calls the reading itself"
                raise mistake("duplicate-name", message, taken.span, "choose another name")
            return Origin(device.name, source.name, source.type, source.indexes, written.span)
        known = [each.name for each in device.sources]
        hint = choices(name.text, known, "it has", f"add `source {name.text} as Float;` to it")
        if named(name.text, device.attributes):
            hint = f"that is an attribute, for `grouped by`; {hint}"
        elif name.key in (stream.casefold() for stream in device.streams):
            hint = f"that is a stream; leave out `from {device.name}`"
        message = f"`{device.name}` has no source `{name.text}`"
        raise self._context.lacking(device, mistake("unknown-source", message, name.span, hint))

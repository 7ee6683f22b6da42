"""The syntax tree of a design. A length of time is an `Interval`, or the name of a `param`."""

from __future__ import annotations

from typing import Literal

from tidegate.catalog.components import Delivery, Publishing
from tidegate.frozen import record
from tidegate.lang.common.syntax import Syntax, TypeName, Word


@record
class Include(Syntax):
    path: Word


@record
class Definition(Syntax):
    name: Word


@record
class ParamDefinition(Definition):
    value: Syntax


@record
class Variable(Syntax):
    """A field, an attribute, an index or a parameter."""

    name: Word
    type: TypeName


@record
class StructureDefinition(Definition):
    fields: tuple[Variable, ...]


@record
class EnumerationDefinition(Definition):
    values: tuple[Word, ...]


@record
class MethodDefinition(Syntax):
    name: Word
    parameters: tuple[Variable, ...]


@record
class ActionDefinition(Definition):
    methods: tuple[MethodDefinition, ...]


@record
class SourceDefinition(Syntax):
    name: Word
    type: TypeName
    indexes: tuple[Variable, ...]


@record
class EndpointDefinition(Syntax):
    path: Word | None
    streams: tuple[Word, ...]
    actions: tuple[Word, ...]
    inline: tuple[ActionDefinition, ...]
    """Those of its actions that are defined in place."""


@record
class DeviceDefinition(Definition):
    """A `device` or a `component`. A stream or an action in its body is in an unnamed endpoint."""

    parent: Word | None
    attributes: tuple[Variable, ...]
    sources: tuple[SourceDefinition, ...]
    endpoints: tuple[EndpointDefinition, ...]


@record
class StreamDefinition(Definition):
    fields: tuple[Variable, ...]


@record
class StreamUse(Syntax):
    """`from Stream as s`, or `from Component stream Stream as s`."""

    component: Word | None
    stream: Word
    alias: Word | None


@record
class ProcessingStream(Definition):
    source: StreamUse
    condition: Syntax | None
    target: Word
    values: tuple[Syntax, ...]
    window: Syntax | None
    every: Syntax | None


@record
class OriginName(Syntax):
    """`source from Device`, or a context or a stream."""

    name: Word
    source: Word | None


@record
class CommandName(Syntax):
    action: Word
    device: Word


@record
class ContractDefinition(Syntax):
    """One `when`. `sampled` is a `get` before `grouped`, and `pulled` any other."""

    delivery: Delivery
    origin: OriginName | None = None
    period: Syntax | None = None
    max_age: Syntax | None = None
    keys: tuple[Syntax, ...] = ()
    every: Syntax | None = None
    map_key: TypeName | None = None
    map_value: TypeName | None = None
    reduced: TypeName | None = None
    sampled: tuple[OriginName, ...] = ()
    pulled: tuple[OriginName, ...] = ()
    publishing: Publishing | None = None
    commands: tuple[CommandName, ...] = ()


@record
class ComponentDefinition(Definition):
    """A context, or with no `type` a controller."""

    type: TypeName | None
    indexes: tuple[Variable, ...]
    contracts: tuple[ContractDefinition, ...]

    @property
    def publishes(self) -> bool:
        return any(each.origin and each.publishing != "no" for each in self.contracts)

    @property
    def answers(self) -> bool:
        """Whether it has a present value: one made on request, or the last of its periods."""
        return any(
            each.delivery == "required" or ((each.period or each.every) and each.publishing != "no")
            for each in self.contracts
        )


@record
class Condition(Syntax):
    """`test`, or `test for lasting`."""

    test: Syntax
    lasting: Syntax | None


@record
class Silence(Syntax):
    lasting: Syntax


@record
class Execute(Syntax):
    """`Device[attribute = value, ...].method(arguments)`. An argument may be `Named`.

    With no device, it is for whichever component sent the row.
    """

    device: Word | None
    selector: tuple[tuple[Word, Syntax], ...]
    method: Word
    arguments: tuple[Syntax, ...]


@record
class Companion(Syntax):
    """The stream of a `with latest` or an `acknowledged by`, and how its rows are matched."""

    source: StreamUse
    on: Syntax | None = None
    max_age: Syntax | None = None


@record
class Escalation(Syntax):
    after: Syntax
    actions: tuple[Execute, ...]


@record
class RuleDefinition(Definition):
    """Only with `at` can it lack a source and a `when`. `at` and `during` may name a `param`."""

    kind: Literal["policy", "alarm"]
    source: StreamUse | None
    when: Condition | Silence | None
    per: tuple[Syntax, ...] = ()
    until: Condition | None = None
    cooldown: Syntax | None = None
    actions: tuple[Execute, ...] = ()
    on_clear: tuple[Execute, ...] = ()
    latest: tuple[Companion, ...] = ()
    during: Word | None = None
    at: Word | None = None
    min_on: Syntax | None = None
    min_off: Syntax | None = None
    repeat: Syntax | None = None
    escalations: tuple[Escalation, ...] = ()
    acknowledged_by: Companion | None = None

    @property
    def uses(self) -> tuple[StreamUse, ...]:
        others = (each.source for each in (*self.latest, self.acknowledged_by) if each)
        return (self.source, *others) if self.source else tuple(others)

"""The readings of a device that must be asked for them."""

from collections.abc import Collection, Iterable, Iterator, MutableMapping, Sequence
from dataclasses import replace

from tidegate.catalog.built_in import ACKNOWLEDGEMENTS, BUILT_IN_STREAMS, CLOCK_DELAY
from tidegate.catalog.components import Contract
from tidegate.catalog.design_types import schema_of
from tidegate.catalog.devices import ID, TIME, Device
from tidegate.diagnostics import Span, mistake
from tidegate.functions.calls import call
from tidegate.lang.design.context import DesignContext
from tidegate.lang.design.inputs import merged
from tidegate.lang.design.names import named
from tidegate.lang.design.syntax import ComponentDefinition
from tidegate.lang.sql.services.interfaces import source_of
from tidegate.plan import builder
from tidegate.plan.behaviour import VALUE
from tidegate.plan.builder.relations import union
from tidegate.plan.builder.services import invoke
from tidegate.plan.contracts import Channel, Clause
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.services import BEAT, Beats, Check, MethodCall

_CLOCK = BUILT_IN_STREAMS[ACKNOWLEDGEMENTS]
"""Its time is `CLOCK_DELAY` behind the wall clock, whether or not it has rows."""


def poll_periodically(
    devices: MutableMapping[str, Device],
    components: Iterable[ComponentDefinition],
    context: DesignContext,
) -> bool:
    """Give each polled device the rows that `when periodic` asks for. Return whether any has."""
    definitions, polls = list(components), False
    for name in sorted(context.polled):
        device = devices[name]
        lineage = [each for each in devices.values() if device in context.family(each)]
        with context.mistakes.gathered(device.span):
            parts = [
                readings(device, source, _beats(_CLOCK, period, CLOCK_DELAY), span)
                for source, period, span in _sampled(device, lineage, definitions, context)
            ]
            for each in lineage if parts else ():
                others = [each.rows] if each.rows and len(context.family(each)) > 1 else []
                rows = merged([*others, *dict.fromkeys(parts)], schema_of(each.columns), each.span)
                devices[each.name], polls = replace(each, rows=rows, withdrawing_rows=None), True
    return polls


def with_polls(
    clause: Clause, contract: Contract, pulling: Sequence[Clause], context: DesignContext
) -> Clause:
    """A clause that runs when it is required polls whenever one of those `pulling` runs."""
    pulls = list(clause.pulls)
    for place, (pull, origin) in enumerate(zip(pulls, contract.pulled, strict=False)):
        if isinstance(pull, Channel) and origin.source and origin.name in context.polled:
            causes = [clause] if clause.source else pulling
            moments = union(list(dict.fromkeys(map(_activations, causes))))
            rows = readings(context.devices[origin.name], origin.source, moments, origin.span)
            if origin.source != VALUE:
                rows = builder.extend(rows, [(VALUE, rows.column(origin.source))])
            pulls[place] = replace(pull, rows=merged([rows], pull.rows.schema, origin.span))
    return replace(clause, pulls=tuple(pulls))


def readings(device: Device, source: str, moments: Node, span: Span | None) -> Node:
    """Ask each declared instance for a source, at each `ts` of the `moments`."""
    method = source_of(device, source)
    if device.declared is None:
        hint = f'list them: [devices.{device.name}] with instances = ["a", "b"]'
        message = f"`{device.name}` is polled, but has no declared instances"
        raise mistake("no-instances", message, span, hint)
    if method.parameters:
        message = f"`{source}` is indexed, so it cannot be polled"
        raise mistake("not-supported", message, span, "call it from a query, with its indexes")
    instances = builder.limit_each(device.declared, [ID], [], 1, span=span)
    rows = builder.join(moments, instances, "inner", [], span=span)
    check = Check((MethodCall(method, device.name, ID, (), (source,)),))
    return invoke(rows, [check], builder.Names(rows.schema.names), span=span)


def polled_devices(
    devices: Collection[str], services: Iterable[str], inputs: Iterable[str]
) -> set[str]:
    """An input takes the place of a service, so that a profile can replay a polled device."""
    bound = {name.casefold() for name in services} - {name.casefold() for name in inputs}
    return {name for name in devices if name.casefold() in bound}


def _sampled(
    device: Device,
    lineage: Sequence[Device],
    components: Iterable[ComponentDefinition],
    context: DesignContext,
) -> Iterator[tuple[str, int, Span]]:
    for contract in (each for component in components for each in component.contracts):
        for origin in filter(None, (contract.origin, *contract.sampled)):
            source = origin.source and named(origin.source.text, device.sources)
            is_ours = named(origin.name.text, lineage)
            if (
                is_ours
                and source
                and contract.period
                and (period := context.length(contract.period))
            ):
                yield source.name, period, origin.span


def _activations(clause: Clause) -> Node:
    assert clause.source is not None
    rows = clause.source.rows
    if periods := clause.period or clause.every:
        return _beats(rows, periods.size, None)
    rows = builder.where(rows, [call("is_not_null", rows.column(VALUE))])
    return builder.project(rows, [(TIME, rows.column(clause.source.time))])


def _beats(clock: Node, period: int, lag: int | None) -> Node:
    beats = Beats(clock, period, lag)
    return builder.project(beats, [(TIME, beats.column(BEAT))])

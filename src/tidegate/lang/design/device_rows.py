"""The rows of devices, and the tables of their declared instances."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from tidegate.catalog.design_types import Member, schema_of
from tidegate.catalog.devices import ID, TIME, Device, instances_input, withdrawal_of
from tidegate.catalog.inputs import WITHDRAWN
from tidegate.diagnostics import Mistakes
from tidegate.functions.calls import call
from tidegate.functions.casts import cast
from tidegate.lang.design.devices import Devices
from tidegate.lang.design.inputs import DesignInputs, merged, replacing
from tidegate.lang.design.streams import Streams
from tidegate.plan import builder
from tidegate.plan.expressions import And, Expression, Literal, Or
from tidegate.plan.nodes import Filter, Node
from tidegate.plan.types import BOOLEAN, STRING, Schema


def add_rows(
    devices: Devices,
    streams: Streams,
    keys: Mapping[str, Collection[str]],
    inputs: DesignInputs,
    mistakes: Mistakes,
) -> None:
    """Give each device its `rows` and `declared`, with those of the devices that extend it.

    `keys` has the names that `grouped by` reads, for each device, all in lower case.
    """
    own: dict[str, list[Node]] = {}
    tables: dict[str, Node] = {}
    for name, device in devices.all.items():
        with mistakes.gathered(device.span):
            parts = [_sightings(device, rows) for rows in streams.sent_by(device)]
            if inputs.is_bound(instances_input(name)):
                tables[name] = _instances(device, inputs)
            if device.sources or not (parts or inputs.is_declared(name)):
                needed = () if name in tables else keys.get(name.casefold(), ())
                parts.append(_traffic(device, needed, inputs))
            schema = schema_of(device.columns)
            own[name] = [
                _completed(
                    merged([part], schema + _withdrawals(device, [part]), device.span),
                    device,
                    tables.get(name),
                )
                for part in parts
            ]
    for name, device in list(devices.all.items()):
        family = [each.name for each in devices.family(device)]
        parts = [part for each in family for part in own.get(each, ())]
        listed = [tables[each] for each in family if each in tables]
        schema, more = schema_of(device.columns), _withdrawals(device, parts)
        devices.all[name] = replace(
            device,
            rows=merged(parts, schema, device.span) if parts else None,
            withdrawing_rows=merged(parts, schema + more, device.span) if more else None,
            declared=merged(listed, schema_of(_instance(device)), device.span) if listed else None,
        )


def _traffic(device: Device, needed: Collection[str], inputs: DesignInputs) -> Node:
    rows = inputs.declare(
        device.name,
        device.columns,
        device.span,
        time_column=TIME,
        sparse=tuple(each.name for each in device.columns if each.name.casefold() not in needed),
        readings=tuple(each.name for each in device.sources or _instance(device)),
        only_acts=not device.sources,
    )
    flags = [
        (withdrawal_of(source.name), _is_withdrawn(rows, source.name, names))
        for source in device.sources
        if (names := inputs.declared[-1].shape.withdrawn_as.get(source.name)) and not source.indexes
    ]
    return builder.extend(rows, flags) if flags else rows


def _is_withdrawn(rows: Node, source: str, names: Sequence[str]) -> Expression:
    comma = Literal(",", STRING)
    listed = call("concat", comma, call("coalesce", rows.column(WITHDRAWN), comma), comma)
    finds = tuple(call("contains", listed, Literal(f",{name},", STRING)) for name in names)
    return And((call("is_null", rows.column(source)), Or(finds) if finds[1:] else finds[0]))


def _withdrawals(device: Device, parts: Sequence[Node]) -> Schema:
    names = (withdrawal_of(source.name) for source in device.sources)
    return Schema.of((name, BOOLEAN) for name in names if any(name in p.schema for p in parts))


def _instances(device: Device, inputs: DesignInputs) -> Node:
    return inputs.declare(
        instances_input(device.name),
        _instance(device),
        device.span,
        kind="table",
        not_null=(ID,),
        sparse=tuple(each.name for each in device.attributes),
    )


def _instance(device: Device) -> tuple[Member, ...]:
    return (Member(ID, STRING), *device.attributes)


def _sightings(component: Device, rows: Node) -> Node:
    """Return what the rows of one of a component's streams say of its instances."""
    assert rows.time is not None
    columns: list[tuple[str, Expression]] = [(TIME, rows.column(rows.time))]
    for wanted in schema_of(_instance(component)):
        found = rows.schema.find(wanted.name)
        if found and (found.type == wanted.type or wanted.name == ID):
            columns.append((wanted.name, cast(rows.column(found.name), wanted.type)))
    node = builder.project(rows, columns, span=component.span)
    return Filter(node, call("is_not_null", node.column(ID)), span=component.span)


def _completed(rows: Node, device: Device, instances: Node | None) -> Node:
    """Take the attributes that a row lacks from the declaration of its instance."""
    if instances is None or not device.attributes:
        return rows
    span, names = device.span, builder.Names(rows.schema.names)
    declared = {name: names.fresh(name) for name in instances.schema.names}
    # An instance that is listed twice must not double its readings.
    table = builder.limit_each(instances, [ID], [], 1, span=span)
    table = builder.project(table, [(new, table.column(old)) for old, new in declared.items()])
    same = call("=", rows.column(ID), table.column(declared[ID]))
    joined = builder.join(rows, table, "left", [same], span=span)
    attributes = {
        each.name: _own_or(joined.column(each.name), joined.column(declared[each.name]))
        for each in device.attributes
    }
    return builder.select(replacing(joined, attributes, span), rows.schema.names, span=span)


def _own_or(own: Expression, declared: Expression) -> Expression:
    """Empty text says nothing: it is how a CSV file that quotes every field spells a gap."""
    if own.type != STRING:
        return call("coalesce", own, declared)
    return call("coalesce", call("nullif", own, Literal("", STRING)), declared, own)

"""A design as four layers: what senses, what computes, what controls, and what acts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from graphlib import TopologicalSorter

from tidegate.catalog import Catalog
from tidegate.catalog.components import Command, Component, Contract, Origin
from tidegate.catalog.design import Flow
from tidegate.catalog.design_types import spelt
from tidegate.catalog.devices import Device
from tidegate.functions.times.units import FIXED_LENGTHS
from tidegate.optimizer.explain.cards import Card, Edge, Look
from tidegate.optimizer.explain.sql import sql

_LAYERS: dict[str, Look] = {
    "Sense": "input",
    "Compute": "step",
    "Control": "control",
    "Act": "output",
}
_UNITS = {"hour": "hr", "minute": "min", "second": "s", "millisecond": "ms", "microsecond": "us"}


def design_cards(catalog: Catalog) -> list[Card]:
    design = catalog.design
    cards = {name: _flow(name, flow) for name, flow in design.flows.items()}
    cards |= {name: _component(each, catalog) for name, each in design.components.items()}
    for name, rule in catalog.rules.items():
        details = [rule.kind, *([f'at "{rule.schedule}"'] if rule.schedule else [])]
        edges = [Edge(each, pulled=each != rule.stream) for each in rule.streams]
        cards[name] = _card("Control", name, details, edges)
    read = [edge.source for card in cards.values() for edge in card.edges]
    sensors = [name for name, device in design.devices.items() if device.sources]
    streams = [name for device in design.devices.values() for name in device.streams]
    plain = [n for n in catalog.inputs if n in catalog.streams and n not in design.devices]
    for name in dict.fromkeys([*read, *sensors, *streams, *plain]):
        cards.setdefault(name, _input(name, catalog))
    cards |= {f"{card.key}!": card for card in _actuators(catalog)}
    order = TopologicalSorter({key: [e.source for e in c.edges] for key, c in cards.items()})
    ordered = sorted(order.static_order(), key=lambda key: list(_LAYERS).index(cards[key].layer))
    keys = {key: f"part{number}" for number, key in enumerate(ordered, start=1)}
    return [
        replace(
            cards[key],
            key=keys[key],
            edges=[replace(edge, source=keys[edge.source]) for edge in cards[key].edges],
        )
        for key in ordered
    ]


def design_text(cards: Sequence[Card]) -> str:
    titles = {card.key: card.lines[0] for card in cards}
    lines: list[str] = []
    for card in cards:
        if card.layer not in lines:
            lines += ["", card.layer]
        title, *details = card.lines
        lines.append(f"  {title}  ({'; '.join(details)})")
        for edge in card.edges:
            label = f": {', '.join(edge.label)}" if edge.label else ""
            lines.append(f"    {'⇠' if edge.pulled else '←'} {titles[edge.source]}{label}")
    return "\n".join(lines[1:])


def _card(layer: str, name: str, details: Sequence[str], edges: Sequence[Edge] = ()) -> Card:
    return Card(name, [name, *details], _LAYERS[layer], edges, layer)


def _input(name: str, catalog: Catalog) -> Card:
    devices = catalog.design.devices
    if device := devices.get(name):
        sources = (f"{source.name} as {spelt(source.type)}" for source in device.sources)
        return _card("Sense", name, [_kind(device), *sources])
    if senders := [each.name for each in devices.values() if name in each.streams]:
        return _card("Sense", name, [f"stream of {', '.join(senders)}"])
    found = catalog.inputs.get(name)
    return _card("Sense", name, [found.declaration.kind if found else "built-in stream"])


def _kind(device: Device) -> str:
    return f"device, extends {device.parent}" if device.parent else "device"


def _flow(name: str, flow: Flow) -> Card:
    label = [f"of {flow.component}"] if flow.component else []
    if flow.window:
        label.append(f"window {_length(flow.window)}")
    if flow.every and flow.every != flow.window:
        label.append(f"every {_length(flow.every)}")
    return _card("Compute", name, [flow.kind], [Edge(source, label) for source in flow.reads])


def _component(component: Component, catalog: Catalog) -> Card:
    name = component.name
    edges = [edge for contract in component.contracts for edge in _edges(contract)]
    notes = ["no code yet"] if name in catalog.unimplemented else []
    if component.type is None:
        return _card("Control", name, ["controller", *notes], edges)
    if name in catalog.design.in_sql:
        declared = {edge.source for edge in edges}
        edges += (Edge(each) for each in catalog.design.flows[name].reads if each not in declared)
        notes.append("in SQL")
    if any(contract.delivery == "required" for contract in component.contracts):
        notes.insert(0, "when required")
    return _card("Compute", name, [f"context as {spelt(component.type)}", *notes], edges)


def _edges(contract: Contract) -> Iterator[Edge]:
    if origin := contract.origin:
        period = f"<{_length(contract.period)}>" if contract.period else None
        label = [_words(contract.delivery, origin.source, period)]
        if contract.max_age:
            label.append(f"max age <{_length(contract.max_age)}>")
        if grouping := contract.grouping:
            key = " and ".join(grouping.names) or sql(grouping.key)
            owners = f" of {' and '.join(grouping.devices)}" if grouping.devices else ""
            label.append(f"grouped by {key}{owners}")
        if contract.every:
            label.append(f"every <{_length(contract.every)}>")
        phases = (("map", contract.map_value), ("reduce", contract.reduced))
        if used := [phase for phase, type_ in phases if type_]:
            label.append(" and ".join(used))
        yield Edge(origin.name, label)
    yield from (_pull(each, "with each reading") for each in contract.sampled)
    yield from (_pull(each) for each in contract.pulled)


def _pull(origin: Origin, *notes: str) -> Edge:
    return Edge(origin.name, [_words("get", origin.source), *notes], pulled=True)


def _actuators(catalog: Catalog) -> Iterator[Card]:
    commands: dict[str, Sequence[Command]] = {
        name: [command for contract in component.contracts for command in contract.commands]
        for name, component in catalog.design.components.items()
    }
    commands |= {name: rule.commands for name, rule in catalog.rules.items()}
    given: dict[str, dict[str, dict[str, None]]] = {}
    for name, each in commands.items():
        for command in each:
            given.setdefault(command.device, {}).setdefault(name, {})[command.action] = None
    parents = {device.parent for device in catalog.design.devices.values()}
    for name, device in catalog.design.devices.items():
        if name in given or (device.methods and name not in parents):
            methods = (
                f"{method.name}({', '.join(each.name for each in method.parameters)})"
                for method in device.methods
            )
            edges = [Edge(by, list(actions)) for by, actions in given.get(name, {}).items()]
            yield _card("Act", name, [_kind(device), *methods], edges)


def _words(*words: str | None) -> str:
    return " ".join(filter(None, words))


def _length(microseconds: int) -> str:
    unit = next(unit for unit in _UNITS if microseconds % FIXED_LENGTHS[unit] == 0)
    return f"{microseconds // FIXED_LENGTHS[unit]} {_UNITS[unit]}"

"""Which tables of settings apply to a method, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tidegate.catalog import Catalog
from tidegate.catalog.components import Command
from tidegate.catalog.devices import Device, Method
from tidegate.connectors.registry import output_model
from tidegate.diagnostics import Diagnostic, Mistakes, Span, did_you_mean
from tidegate.plan.names import spelling
from tidegate.project.actions.settings import MEANS, ActionSettings, means_of
from tidegate.project.settings.layers import Layer, Stack, Table
from tidegate.project.settings.toml_places import KeyPath

Level = dict[tuple[str, str | None], Layer]
"""By device, and by method or for all of them."""


def commanded(catalog: Catalog) -> Iterator[tuple[Device, Method, Command]]:
    """Yield each method that a rule or a controller may call."""
    contracts = (each for part in catalog.design.components.values() for each in part.contracts)
    commands = [command for rule in catalog.rules.values() for command in rule.commands]
    for command in (*commands, *(command for each in contracts for command in each.commands)):
        device = catalog.design.devices[command.device]
        yield from ((device, method, command) for method in _methods(device, command.action))


def layers_for(
    devices: Mapping[str, Device],
    tables: Sequence[Table],
    given: Mapping[str, object],
    mistakes: Mistakes,
    *,
    strict: bool,
) -> list[Level]:
    """Unless `strict`, the tables may speak of devices in files that were not loaded."""
    levels: list[Level] = []
    for table in (*tables, *_tables_of(given)):
        levels.append({})
        for name, layers in table.items():
            span = layers[0].place(()) if layers else None
            if (found := spelling(name, devices)) is None:
                if strict or span is None:
                    known = ", ".join(n for n, each in devices.items() if each.methods) or "none"
                    hint = did_you_mean(name, devices) or f"those with actions are: {known}"
                    message = f"there is no device `{name}` to command"
                    mistakes.add(Diagnostic("unknown-device", message, span, hint))
            elif len(layers) != 1:
                message, hint = f"`{name}` can have only one binding", f"write [actions.{name}]"
                mistakes.add(Diagnostic("bad-setting", message, span, hint))
            elif not devices[found].methods:
                mistakes.add(Diagnostic("unknown-action", f"`{found}` has no actions", span))
            else:
                levels[-1] |= _split(devices[found], layers[0], mistakes)
    return levels


def stack_for(
    device: Device, method: Method, devices: Mapping[str, Device], levels: Sequence[Level]
) -> tuple[Stack, bool]:
    """Return a method's layers, and whether any is its own. A device inherits its parent's."""
    lineage = [device]
    while lineage[0].parent:
        lineage.insert(0, devices[lineage[0].parent])
    keys = [(each.name, name) for each in lineage for name in (None, method.name)]
    stack: Stack = ()
    for layer in (level[key] for level in levels for key in keys if key in level):
        stack = (*(_beneath(layer, stack) if means_of(layer.values) else stack), layer)
    return stack, any((device.name, method.name) in level for level in levels)


def _methods(device: Device, name: str) -> list[Method]:
    """The name of an action stands for all of its methods."""
    named = [each for each in device.methods if each.name.casefold() == name.casefold()]
    return named or [each for each in device.methods if each.action.casefold() == name.casefold()]


def _tables_of(given: Mapping[str, object]) -> Iterator[Table]:
    for name in sorted(given, key=lambda each: "." in each):
        device, _, method = name.partition(".")
        values = {"python" if callable(given[name]) else "url": given[name]}
        yield {device: [Layer({method: values} if method else values)]}


def _split(device: Device, layer: Layer, mistakes: Mistakes) -> Level:
    level: Level = {}
    common = {}
    for key, value in layer.values.items():
        if not isinstance(value, dict) or key in ActionSettings.model_fields:
            common[key] = value
        elif methods := _methods(device, key):
            own = Layer(value, layer.base, partial(_place_under, layer, key))
            level |= {(device.name, method.name): own for method in methods}
        elif key.islower() and not value.keys() & ActionSettings.model_fields.keys():
            common[key] = value
        else:
            names = [method.name for method in device.methods]
            hint = did_you_mean(key, names) or f"it has {', '.join(names)}"
            message = f"`{device.name}` has no action `{key}`"
            mistakes.add(Diagnostic("unknown-action", message, layer.place((key,)), hint))
    if common or not layer.values:
        level[device.name, None] = replace(layer, values=common)
    for each in level.values():
        if len(means := [key for key in MEANS if key in each.values]) > 1:
            message = f"an action cannot have both `{means[0]}` and `{means[1]}`"
            mistakes.add(Diagnostic("bad-setting", message, each.place((means[1],)), "keep one"))
    return level


def _place_under(layer: Layer, key: str, path: KeyPath) -> Span | None:
    return layer.place((key, *path))


def _beneath(top: Layer, below: Stack) -> Iterator[Layer]:
    """Drop the means that `top` replaces, and the settings that only it had, such as a password."""
    replaced = {means_of(layer.values) for layer in below} - {None, means_of(top.values)}
    known = {*ActionSettings.model_fields}
    if replaced and "url" in top.values:
        known = known - {"timeout"} | output_model(top.values).model_fields.keys() - {"format"}
    for layer in below:
        kept = (key for key in layer.values if key not in MEANS and (key in known or not replaced))
        yield replace(layer, values={key: layer.values[key] for key in kept})

"""What a command does to the readings that follow it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np
import polars as pl

from tidegate.catalog.design_types import DesignType, Enumeration
from tidegate.columnar.arrays import Ints, Mask
from tidegate.connectors.sim.fleet import Fleet
from tidegate.connectors.sim.typical import words_of
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.frozen import frozen
from tidegate.plan import types

_Value = TypeVar("_Value")

_SWITCHES = {
    True: ("on", "start", "open", "enable", "activate", "run", "running", "lock", "locked"),
    False: ("off", "stop", "close", "disable", "deactivate", "stopped", "closed", "unlock"),
}
_SHIFT = re.compile(r"([+-])\s*([0-9]+(?:\.[0-9]+)?)?\s*\*?\s*(?:\{(\w+)\})?")
_ARGUMENT = re.compile(r"\{(\w+)\}")


@frozen
class Command:
    device: str
    method: str
    instance: str | None
    attributes: Mapping[str, object]
    arguments: Mapping[str, object]

    def argument(self, name: str) -> object:
        return _folded(self.arguments).get(name.casefold())


class Effects:
    """`stated` holds, for each method, values by `Stream.column`, or by the device's own column."""

    def __init__(
        self, device: str, stated: Mapping[str, Mapping[str, object]], fleets: Sequence[Fleet]
    ) -> None:
        self._fleets = fleets
        self._stated = {
            method.casefold(): [
                (fleet, name, value)
                for path, value in changes.items()
                for fleet, name in _readings(path if "." in path else f"{device}.{path}", fleets)
            ]
            for method, changes in stated.items()
        }

    def apply(self, command: Command, now: int) -> None:
        for fleet in self._fleets:
            if fleet.blueprint.stream == command.device:
                for name, value in _implied(command, fleet.blueprint.values):
                    fleet.fix(name, _reached(command, fleet), value)
        for fleet, name, value in self._stated.get(command.method.casefold(), ()):
            who = _reached(command, fleet)
            is_number = fleet.blueprint.values[name] in (types.DOUBLE, types.BIGINT, types.INT)
            if is_number and (shift := _SHIFT.fullmatch(str(value))) and isinstance(value, str):
                sign, number, argument = shift.groups()
                factor = command.argument(argument) if argument else 1
                if isinstance(factor, int | float):
                    fleet.shift(name, who, float(sign + (number or "1")) * factor, now)
            else:
                named = _ARGUMENT.fullmatch(str(value))
                fleet.fix(name, who, command.argument(named[1]) if named else value)


def _readings(path: str, fleets: Sequence[Fleet]) -> list[tuple[Fleet, str]]:
    known = [
        (f"{f.blueprint.stream}.{name}", f, name) for f in fleets for name in f.blueprint.values
    ]
    found = [(fleet, name) for full, fleet, name in known if full.casefold() == path.casefold()]
    if not found:
        names = [full for full, _, _ in known]
        hint = did_you_mean(path, names) or f"the simulated ones are {', '.join(names) or 'none'}"
        raise mistake("bad-setting", f"`{path}` is not a simulated reading", hint=hint)
    return found


def _implied(command: Command, sources: Mapping[str, DesignType]) -> Iterator[tuple[str, object]]:
    """An argument sets the source of its name, and a method such as On or Stop sets a state."""
    words = words_of(command.method)
    for name in sources:
        if (value := command.argument(name)) is not None:
            yield name, value
        elif len(command.arguments) == 1 and "".join(words[1:]) == "".join(words_of(name)):
            yield name, next(iter(command.arguments.values()))
    for is_on, spellings in _SWITCHES.items():
        if words and words[-1] in spellings:
            states = ((name, _state(name, of, is_on)) for name, of in sources.items())
            yield from [(name, state) for name, state in states if state is not None][:1]


def _state(name: str, type_: DesignType, is_on: bool) -> object:
    if isinstance(type_, Enumeration):
        return next((value for value in type_.values if value.lower() in _SWITCHES[is_on]), None)
    if type_ == types.STRING and name.casefold() in ("state", "status"):
        return _SWITCHES[is_on][0].upper()
    return is_on if type_ == types.BOOLEAN else None


def _reached(command: Command, fleet: Fleet) -> Ints:
    """Return the instance of the same id, or else those that agree on attributes, or else all."""
    labels = _folded(fleet.instances.to_dict())
    if command.instance is not None:
        is_own = fleet.blueprint.stream == command.device
        names = [fleet.blueprint.identity or ""] if is_own else labels
        for name in names:
            if (
                name.casefold() in labels
                and (same := _equal(labels[name.casefold()], command.instance)).any()
            ):
                return np.flatnonzero(same)
    shared = [
        _equal(labels[name], value)
        for name, value in _folded(command.attributes).items()
        if name in labels and value is not None
    ]
    if command.instance is not None and (not shared or fleet.blueprint.stream == command.device):
        return np.empty(0, np.int64)
    return np.flatnonzero(
        np.logical_and.reduce([np.ones(fleet.instances.height, np.bool_), *shared])
    )


def _equal(labels: pl.Series, value: object) -> Mask:
    return labels.cast(pl.String).eq_missing(pl.Series([value]).cast(pl.String)).to_numpy()


def _folded(values: Mapping[str, _Value]) -> dict[str, _Value]:
    return {name.casefold(): value for name, value in values.items()}

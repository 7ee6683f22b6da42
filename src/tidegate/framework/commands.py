"""The commands that a controller gives through its proxies."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from tidegate.catalog.devices import ID
from tidegate.formats.rendering import json_objects
from tidegate.framework.interface import Order, Remote
from tidegate.framework.proxies import ANY, Selector
from tidegate.framework.shapes import Maybe, Slot
from tidegate.framework.values import Values, series
from tidegate.plan.behaviour import ACTIVATION, Pull

_Fields = tuple[tuple[Slot, ...], Sequence[object]]


class Commands:
    """Those of a run of activations."""

    def __init__(self, values: Values, instances: Mapping[str, Pull]) -> None:
        self.values, self._instances = values, instances
        self._directories: dict[str, _Directory] = {}
        self.activation: int | None = None
        self._heads: list[tuple[int | None, str, str]] = []
        self._selectors: list[_Fields] = []
        self._arguments: list[_Fields] = []

    def add(
        self, remote: Remote, order: Order, selector: Selector, values: Sequence[object]
    ) -> None:
        written = [
            self.values.writer(slot.shape, f"`{slot.name}` of `{order.name}`")(value)
            for slot, value in zip(order.parameters, values, strict=True)
        ]
        selected = tuple(slot for slot in remote.attributes if slot.column in selector)
        self._heads.append((self.activation, remote.device, order.method))
        self._selectors.append((selected, [selector[slot.column] for slot in selected]))
        self._arguments.append((order.parameters, written))

    def directory(self, remote: Remote, activation: int) -> "_Directory":
        known = self._instances[remote.device](activation)
        directory = self._directories.get(remote.device)
        if directory is None or directory.known is not known:
            directory = self._directories[remote.device] = _Directory(remote, known, self.values)
        return directory

    def frame(self) -> pl.DataFrame | None:
        if not self._heads:
            return None
        activations, devices, methods = zip(*self._heads, strict=True)
        return pl.DataFrame(
            {
                ACTIVATION: activations,
                "device": devices,
                "action": methods,
                "selector": self._as_json(self._selectors),
                "args": self._as_json(self._arguments),
            }
        )

    def _as_json(self, objects: Sequence[_Fields]) -> list[str]:
        """Spell them as a rule's are, by rendering those with the same fields as one frame."""
        alike, texts = defaultdict(list), ["{}"] * len(objects)
        for index, (slots, _) in enumerate(objects):
            alike[slots].append(index)
        for slots, indexes in alike.items():
            if slots:
                columns = zip(*(objects[index][1] for index in indexes), strict=True)
                pairs = zip(slots, columns, strict=True)
                rows = pl.DataFrame([series(s.column, column, s.shape) for s, column in pairs])
                for index, text in zip(
                    indexes, json_objects(rows, self.values.zone.key), strict=True
                ):
                    texts[index] = text
        return texts


class _Directory:
    """The known instances of a device, to look up by any of their attributes."""

    def __init__(self, remote: Remote, known: pl.DataFrame, values: Values) -> None:
        self.known = known
        self._remote, self._values = remote, values
        self._indexes: dict[tuple[str, ...], Mapping[str, list[dict[str, Any]]]] = {}

    def find(self, selector: Selector) -> Sequence[dict[str, Any]]:
        """Return each one's attributes, by their names in Python."""
        columns = tuple(selector)
        if columns not in self._indexes:
            self._indexes[columns] = self._index(columns)
        return self._indexes[columns].get(repr(list(selector.values())), ())

    def _index(self, columns: Sequence[str]) -> Mapping[str, list[dict[str, Any]]]:
        slots, index = self._remote.attributes, defaultdict(list)
        by_column = {slot.column: slot for slot in slots}
        keys = [
            (slot.name, self._values.writer(Maybe(slot.shape), slot.name))
            for slot in map(by_column.__getitem__, columns)
        ]
        fields = (self._values.objects(self.known[slot.column], slot.shape) for slot in slots)
        for row in zip(*fields, strict=True):
            attributes = {slot.name: value for slot, value in zip(slots, row, strict=True)}
            index[repr([write(attributes[name]) for name, write in keys])].append(attributes)
        return index


class DeviceChannel:
    """Serves the proxies of one device for one activation, and refuses them afterwards."""

    def __init__(self, remote: Remote, commands: Commands) -> None:
        self._remote, self._commands = remote, commands
        self._activation = commands.activation

    def narrowed(self, selector: Selector, values: Sequence[object]) -> Selector | None:
        narrowed = dict(selector)
        for slot, value in zip(self._remote.attributes, values, strict=True):
            if value is not ANY:
                write = self._commands.values.writer(slot.shape, f"`{slot.name}` of `where`")
                if narrowed.setdefault(slot.column, written := write(value)) != written:
                    return None
        return narrowed

    def instances(self, selector: Selector) -> Sequence[Any]:
        kind, proxies = self._commands.values.classes[self._remote.one], []
        for attributes in self._find(selector):
            proxies.append(proxy := kind(self, {ID: attributes[ID]}))
            vars(proxy).update(attributes)
        return proxies

    def send(self, selector: Selector, method: str, arguments: Sequence[object]) -> None:
        self._require_open()
        # An id alone decides where a command goes, so the attributes beside it are tested here.
        named = ID in selector and len(selector) > 1
        if named and self._find({ID: selector[ID]}) and not self._find(selector):
            return
        order = next((each for each in self._remote.orders if each.method == method), None)
        if order is None:
            raise PermissionError(f"the design has no `do` for {self._remote.device}.{method}")
        self._commands.add(self._remote, order, selector, arguments)

    def _find(self, selector: Selector) -> Sequence[dict[str, Any]]:
        return self._commands.directory(self._remote, self._require_open()).find(selector)

    def _require_open(self) -> int:
        if self._activation is None or self._commands.activation != self._activation:
            raise PermissionError("a device can be used only in the call that was given it")
        return self._activation

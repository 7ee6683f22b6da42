"""What a program says of the devices behind one of its inputs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from tidegate.catalog import Catalog
from tidegate.catalog.design_types import DesignType, ListOf
from tidegate.catalog.devices import ID
from tidegate.connectors.sim.settings import SimInput
from tidegate.connectors.sim.signals import members_of
from tidegate.connectors.sim.typical import words_of
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.formats.durations import parse_duration
from tidegate.frozen import frozen
from tidegate.plan import types
from tidegate.plan.builder.streaming import OPERATION
from tidegate.plan.windows import SECOND

_USUAL_PERIOD = 10 * SECOND
_NOT_A_LABEL = "state|status|mode|time|message|note"


@frozen
class Blueprint:
    stream: str
    time: str | None
    identity: str | None
    """The column that tells instances apart."""
    labels: Mapping[str, DesignType]
    """The columns that stay the same for an instance, its identity among them."""
    values: Mapping[str, DesignType]
    every: int
    component: str | None
    """The one that sends this stream, if it is an endpoint's."""

    @classmethod
    def of(cls, stream: str, settings: SimInput, catalog: Catalog) -> Blueprint:
        shape, declaration = catalog.inputs[stream].shape, catalog.inputs[stream].declaration
        columns: dict[str, DesignType] = {
            name: declaration.enumerations.get(name, of)
            for name, of in shape.schema.types.items()
            if name != shape.time_column
        }
        if device := catalog.design.devices.get(stream):
            columns |= {source.name: source.type for source in device.sources}
            labels = [ID, *(attribute.name for attribute in device.attributes)]
        else:
            if OPERATION in declaration.sparse:
                columns.pop(OPERATION, None)  # A relation's records then insert.
            labels = _labels_among(columns, settings)
        identity = next(
            (name for name in labels if name.casefold() == ID), next(iter(labels), None)
        )
        values = {name: of for name, of in columns.items() if name not in labels}
        _require_known("attribute", settings.attributes, labels, stream)
        paths = [path for name, of in values.items() for path in _paths(name, of)]
        _require_known("source or field", settings.signals, paths, stream)
        return cls(
            stream,
            shape.time_column,
            identity,
            {name: columns[name] for name in labels},
            values,
            parse_duration(settings.every) if settings.every else _period(stream, catalog),
            next(_senders(stream, catalog), None),
        )


def _labels_among(columns: Mapping[str, DesignType], settings: SimInput) -> list[str]:
    """In a plain stream, text names the sender, unless it sounds like a state."""
    signals = {name.casefold() for name in settings.signals}
    attributes = {name.casefold() for name in settings.attributes}

    def is_label(name: str, type_: DesignType) -> bool:
        last = "".join(words_of(name)[-1:])
        return last == ID or (type_ == types.STRING and not re.fullmatch(_NOT_A_LABEL, last))

    return [
        name
        for name, type_ in columns.items()
        if name.casefold() in attributes
        or (name.casefold() not in signals and is_label(name, type_))
    ]


def _period(stream: str, catalog: Catalog) -> int:
    """Report twice in the shortest period at which the design samples the device."""
    periods = (
        contract.period // 2
        for component in catalog.design.components.values()
        for contract in component.contracts
        if contract.period and contract.origin and contract.origin.name == stream
    )
    return min(periods, default=_USUAL_PERIOD)


def _senders(stream: str, catalog: Catalog) -> Iterator[str]:
    for device in catalog.design.devices.values():
        if any(stream in endpoint.streams for endpoint in device.endpoints):
            yield device.name


def _paths(name: str, type_: DesignType) -> Iterator[str]:
    yield name
    element = type_.element if isinstance(type_, ListOf | types.ArrayType) else type_
    for member, of in members_of(element):
        yield from _paths(f"{name}.{member}", of)


def _require_known(what: str, given: Mapping[str, object], known: list[str], stream: str) -> None:
    for name in given:
        if name.casefold() not in map(str.casefold, known):
            hint = did_you_mean(name, known) or f"it has {', '.join(known) or 'none'}"
            raise mistake(
                "bad-setting", f"`{stream}` has no {what} `{name}` to simulate", hint=hint
            )

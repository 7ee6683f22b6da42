"""A checked program, with where each of its inputs comes from and each of its outputs goes."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.connectors.registry import scheme_of
from tidegate.frozen import frozen
from tidegate.project.retention import Retention
from tidegate.project.service_directory import ServiceDirectory

if TYPE_CHECKING:
    from tidegate.catalog import Catalog, InputDeclaration
    from tidegate.connectors import OutputSettings
    from tidegate.diagnostics import Span
    from tidegate.plan.expressions import Expression, Literal
    from tidegate.plan.nodes import Node
    from tidegate.plan.types import Schema
    from tidegate.project.actions.binding import ActionBinding
    from tidegate.project.inputs.sources import InputSource

STANDARD_STREAM = "-"


@frozen
class Binding:
    """One of the sources that feed a stream. Each has a watermark of its own."""

    feed: str
    stream: str
    source: InputSource
    schema: Schema
    """The stream's columns, and any fields that only `where` reads."""
    declared: bool
    time_column: str | None
    delay: int | None
    """The watermark's, in microseconds. With None, rows are taken as if sorted by time."""
    where: Expression | None
    not_null: tuple[str, ...]
    duplicate_key: tuple[str, ...] | None
    fed: bool = False
    """Whether the caller hands it its rows, in the place of its source."""
    declaration: InputDeclaration | None = field(default=None, compare=False)
    timed_by_arrival: bool = False
    """Whether its time column is no field of a message, but the instant at which it came."""

    @property
    def checked_columns(self) -> set[str]:
        """The columns that it needs itself, whatever the queries read."""
        time = [self.time_column] if self.time_column else []
        tested = self.where.columns if self.where else ()
        enumerated = self.declaration.enumerations if self.declaration else ()
        return {*time, *tested, *enumerated, *self.not_null, *(self.duplicate_key or ())}


@frozen
class Destination:
    """Where a stream goes. A bare SELECT has no settings where another output took its place."""

    name: str
    node: Node
    settings: OutputSettings | None
    base: Path = Path()
    span: Span | None = None

    @property
    def printed(self) -> bool:
        return self.settings is not None and self.settings.url == STANDARD_STREAM

    @property
    def path(self) -> Path | None:
        if self.settings is None or self.printed or scheme_of(self.settings.url) != "file":
            return None
        return Path(os.path.normpath(self.base / self.settings.url))


@frozen
class Program:
    catalog: Catalog
    zone: str
    bindings: tuple[Binding, ...]
    destinations: tuple[Destination, ...]
    actions: tuple[ActionBinding, ...] = ()
    retention: Retention = field(default_factory=Retention)
    params: Mapping[str, Literal] = field(default_factory=dict)
    services: ServiceDirectory = field(default_factory=ServiceDirectory)
    untrained: tuple[str, ...] = ()
    """The files of the models that answer NULL, until there is history to train them on."""

    @property
    def live(self) -> bool:
        return self.catalog.polls or any(binding.source.live for binding in self.bindings)

    @property
    def results(self) -> dict[str, Node]:
        """What goes to each destination, by its name."""
        return {each.name: each.node for each in self.destinations}

    @property
    def derived_streams(self) -> Mapping[str, Node]:
        streams = self.catalog.streams
        return {name: node for name, node in streams.items() if name not in self.catalog.inputs}

"""When each device was last heard from, and what it said."""

import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

from tidegate.catalog.devices import ID
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.types import Schema
from tidegate.project.program import Program
from tidegate.runtime.deploy.names import digest
from tidegate.server.running.buffers import Folded
from tidegate.storage import disk

SEEN = HIDDEN + "seen"
MAX_INSTANCES = 100_000
"""Of one kind. Those that have been silent for longest are forgotten."""
_USUAL_NAMES = ("device", "device_id", "sensor", "sensor_id", "machine", "meter", "vehicle")


@dataclass
class Kind:
    """A device of a design, or a live input with a column that tells its senders apart."""

    column: str
    schema: Schema
    last: Folded
    file: str
    saved: pl.DataFrame | None = None


class Sightings:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self.kinds: dict[str, Kind] = {}

    def expect(self, program: Program) -> None:
        kinds = {}
        for name, column in _identities(program):
            schema = program.catalog.streams[name].schema
            file = f"{digest(name.casefold(), column, str(schema))}.arrow"
            if (kind := self.kinds.get(name)) is None or kind.file != file:
                kind = Kind(column, schema, Folded(partial(_latest, column)), file)
                if self._folder:
                    with suppress(OSError, pl.exceptions.PolarsError):
                        kind.last.add(pl.read_ipc((self._folder / file).read_bytes()))
            kinds[name] = kind
        self.kinds = kinds

    def add(self, name: str, rows: pl.DataFrame, arrived: int) -> None:
        if kind := self.kinds.get(name):
            seen = pl.Series(SEEN, [arrived], pl.Int64).new_from_index(0, rows.height)
            kind.last.add(rows.hstack([seen.cast(INSTANT)]))

    def save(self) -> None:
        """They are only for show, so a failure to keep them stops nothing."""
        if self._folder is None:
            return
        with suppress(OSError, disk.DiskError):
            self._folder.mkdir(exist_ok=True)
            for kind in self.kinds.values():
                if (rows := kind.last.rows()) is not kind.saved and rows is not None:
                    rows.write_ipc(data := io.BytesIO())
                    disk.replace_file(self._folder / kind.file, data.getvalue())
                    kind.saved = rows


def _latest(column: str, rows: pl.DataFrame) -> pl.DataFrame:
    """A message may carry only some of a device's values."""
    found = rows.drop_nulls(column).group_by(column).agg(pl.all().last(ignore_nulls=True))
    return found.top_k(MAX_INSTANCES, by=SEEN) if found.height > MAX_INSTANCES else found


def _identities(program: Program) -> Iterator[tuple[str, str]]:
    catalog, devices = program.catalog, program.catalog.design.devices
    parents = {each.parent for each in devices.values()}
    heard = {each.stream for each in program.bindings if each.source.bound}
    for name in devices:
        is_outlet = any(each.takes_row for each in devices[name].methods)
        if name in catalog.streams and (name not in parents or name in heard) and not is_outlet:
            yield name, ID
    covered = {*devices, *(stream for each in devices.values() for stream in each.streams)}
    for binding in program.bindings:
        name, source = binding.stream, binding.source
        if source.live and name in catalog.streams and name not in covered:
            route = source.connector and source.connector.route_names
            routed = route(source.settings) if route else ()
            key = catalog.inputs[name].declaration.primary_key
            candidates = (*key[:1], *reversed(routed), *_USUAL_NAMES, ID)
            if found := next(
                filter(None, map(catalog.streams[name].schema.find, candidates)), None
            ):
                yield name, found.name

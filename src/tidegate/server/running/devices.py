"""The instances of each device: those that were heard, and those that are only declared."""

from contextlib import suppress

import polars as pl
from typing_extensions import TypedDict

from tidegate.catalog.devices import ID, instances_input
from tidegate.diagnostics import TidegateError
from tidegate.formats.rendering import as_text
from tidegate.plan.polars_types import INSTANT, no_rows
from tidegate.project.program import Program
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.clock import WallClock
from tidegate.runtime.live.files import Reading
from tidegate.server.running.sightings import SEEN, Kind
from tidegate.server.running.taps import Taps
from tidegate.server.shapes import Row, rows_of

_NAME = "\x1fname"


class Instance(TypedDict):
    id: str
    seen: str | None
    values: Row


class Device(TypedDict):
    """`count` is of all the instances that fit, of which those silent for longest are given."""

    name: str
    actions: list[str]
    count: int
    instances: list[Instance]


def devices_of(taps: Taps, search: str, limit: int) -> list[Device]:
    if (program := taps.program) is None:
        return []
    found: list[Device] = []
    for name, kind in taps.sightings.kinds.items():
        rows = _instances(program, name, kind)
        if search.lower() not in name.lower():
            rows = rows.filter(
                pl.col(_NAME).str.to_lowercase().str.contains(search.lower(), literal=True)
            )
        device = program.catalog.design.devices.get(name)
        shown = rows_of(
            rows.sort(SEEN, _NAME).head(limit).drop(kind.column), program.zone, kind.schema
        )
        found.append(
            {
                "name": name,
                "actions": [each.name for each in device.methods] if device else [],
                "count": rows.height,
                "instances": [Instance(id=x.pop(_NAME), seen=x.pop(SEEN), values=x) for x in shown],
            }
        )
    return found


def _instances(program: Program, name: str, kind: Kind) -> pl.DataFrame:
    rows = kind.last.rows()
    if rows is None:
        rows = no_rows(kind.schema).with_columns(pl.lit(None, INSTANT).alias(SEEN))
    for binding in (each for each in program.bindings if each.stream == instances_input(name)):
        with suppress(TidegateError):  # The status says what is wrong with the file.
            declared = Reading(binding, program.zone, Secrets(), WallClock()).whole().unique(ID)
            rows = pl.concat([rows, declared.join(rows, ID, "anti")], how="diagonal_relaxed")
    return rows.with_columns(as_text(rows[kind.column], program.zone).alias(_NAME))

"""What a run keeps for the commands of its operator, and what it takes from them."""

from collections import defaultdict
from contextlib import suppress
from itertools import repeat

import polars as pl

from tidegate.catalog import Catalog
from tidegate.catalog.built_in import ACKNOWLEDGEMENTS_SCHEMA
from tidegate.plan.polars_types import polars_schema
from tidegate.storage.controls import Controls
from tidegate.storage.disk import DiskError
from tidegate.storage.outbox import Outbox
from tidegate.storage.outbox_notes import ALARM_NAMES, DEVICES, RAISED, Notes


def note_names(outbox: Outbox, catalog: Catalog) -> None:
    """Let `hold` and `ack` tell a misspelt name, without the program."""
    names = {
        DEVICES: [name for name, device in catalog.design.devices.items() if device.methods],
        ALARM_NAMES: [rule.name for rule in catalog.rules.values() if rule.kind == "alarm"],
    }
    with outbox.transaction():
        for kind, keys in names.items():
            outbox.database.rows("DELETE FROM notes WHERE kind = ?", kind)
            outbox.note(kind, keys, repeat(None))


def note_raised(outbox: Outbox, alarms: pl.DataFrame) -> None:
    columns = (alarms[name].to_list() for name in ("alarm", "key", "state"))
    since: defaultdict[str, dict[str, int | None]] = defaultdict(dict)
    for alarm, key, state, time in zip(*columns, alarms["time"].cast(pl.Int64), strict=True):
        if state in ("raised", "cleared"):
            since[alarm][key or ""] = (time or 0) if state == "raised" else None
    for alarm, keys in since.items():
        outbox.amend(Notes(RAISED + alarm, keys))


class Acknowledgements:
    """Each is forgotten only at the call after the one that handed it out."""

    def __init__(self, controls: Controls) -> None:
        self._controls = controls
        self._handed = self._forgotten = 0

    def take(self) -> pl.DataFrame | None:
        if self._forgotten < self._handed:
            with suppress(DiskError):
                self._controls.forget_acknowledgements(self._handed)
                self._forgotten = self._handed
        rows: list[tuple[object, ...]] = []
        with suppress(DiskError):
            rows += ((x.since, x.alarm, x.key or None, True) for x in self._controls.new_shelves())
        if found := self._controls.acknowledgements(self._handed):
            self._handed = found[-1][0]
            rows += ((*each[1:], False) for each in found)
        if not rows:
            return None
        return pl.DataFrame(rows, polars_schema(ACKNOWLEDGEMENTS_SCHEMA), orient="row")

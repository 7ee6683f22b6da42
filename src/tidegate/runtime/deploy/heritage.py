"""An earlier program's checkpoint, as a later program sees it."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from tidegate.engines.embedded.live.timeline import Timeline
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.runtime.deploy.inventory import Inventory, Snapshot
from tidegate.runtime.deploy.landmarks import Landmark
from tidegate.storage.checkpoints import Checkpoint


class Heritage:
    def __init__(
        self, checkpoint: Checkpoint | None, covered: int, new: Inventory, tables: Collection[str]
    ) -> None:
        """With no checkpoint, all is rebuilt up to the position that the outbox has `covered`."""
        details: Mapping[str, Any] = checkpoint.details if checkpoint else {}
        self.position = checkpoint.position if checkpoint else covered
        self.parts: Snapshot = checkpoint.parts if checkpoint else {}
        self.old, self.new = Inventory(**details.get("inventory", {})), new
        self.landmarks = [Landmark(*each) for each in details.get("landmarks", ())]
        self.changed_tables = {t for t in tables if t in self.old.inputs and not self.has(t)}
        """Those whose rows in the journal were read in another way."""

    def has(self, stream: str) -> bool:
        """Whether both programs read an input alike."""
        return self.old.inputs.get(stream) == self.new.inputs[stream]

    def table(self, name: str, columns: Collection[str]) -> pl.DataFrame | None:
        """Return a table's rows, unless it has changed or lacks a column that is read now."""
        rows = self.parts[f"tables/{name}"] if self.has(name) else None
        return rows if rows is not None and set(columns) <= set(rows.columns) else None

    def watermark(self, stream: str) -> int:
        if not self.has(stream):
            return NO_WATERMARK
        timeline = Timeline({})
        timeline.load(self.parts[f"timelines/{stream}"])
        return timeline.watermark

    @property
    def shifts(self) -> dict[str, int]:
        """By how much each stream's delay has grown."""
        old, new = self.old.delays, self.new.delays
        return {stream: new[stream] - old[stream] for stream in new.keys() & old.keys()}

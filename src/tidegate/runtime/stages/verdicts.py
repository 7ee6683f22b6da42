"""The rows that a task's steps set aside, on their way to the split that they came from."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.columnar.frames import stacked
from tidegate.engines.embedded.outcome import SetAside
from tidegate.runtime.stages.notes import SetAsideIn, to_driver
from tidegate.runtime.stages.parcels import ROW_BITS, SETTLE, Parcel, packed

DERIVED = -1
"""The group of the rows that no split can claim."""
VERDICTS = 0
ROW, REASON = "row", "reason"
"""A row's number in its split, and why it failed. One with no reason was late."""


class Verdicts:
    def __init__(self, stage: int, group: int) -> None:
        """Rows that fail twice get the reason of the earlier stage."""
        self._stage, self._group = stage, group
        self._judged: list[pl.DataFrame] = []
        self._derived: list[pl.DataFrame] = []

    def take(self, set_aside: SetAside, events: Ints, turns: Ints) -> None:
        """End a round, in which rows that had these `turns` were given these `events`."""
        outcome = set_aside.outcome({}, {"": events})
        if outcome.failed is not None:
            self._derived.append(outcome.failed)
        if (failures := outcome.rejected.get("")) is not None:
            self._add(turns[failures.indexes], failures.reasons)
        if (late := outcome.late.get("")) is not None:
            self._add(turns[late], pl.repeat(None, len(late), dtype=pl.String, eager=True))

    def parcels(self) -> Iterator[Parcel]:
        by_split = {DERIVED: stacked(self._derived)}
        if (judged := stacked(self._judged)) is not None:
            parts = judged.partition_by("split", as_dict=True, include_key=False)
            by_split |= {split: rows for (split,), rows in parts.items()}
        for split, rows in by_split.items():
            if rows is not None:
                yield Parcel(SETTLE, split, VERDICTS, self._stage, self._group, packed(rows))
                yield to_driver(SetAsideIn(split))

    def _add(self, turns: Ints, reasons: pl.Series) -> None:
        of_inputs = np.flatnonzero(turns & 1 == 0)
        numbers = turns[of_inputs] >> 1
        columns = {"split": numbers >> ROW_BITS, ROW: numbers & ((1 << ROW_BITS) - 1)}
        self._judged.append(pl.DataFrame({**columns, REASON: reasons[of_inputs]}))

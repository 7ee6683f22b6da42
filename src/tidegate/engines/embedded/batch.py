"""What steps hand to one another."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from tidegate.engines.embedded.arrays import Ints, integers, is_ascending
from tidegate.engines.embedded.progress import NO_WATERMARK, Progress

HIDDEN = "\x1f"
"""Starts the name of each column that the engine adds for itself."""

EVENT = HIDDEN + "event"
"""The event that brought or released a row. It never falls from one row to the next."""

MET = HIDDEN + "met"
"""The watermark that an input row met. A batch has it only if some row could be late."""


@dataclass(frozen=True)
class Batch:
    """The rows of one round, if there were any, and how far time had moved after them."""

    rows: pl.DataFrame | None
    progress: Progress


def tracking_columns(rows: pl.DataFrame) -> list[str]:
    return [EVENT, MET] if MET in rows.columns else [EVENT]


def untracked(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.drop(tracking_columns(rows))


def watermarks_met(rows: pl.DataFrame) -> Ints:
    return integers(rows[MET]) if MET in rows.columns else np.full(rows.height, NO_WATERMARK)


def with_arrays(rows: pl.DataFrame, columns: dict[str, Ints]) -> pl.DataFrame:
    return rows.hstack([pl.Series(name, values) for name, values in columns.items()])


def stacked(frames: Iterable[pl.DataFrame | None]) -> pl.DataFrame | None:
    """Put frames with the same columns end to end. None stands for no rows."""
    present = [frame for frame in frames if frame is not None and frame.height]
    if len(present) <= 1:
        return next(iter(present), None)
    return pl.concat([frame[present[0].columns] for frame in present], rechunk=True)


def interleaved(frames: Iterable[pl.DataFrame | None]) -> pl.DataFrame | None:
    """Merge the rows of several streams into the order of events."""
    present = [frame for frame in frames if frame is not None]
    if any(MET in frame.columns for frame in present):
        present = [frame.with_columns(pl.Series(MET, watermarks_met(frame))) for frame in present]
    rows = stacked(present)
    if rows is None or is_ascending(events := integers(rows[EVENT])):
        return rows
    return rows[np.argsort(events, kind="stable")]

"""What is known of the attempt that starts at each row."""

from __future__ import annotations

from dataclasses import fields

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.frozen import frozen

NONE = -1
UNTRIED, OPEN, DECIDED, PASSED = range(-1, -5, -1)
"""The search has gone beyond a row that is `PASSED`, which is kept only for PREV."""

FAILED, REPORTED, MATCHED = 1, 2, 4
"""Marks on a row: a test of it failed, that was reported, and it is part of a match."""

_ROW_NUMBERS = ("fates", "ends", "first_ends", "resumes", "joins")


@frozen
class Attempts:
    """An attempt that comes to stand exactly where a later one does joins it, and shares its fate.

    So a long run of rows that each could start a match costs no more than one attempt would.
    """

    fates: Ints
    """A state, or the attempt that it has joined."""
    ends: Ints
    """The row after its best match so far."""
    first_ends: Ints
    """The row after the first match that it found."""
    resumes: Ints
    """The row of that best match which AFTER MATCH SKIP names."""
    joins: Ints
    """The row from which it shares the finds of the attempt that it has joined."""
    moments: Ints
    """The watermark at which it was last moved on."""
    numbers: Ints
    """The number that its match would get, if conditions ask for it."""
    marks: Ints

    @classmethod
    def untried(cls, count: int) -> Attempts:
        cells = np.full((len(fields(cls)), count), NONE)
        cells[-1] = 0
        return cls(*cells)

    @classmethod
    def after(cls, kept: pl.DataFrame | None, places: Ints, count: int) -> Attempts:
        """Return `count` attempts, of which those at `places` go on from what was kept."""
        attempts = cls.untried(count)
        if kept is not None:
            for name, values in vars(attempts).items():
                saved = integers(kept[HIDDEN + name])
                values[places] = saved + places * (saved >= 0) if name in _ROW_NUMBERS else saved
        return attempts

    def to_keep(self, rows: Ints) -> dict[str, Ints]:
        """Return columns for these rows, in which other rows are given by their distance."""
        columns = {}
        for name, values in vars(self).items():
            kept = values[rows]
            columns[HIDDEN + name] = kept - rows * (kept >= 0) if name in _ROW_NUMBERS else kept
        return columns

    def accept(self, attempts: Ints, ends: Ints, resumes: Ints) -> None:
        self.ends[attempts] = ends
        self.resumes[attempts] = resumes
        earlier = self.first_ends[attempts]
        self.first_ends[attempts] = np.where(earlier == NONE, ends, earlier)

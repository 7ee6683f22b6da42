"""What is known of the attempt that starts at each row."""

from __future__ import annotations

from collections.abc import Callable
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
    def columns(cls) -> list[str]:
        return [HIDDEN + field.name for field in fields(cls)]

    @classmethod
    def read(cls, kept: pl.DataFrame, rows: Ints) -> Attempts:
        """Return the attempts that were kept, now that they start at `rows`."""
        saved = cls(*(integers(kept[name]) for name in cls.columns()))
        return saved.renumbered(lambda distances: distances + rows)

    def to_keep(self, rows: Ints) -> dict[str, Ints]:
        """Return columns for attempts that start at `rows`, with other rows by their distance."""
        kept = self.renumbered(lambda others: others - rows)
        return dict(zip(self.columns(), vars(kept).values(), strict=True))

    def taken(self, places: Ints) -> Attempts:
        return Attempts(*(values[places] for values in vars(self).values()))

    def put(self, places: Ints, others: Attempts) -> None:
        for name, values in vars(self).items():
            values[places] = getattr(others, name)

    def rows_named(self) -> Ints:
        rows = np.concatenate([getattr(self, name) for name in _ROW_NUMBERS])
        return rows[rows >= 0]

    def renumbered(self, number: Callable[[Ints], Ints]) -> Attempts:
        columns = dict(vars(self))
        for name in _ROW_NUMBERS:
            columns[name] = np.where(columns[name] >= 0, number(columns[name]), columns[name])
        return Attempts(**columns)

    def accept(self, attempts: Ints, ends: Ints, resumes: Ints) -> None:
        self.ends[attempts] = ends
        self.resumes[attempts] = resumes
        earlier = self.first_ends[attempts]
        self.first_ends[attempts] = np.where(earlier == NONE, ends, earlier)

"""Records on their way from a reader to the engine."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import numpy.typing as npt
import polars as pl

from tidegate.frozen import frozen

Indexes = npt.NDArray[np.int64]


@frozen
class Arrival:
    """Consecutive records of one input: the rows still admitted, and what became of the others."""

    rows: pl.DataFrame
    origins: Callable[[Indexes], pl.DataFrame]
    """Gives the `position` and `raw` form of records."""
    records: Indexes | None = None
    """Which record each row is. None while all of them are admitted."""
    refused: pl.DataFrame | None = None
    """The `record` and `reason` of each that was rejected."""
    filtered: int = 0
    duplicate: int = 0

    def records_of(self, rows: Indexes) -> Indexes:
        return rows if self.records is None else self.records[rows]

    def without(self, unwanted: pl.Series) -> Arrival:
        kept = ~unwanted
        return replace(self, rows=self.rows.filter(kept), records=self.records_of(_where(kept)))

    def refusing(self, causes: pl.Series | None) -> Arrival:
        """Reject the rows that have a cause."""
        if causes is None or causes.null_count() == len(causes):
            return self
        bad = causes.is_not_null()
        refused = reasons_for(self.records_of(_where(bad)), causes.drop_nulls())
        if self.refused is not None:
            refused = pl.concat([self.refused, refused])
        return replace(self.without(bad), refused=refused)


def reasons_for(records: Indexes, reasons: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"record": records, "reason": reasons}).cast({"record": pl.Int64})


def _where(mask: pl.Series) -> Indexes:
    return mask.arg_true().cast(pl.Int64).to_numpy()

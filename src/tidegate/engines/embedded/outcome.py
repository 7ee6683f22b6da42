"""What a round of input gave: results, and the rows that steps set aside."""

from collections.abc import Mapping
from dataclasses import field

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers
from tidegate.columnar.frames import stacked
from tidegate.engines.embedded.batch import EVENT, HIDDEN, WEIGHT
from tidegate.frozen import frozen
from tidegate.functions.spelling import rows_as_json


@frozen
class Failures:
    """Input rows on which an expression failed, by their index among the rows given."""

    indexes: Ints
    reasons: pl.Series


@frozen
class Outcome:
    """`late` and `rejected` are by feed. `failed` holds computed rows, which no feed can claim."""

    outputs: dict[str, pl.DataFrame] = field(default_factory=dict)
    late: dict[str, Ints] = field(default_factory=dict)
    rejected: dict[str, Failures] = field(default_factory=dict)
    failed: pl.DataFrame | None = None


class SetAside:
    """Collects the rows that steps leave out during one round."""

    def __init__(self) -> None:
        self._late: list[Ints] = []
        self._rejected: list[pl.DataFrame] = []
        self._failed: list[pl.DataFrame] = []

    def late(self, events: Ints) -> None:
        self._late.append(events)

    def reject(self, rows: pl.DataFrame, reasons: pl.Series, stream: str) -> None:
        if WEIGHT in rows.columns:
            rows, reasons = rows.filter(inserts := rows[WEIGHT] > 0), reasons.filter(inserts)
        computed = rows[EVENT] % 2 == 1
        causes = pl.DataFrame({EVENT: rows[EVENT], "reason": reasons})
        self._rejected.append(causes.filter(~computed))
        if computed.any():
            values = rows.filter(computed).select(~pl.selectors.starts_with(HIDDEN))
            raw = rows_as_json(values, "UTC") if values.width else pl.lit("{}")
            self._failed.append(causes.filter(computed).with_columns(input=pl.lit(stream), raw=raw))

    def outcome(self, outputs: dict[str, pl.DataFrame], events: Mapping[str, Ints]) -> Outcome:
        """Trace the rows set aside to their feeds, whose rows had these events, and start anew."""
        late, rejected = {}, {}
        late_events = np.concatenate(self._late) if self._late else None
        causes, failed = stacked(self._rejected), stacked(self._failed)
        self._late, self._rejected, self._failed = [], [], []
        if causes is not None:
            causes = causes.unique(EVENT, keep="first").sort(EVENT)
        for feed, own in events.items():
            if late_events is not None and (is_late := np.isin(own, late_events)).any():
                late[feed] = np.flatnonzero(is_late)
            if causes is not None and (mine := causes.filter(np.isin(causes[EVENT], own))).height:
                rejected[feed] = Failures(own.searchsorted(integers(mine[EVENT])), mine["reason"])
        if failed is not None:
            failed = failed.sort(EVENT, maintain_order=True).select("input", "reason", "raw")
        return Outcome(outputs, late, rejected, failed)

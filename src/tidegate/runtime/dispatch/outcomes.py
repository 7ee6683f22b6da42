"""What became of some commands that were waiting, and why."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from tidegate.columnar.frames import filtered
from tidegate.runtime.dispatch.records import (
    EXPIRED,
    FAILED,
    SENT,
    SUPPRESSED,
    later_rows,
    repeated,
)
from tidegate.runtime.report import WITHDRAWN

_UNBOUND = "it has no binding"
_TOO_LONG = "it waited too long to be sent"
_IN_DOUBT = "; it may have been sent just before the last run ended"


@dataclass
class Outcomes:
    statuses: list[str] = field(default_factory=list)
    reasons: list[str | None] = field(default_factory=list)

    def add_sent(self, count: int) -> None:
        self.statuses += [SENT] * count
        self.reasons += [None] * count

    def add_dropped(self, facts: pl.DataFrame, given_up: str | None) -> None:
        """Each has its `hold` and its lane's `error`, and may be `late`, and `inherited`."""
        hold, error = pl.col("hold"), pl.col("error")
        unheld = pl.when("late").then(pl.lit(EXPIRED)).otherwise(pl.lit(FAILED))
        expiry = ("it could not be sent in time: " + error).fill_null(_TOO_LONG)
        failure = (f"{given_up}: " + error).fill_null(given_up) if given_up else pl.lit(_UNBOUND)
        reason = pl.coalesce(hold + WITHDRAWN, pl.when("late").then(expiry).otherwise(failure))
        found = facts.select(
            status=pl.when(hold.is_null()).then(unheld).otherwise(pl.lit(SUPPRESSED)),
            reason=pl.when("inherited").then(reason + _IN_DOUBT).otherwise(reason),
        )
        self.statuses += found["status"].to_list()
        self.reasons += found["reason"].to_list()

    def are_sent(self) -> pl.Series:
        return _texts(self.statuses) == repeated(SENT, len(self.statuses))

    def rows(self, commands: pl.DataFrame, now: int) -> pl.DataFrame:
        """Return their new rows of `actions`."""
        rows = later_rows(commands, now, _texts(self.statuses), _texts(self.reasons))
        return filtered(rows, ~commands["again"])


def _texts(values: Sequence[str | None]) -> pl.Series:
    """Mostly all commands have one outcome."""
    if values and values.count(values[0]) == len(values):
        return repeated(values[0], len(values))
    return pl.Series(values, dtype=pl.String)

"""One bounded binding's rows, as they wait for the engine."""

from collections.abc import Generator

import polars as pl

from tidegate.connectors import Reader
from tidegate.engines.embedded import Outcome
from tidegate.runtime.records.account import Account
from tidegate.runtime.records.arrivals import Arrival
from tidegate.runtime.records.intake import Intake, Ordering
from tidegate.runtime.records.ordering import Disorder
from tidegate.runtime.records.set_aside import SetAsideRows


class Partition(Account):
    def __init__(self, intake: Intake, set_aside: SetAsideRows) -> None:
        super().__init__(intake.binding, set_aside)
        self.intake = intake
        self._arrivals: Generator[Arrival] | None = None

    def read_from(self, reader: Reader) -> None:
        self._arrivals = self.intake.arrivals(reader)

    def close(self) -> None:
        if self._arrivals is not None:
            self._arrivals.close()

    def pending(self, limit: int) -> pl.DataFrame | None:
        """Return the next rows, reading more if none wait, or None at the end of the input."""
        arrival = self._arrival
        if arrival is None:
            arrival = next(self._arrivals, None) if self._arrivals else None
            if arrival is None:
                return None
            self.open(arrival)
        return arrival.rows.slice(self._taken, limit)

    def settle(self, count: int, outcome: Outcome | None, feed: str | None = None) -> None:
        super().settle(count, outcome, feed)
        if self.counts.late and self.intake.ordering is Ordering.UNTIL_LATE:
            raise Disorder(self.binding.feed)

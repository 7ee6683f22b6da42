"""The changes to a relation that one round releases, in the order in which they happen.

A moment is an instant and a turn within it. A step takes each moment whole, once the watermark is
past its instant, so it never sees a relation halfway through a change.
"""

from collections.abc import Mapping

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, integers, is_ascending, run_heads
from tidegate.columnar.frames import NO_ROW, filtered, taken, with_arrays, without
from tidegate.engines.embedded.batch import AT, ROW, TURN, WEIGHT
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.frozen import cached_property, frozen

DAWN = NO_WATERMARK
"""The instant of what is there from the start: a table's rows, or a count of nothing."""
AFTERMATH = -1
"""The turn in which the rows of `[now]` go. Nothing new is reported in it."""
OLD_NEWS = -2
"""The turn of a broker's retained messages. They change a relation, but no rule may hear of it."""


@frozen
class Changes:
    """Rows by moment. The `ROW` of insertions rises, and a deletion has that of its insertion."""

    rows: pl.DataFrame

    def __len__(self) -> int:
        return self.rows.height

    @cached_property
    def weights(self) -> Ints:
        return integers(self.rows[WEIGHT])

    @cached_property
    def numbers(self) -> Ints:
        return integers(self.rows[ROW])

    @cached_property
    def moments(self) -> Ints:
        return moment_numbers(self.rows)

    @cached_property
    def insertions(self) -> Ints:
        return np.flatnonzero(self.weights > 0)

    @cached_property
    def deletions(self) -> Ints:
        return np.flatnonzero(self.weights < 0)

    @cached_property
    def _undone(self) -> Ints:
        """For each deletion, the place among `insertions` of the one that it undoes."""
        return places_in(self.numbers[self.insertions], self.numbers[self.deletions])

    @cached_property
    def endings(self) -> Ints:
        """For each insertion, the change that deletes its row, or `NO_ROW`."""
        endings, undoes = np.full(len(self.insertions), NO_ROW), self._undone != NO_ROW
        endings[self._undone[undoes]] = self.deletions[undoes]
        return endings

    @cached_property
    def departures(self) -> Ints:
        """The deletions of rows that an earlier round inserted."""
        earlier: Ints = self.deletions[self._undone == NO_ROW]
        return earlier

    def netted(self) -> "Changes":
        """Leave out the rows that come and go in one moment."""
        endings = self.endings
        fleeting = (endings != NO_ROW) & (self.moments[endings] == self.moments[self.insertions])
        if not fleeting.any():
            return self
        kept = np.ones(len(self), bool)
        kept[self.insertions[fleeting]] = kept[endings[fleeting]] = False
        return Changes(filtered(self.rows, kept))


def places_in(ascending: Ints, values: Ints) -> Ints:
    """Return where each value is among distinct ones, or `NO_ROW`."""
    if not len(ascending):
        return np.full(len(values), NO_ROW)
    places = ascending.searchsorted(values)
    return np.where(ascending.take(places, mode="clip") == values, places, NO_ROW)


def moment_starts(rows: pl.DataFrame) -> Mask:
    return run_heads(integers(rows[AT]), integers(rows[TURN]))


def moment_numbers(rows: pl.DataFrame) -> Ints:
    """Count the moments of rows that are in their order, from 0."""
    return np.cumsum(moment_starts(rows)) - 1


def moment_order(rows: pl.DataFrame) -> Ints:
    at, turn = integers(rows[AT]), integers(rows[TURN])
    return np.lexsort((turn, at)) if turn.any() else np.argsort(at, kind="stable")


def by_moment(rows: pl.DataFrame) -> pl.DataFrame:
    order = moment_order(rows)
    return rows if is_ascending(order) else taken(rows, order)


def stamped(rows: pl.DataFrame, columns: Mapping[str, Ints | int]) -> pl.DataFrame:
    """Set hidden columns of whole numbers, whether or not the rows have them."""
    arrays = {
        name: np.full(rows.height, values) if isinstance(values, int) else values
        for name, values in columns.items()
    }
    return with_arrays(without(rows, *columns), arrays)

"""Finds the row that a deletion means, where only its values say which."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, inverse, offsets, ranges
from tidegate.columnar.frames import end_to_end, filtered, taken
from tidegate.engines.embedded.batch import ROW, WEIGHT
from tidegate.engines.embedded.groups import Groups, group_rows, key_frame
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, Number
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.relations.cells import running_totals
from tidegate.engines.embedded.steps.relations.changes import stamped


class Copies:
    """Numbers insertions. A deletion takes the oldest row of its key, and with none is dropped."""

    def __init__(
        self, step: Step, name: str, key: Sequence[str], remembered: Sequence[str] = ()
    ) -> None:
        """A deletion is given the `remembered` columns of the row that it takes."""
        self._key, self._remembered = key, [ROW, *remembered]
        self._keys = step.keeps(f"{name}/keys", KeyedStore())
        self._lists = step.keeps(f"{name}/copies", KeyedLists())
        self._numbers = step.keeps(f"{name}/numbers", Number())

    def matched(self, rows: pl.DataFrame) -> pl.DataFrame:
        groups = group_rows(key_frame(rows, self._key))
        slots, _ = self._keys.insert(groups.keys)
        held = self._lists.counts(slots)
        weights = integers(rows[WEIGHT])
        inserts = weights > 0
        numbers = np.zeros(rows.height, np.int64)
        numbers[inserts] = self._numbers.take(int(inserts.sum()))
        rows = stamped(rows, {ROW: numbers})

        takes = _finds_a_row(weights[groups.order], held, groups)
        adding, taking = groups.order[inserts[groups.order]], groups.order[takes]
        added = np.bincount(groups.numbers[inserts[groups.order]], minlength=len(slots))
        removed = np.bincount(groups.numbers[takes], minlength=len(slots))
        own = rows[self._remembered]
        oldest, later = np.minimum(removed, held), np.maximum(removed - held, 0)
        sources = np.arange(rows.height)
        sources[taking[ranges(offsets(removed) + oldest, later)]] = adding[
            ranges(offsets(added), later)
        ]
        starts, _ = self._lists.bounds(slots)
        if (earlier := self._lists.read(starts, starts + oldest)) is not None:
            own = end_to_end([own, earlier])
            sources[taking[ranges(offsets(removed), oldest)]] = np.arange(rows.height, own.height)
        self._lists.drop_before(slots, starts + oldest)
        staying = adding[ranges(offsets(added) + later, added - later)]
        if len(staying):
            self._lists.append(slots, added - later, taken(own, staying))
        self._keys.remove(slots[held + added == removed])
        rows = rows.with_columns(taken(own, sources).get_columns())
        return filtered(rows, inserts | takes[inverse(groups.order)])


def _finds_a_row(weights: Ints, held: Ints, groups: Groups) -> np.ndarray:
    """Mark the deletions that have a row to take. Any other brings its key's count to a new low."""
    counts = running_totals(weights, held, groups)
    apart = groups.numbers * (len(weights) + 1)
    lows = np.minimum.accumulate(np.minimum(counts, 0) - apart) + apart
    before = np.roll(lows, 1)
    before[groups.starts] = 0
    return np.asarray((weights < 0) & (lows == before))

"""Finds the alarms that a row acknowledges, without reading all that are raised."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints
from tidegate.engines.embedded.steps.rules.alarms.cells import Cells


class Matches:
    """The slots of some cells, by the text that acknowledges the row which raised each.

    It catches up only when asked, so rules that no row acknowledges pay nothing for it.
    """

    def __init__(self, cells: Cells, texts_of: Callable[[Ints, pl.DataFrame], pl.Series]) -> None:
        """`texts_of` takes the numbers of some rules, and a row for each."""
        self._cells, self._texts_of = cells, texts_of
        self._texts: dict[int, str] = {}
        self._slots: dict[str, set[int]] = {}

    def find(self, text: str) -> Ints:
        """Some of those found may have been cleared since."""
        cells, written = self._cells, self._cells.raising.written
        slots = np.flatnonzero(cells.raised) if written is None else np.fromiter(written, np.int64)
        cells.raising.written = set()
        if len(slots):
            texts = self._texts_of(cells.rules_in(slots), cells.raising.read(slots))
            for slot, own in zip(slots.tolist(), texts.to_list(), strict=True):
                self._place(slot, own)
        return np.array(sorted(self._slots.get(text, ())), np.int64)

    def _place(self, slot: int, text: str | None) -> None:
        if (earlier := self._texts.pop(slot, None)) is not None:
            self._slots[earlier].remove(slot)
            if not self._slots[earlier]:
                del self._slots[earlier]
        if text is not None:
            self._texts[slot] = text
            self._slots.setdefault(text, set()).add(slot)

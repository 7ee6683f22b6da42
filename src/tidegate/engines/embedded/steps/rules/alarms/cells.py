"""The alarms that are raised or that wait for a timer. Any other takes no room here.

A cell is one alarm for one key, named by a number: the key's slot times the count of rules, plus
the number of the rule.
"""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, distinct, integers
from tidegate.columnar.frames import as_column, framed, nulls
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.columns import Columns, grown
from tidegate.engines.embedded.state.slots import Slots, looked_up
from tidegate.engines.embedded.state.store import ABSENT
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.rules.keys import Keys

NEVER = END_OF_TIME + 1
_CELL = "cell"


class CellTimers(TimerIndex):
    """A timer is never cancelled: whoever takes it checks whether it still counts."""

    def set(self, cells: Ints, due: Ints) -> None:
        if len(cells):
            self.push(framed([as_column(due, DUE), as_column(cells, _CELL)]))

    def due_by(self, horizon: int) -> Ints:
        timers = self.pop(horizon)
        return np.zeros(0, np.int64) if timers is None else distinct(integers(timers[_CELL]))


class WatchedColumns(Columns):
    written: set[int] | None = None
    """Once a reader has set this, the positions that are written are added to it."""

    def write(self, positions: Ints, rows: pl.DataFrame) -> None:
        super().write(positions, rows)
        if self.written is not None:
            self.written.update(positions.tolist())


class Cells:
    """Its arrays are by slot. `raising` has the row that raised each, `waiting` its timer's."""

    def __init__(self, keys: Sequence[Keys], keys_of: Ints, places: Ints) -> None:
        """For each rule, `keys_of` says which keys are its own, and `places` which alarm it is."""
        self._keys, self._keys_of, self._places = keys, keys_of, places
        self._slots = Slots()
        self.names = np.zeros(0, np.int64)
        self.raised = np.zeros(0, bool)
        self.acknowledged = np.zeros(0, bool)
        self.since = np.zeros(0, np.int64)
        self.due = np.zeros(0, np.int64)
        self.raising, self.waiting = WatchedColumns(), Columns()
        self.timers = CellTimers()

    def named(self, key_slots: Ints, rules: Ints) -> Ints:
        return key_slots * len(self._places) + rules

    def parts(self, cells: Ints) -> tuple[Ints, Ints]:
        """Return the slot of each cell's key, and its rule."""
        return np.divmod(cells, len(self._places))

    def rules_in(self, slots: Ints) -> Ints:
        return self.names[slots] % len(self._places)

    def slots(self) -> Ints:
        return np.sort(self._slots.all())

    def open(self, cells: Ints) -> Ints:
        """Return the slots of these distinct cells. They must be passed to `settle`."""
        slots, new = self._slots.insert(cells.tolist())
        if new.any():
            size = int(slots.max()) + 1
            self.names, self.due = grown(self.names, size), grown(self.due, size)
            self.raised, self.since = grown(self.raised, size), grown(self.since, size)
            self.acknowledged = grown(self.acknowledged, size)
            self.raising.reserve(size)
            self.waiting.reserve(size)
            self.names[slots], self.due[slots[new]] = cells, NEVER
        return slots

    def note_raises(self, slots: Ints, times: Ints, rows: pl.DataFrame) -> None:
        self.since[slots], self.acknowledged[slots] = times, False
        self.raising.write(slots, rows)

    def settle(self, slots: Ints, raised: Mask, due: Ints) -> None:
        was_due, waits = self.due[slots], due != NEVER
        changes = np.array([raised != self.raised[slots], waits != (was_due != NEVER)])
        sides, changed = np.nonzero(changes)
        key_slots, rules = self.parts(self.names[slots[changed]])
        owners, places = self._keys_of[rules], self._places[rules]
        for number in set(owners.tolist()):
            own = owners == number
            self._keys[number].toggle(key_slots[own], places[own], waiting=sides[own] == 1)
        started = waits & (due != was_due)
        self.timers.set(self.names[slots[started]], due[started])
        self.raised[slots], self.due[slots] = raised, due
        if (idle := ~(raised | waits)).any():
            self._slots.remove(self.names[slots[idle]].tolist())

    def locate(self, rules: Ints, texts: pl.Series, *, add: bool = False) -> Ints:
        """Return the cells of keys that are given as text. An unknown key's is negative."""
        slots = np.full(len(rules), ABSENT)
        for number, keys in enumerate(self._keys):
            if len(own := np.flatnonzero(self._keys_of[rules] == number)):
                slots[own] = keys.insert(texts[own]) if add else keys.find(texts[own])
        return self.named(slots, rules)

    def find(self, cells: Ints) -> Ints:
        return looked_up(self._slots.by_name, cells.tolist())

    def key_texts(self, slots: Ints) -> pl.Series:
        key_slots, rules = self.parts(self.names[slots])
        texts = nulls(len(slots), name="key")
        for number, keys in enumerate(self._keys):
            if len(own := np.flatnonzero(self._keys_of[rules] == number)):
                texts.scatter(own, keys.texts(key_slots[own]))
        return texts

"""Joins each row with the version of its key that held at its time."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct, integers
from tidegate.columnar.frames import taken, with_arrays
from tidegate.engines.embedded.batch import EVENT, HIDDEN, Batch, untracked, watermarks_met
from tidegate.engines.embedded.groups import group_rows
from tidegate.engines.embedded.progress import least
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, TimerIndex
from tidegate.engines.embedded.state.store import ABSENT, SLOT
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, emit, released
from tidegate.engines.embedded.steps.joins.base import Candidates, JoinStep
from tidegate.plan.nodes import TemporalJoin
from tidegate.plan.windows import MILLISECOND

_VALID_FROM = HIDDEN + "valid from"
_KNOWN_FROM = HIDDEN + "known from"


class TemporalJoinStep(JoinStep):
    """A version behind its watermark is late for the rows before that, and holds for the rest."""

    def __init__(self, node: TemporalJoin, context: Context) -> None:
        super().__init__(node, context)
        self._left_time, self._right_time = node.left_time, node.right_time
        self._keys = self.keeps("keys", KeyedStore())
        self._versions = self.keeps("versions", KeyedLists())
        self._successions = self.keeps("successions", TimerIndex())
        self._probes = self.keeps("probes", TimerIndex())

    def process(self, *batches: Batch) -> Batch:
        left, right = batches
        progress = least([left.progress, right.progress])
        if right.rows is not None:
            self._add_versions(right.rows)
        if left.rows is not None:
            self._probes.push(self.waiting_until_past(left.rows, self._left_time))
        due = self._probes.pop(progress.watermark)
        rows = None if due is None else self._answers(released(due, progress))
        if (succeeded := self._successions.pop(progress.watermark)) is not None:
            slots = distinct(integers(succeeded[SLOT]))
            current = self._versions_at(slots, np.full(len(slots), progress.watermark))
            self._versions.drop_before(slots, current)
        return emit(self.node, rows, progress.held_back(MILLISECOND))

    def _add_versions(self, rows: pl.DataFrame) -> None:
        times, met = integers(rows[self._right_time]), watermarks_met(rows)
        self.context.set_aside.late(integers(rows[EVENT])[times < met])
        known = np.maximum(times, met)
        groups = group_rows(self.keys(rows, left=False))
        slots, _ = self._keys.insert(groups.keys)
        rows = with_arrays(untracked(rows), {_VALID_FROM: times, _KNOWN_FROM: known})
        self._versions.insert(slots, groups.counts, taken(rows, groups.order), _VALID_FROM)
        self._successions.push(pl.DataFrame({SLOT: groups.spread(slots), DUE: known}))

    def _answers(self, probes: pl.DataFrame) -> pl.DataFrame | None:
        keys = self.keys(probes, left=True)
        slots = self._keys.find(keys)
        known = np.flatnonzero((slots != ABSENT) & self.can_match(keys))
        positions = np.full(probes.height, ABSENT)
        positions[known] = self._versions_at(slots[known], integers(probes[self._left_time])[known])
        counts = (positions != ABSENT).astype(np.int64)
        return self.joined(probes, Candidates(positions, counts, self._versions.rows.read))

    def _versions_at(self, slots: Ints, times: Ints) -> Ints:
        """Return the position of the last version that was valid and known at each time."""
        starts, _ = self._versions.bounds(slots)
        positions = self._versions.search(slots, _VALID_FROM, times, past=True) - 1
        known_from = self._versions.rows.array(_KNOWN_FROM)
        unsure = np.arange(len(slots))
        while len(unsure := unsure[positions[unsure] >= starts[unsure]]):
            unsure = unsure[known_from[positions[unsure]] > times[unsure]]
            positions[unsure] -= 1
        return np.where(positions < starts, ABSENT, positions)

"""The keys of a rule: the last row of each, its clock, and whose companion's rows concern it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, repeat

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct, integers, owners, ranges, runs
from tidegate.engines.embedded.progress import NO_WATERMARK
from tidegate.engines.embedded.state.columns import grown
from tidegate.engines.embedded.steps.occasions.memory import BEFORE, Memory, coded

_AFTER = 2**31


class Subjects:
    """Beside the memory of their rows, it has arrays by slot. A partner is a companion's slot."""

    def __init__(self, memory: Memory, companions: int) -> None:
        self.memory = memory
        self.clocks = np.zeros(0, np.int64)
        self.partners = [np.zeros(0, np.int64) for _ in range(companions)]
        self._members = [defaultdict[int, set[int]](set) for _ in range(companions)]
        self._count = 0
        """No key is ever removed, so the slots are those under this."""

    def __len__(self) -> int:
        return self._count

    def slots_of(self, keys: pl.Series) -> Ints:
        slots = self.memory.slots_of(keys)
        self._make_room(len(self.memory.store))
        return slots

    def concerned(
        self, companion: int, theirs: tuple[Ints, Ints], own: tuple[Ints, Ints, Ints]
    ) -> tuple[Ints, Ints]:
        """Return each pair of a subject and a companion's row that it is partnered with by then.

        `theirs` are the slots and places of those rows. `own` are the slots, places and partners of
        the subjects' rows in this round.
        """
        members = self._members[companion]
        found = map(members.get, distinct(theirs[0]).tolist(), repeat(()))
        earlier = np.fromiter(chain.from_iterable(found), np.int64)
        known = earlier, np.full(len(earlier), BEFORE), self.partners[companion][earlier]
        slots, starts, partners = map(np.concatenate, zip(known, own, strict=True))
        order = np.argsort(coded(slots, starts))
        slots, starts, partners = slots[order], starts[order], partners[order]
        ends = np.where(np.diff(slots, append=-1) == 0, np.roll(starts, -1), _AFTER)
        order = np.argsort(codes := coded(*theirs))
        first, last = (codes[order].searchsorted(coded(partners, x)) for x in (starts, ends))
        return slots[owners(last - first)], order[ranges(first, last - first)]

    def settle(self, slots: Ints, partners: Sequence[Ints]) -> None:
        """Take the partners that the round's rows name, of which each subject's last stands."""
        order = np.argsort(slots, kind="stable")
        starts, counts = runs(slots[order])
        last = order[starts + counts - 1]
        self._pair(slots[last], [each[last] for each in partners])

    def save(self) -> pl.DataFrame:
        arrays = [self.clocks, *self.partners]
        return pl.DataFrame({str(n): each[: self._count] for n, each in enumerate(arrays)})

    def load(self, saved: pl.DataFrame) -> None:
        clocks, *partners = map(integers, saved)
        self._make_room(saved.height)
        self.clocks[: saved.height] = clocks
        self._pair(np.arange(saved.height), partners)

    def _make_room(self, count: int) -> None:
        self.clocks = grown(self.clocks, count)
        self.clocks[self._count : count] = NO_WATERMARK
        self.partners = [grown(each, count) for each in self.partners]
        for each in self.partners:
            each[self._count : count] = -1
        self._count = count

    def _pair(self, slots: Ints, partners: Sequence[Ints]) -> None:
        for members, old, new in zip(self._members, self.partners, partners, strict=True):
            moved = old[slots] != new
            changes = (each[moved].tolist() for each in (slots, old[slots], new))
            for slot, left, joined in zip(*changes, strict=True):
                members[left].discard(slot)
                members[joined].add(slot)
            old[slots] = new

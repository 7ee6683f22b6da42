"""The moments at which each group changes, and counts that follow them."""

from collections.abc import Callable

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, lengths, run_heads
from tidegate.engines.embedded.groups import Groups, group_rows
from tidegate.engines.embedded.state import Counts, KeyedStore
from tidegate.engines.embedded.steps.base import Step
from tidegate.frozen import cached_property, frozen


@frozen
class Cells:
    """One cell for each group and each moment at which it changes: group by group, in order."""

    groups: Groups
    moments: Ints

    def __len__(self) -> int:
        return len(self._starts)

    @cached_property
    def _heads(self) -> Mask:
        heads = run_heads(self.moments[self.groups.order])
        heads[self.groups.starts] = True
        return heads

    @cached_property
    def _starts(self) -> Ints:
        return np.flatnonzero(self._heads)

    @cached_property
    def _lasts(self) -> Ints:
        return np.append(self._starts[1:] - 1, len(self.moments) - 1)

    @cached_property
    def of_changes(self) -> Ints:
        cells = np.empty(len(self.moments), np.int64)
        cells[self.groups.order] = np.cumsum(self._heads) - 1
        return cells

    @cached_property
    def owners(self) -> Ints:
        """The group of each cell."""
        return self.groups.numbers[self._starts]

    @cached_property
    def firsts(self) -> Ints:
        """The first cell of each group."""
        return self._starts.searchsorted(self.groups.starts)

    @cached_property
    def ends(self) -> Ints:
        return self.firsts + lengths(self.firsts, len(self))

    @cached_property
    def causes(self) -> Ints:
        """The last change of each cell."""
        return self.groups.order[self._lasts]

    def totals(self, deltas: Ints, before: Ints) -> Ints:
        """Return each group's total after each of its cells, given what each change adds."""
        return running_totals(deltas[self.groups.order], before, self.groups).take(self._lasts)


def running_totals(deltas: Ints, before: Ints, groups: Groups) -> Ints:
    """Add up within each group, from `before`, for rows taken in the groups' order."""
    totals = np.cumsum(deltas)
    totals += (before - totals[groups.starts] + deltas[groups.starts])[groups.numbers]
    return totals


class Tally:
    """A total for each key, and the moments at which it starts or stops passing a test."""

    def __init__(self, step: Step, name: str, passes: Callable[[Ints], Mask]) -> None:
        self._keys = step.keeps(f"{name}/tallied", KeyedStore())
        self._totals = step.keeps(f"{name}/totals", Counts())
        self._passes = passes

    def turns(self, keys: pl.DataFrame, deltas: Ints, moments: Ints) -> tuple[Ints, Ints]:
        """Return the rows at which a key turns, in order, and 1 or -1 for which way."""
        cells = Cells(group_rows(keys), moments)
        slots, _ = self._keys.insert(cells.groups.keys)
        before = self._totals[slots]
        totals = cells.totals(deltas, before)
        self._totals[slots] = last = totals[cells.ends - 1]
        self._keys.remove(slots[last == 0])
        passes = self._passes(totals)
        passed = np.roll(passes, 1)
        passed[cells.firsts] = self._passes(before)
        signs = np.zeros(len(deltas), np.int64)
        signs[cells.causes] = passes.astype(np.int64) - passed
        turning = np.flatnonzero(signs)
        return turning, signs[turning]

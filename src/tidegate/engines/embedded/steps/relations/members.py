"""The rows that each group of a relation holds, and how long each stays within a round."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, integers, owners, ranges, runs, stable_order
from tidegate.columnar.frames import NO_ROW, end_to_end, filtered, taken, with_arrays
from tidegate.engines.embedded.batch import HIDDEN, ROW
from tidegate.engines.embedded.state import Counts, KeyedLists
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.relations.changes import Changes, places_in
from tidegate.frozen import frozen

_HELD = HIDDEN + "held"


@frozen
class Axis:
    """Whole numbers along which a round passes. Each group has a stretch of them, and a slot."""

    slots: Ints
    firsts: Ints
    ends: Ints
    groups: Ints
    """The group of each change."""
    places: Ints
    """Where each change stands."""

    def stays(self, changes: Changes) -> tuple[Ints, Ints]:
        """Return from where, and until where, the row of each insertion is held."""
        inserted, endings = changes.insertions, changes.endings
        upper = np.where(endings == NO_ROW, self.ends[self.groups[inserted]], self.places[endings])
        return self.places[inserted], upper


@frozen
class Lives:
    """Rows, the oldest of each group first. Each is held from `lower` until just before `upper`."""

    rows: pl.DataFrame
    groups: Ints
    lower: Ints
    upper: Ints

    def only(self, wanted: Mask) -> "Lives":
        rows = filtered(self.rows, wanted)
        return Lives(rows, self.groups[wanted], self.lower[wanted], self.upper[wanted])

    def __add__(self, later: "Lives") -> "Lives":
        return Lives(
            end_to_end([self.rows, later.rows]),
            np.append(self.groups, later.groups),
            np.append(self.lower, later.lower),
            np.append(self.upper, later.upper),
        )


class Members:
    """A list for each slot, by `ROW`. A deleted row stays as a gap until gaps are the most."""

    def __init__(self, step: Step, name: str, columns: Sequence[str]) -> None:
        self._columns = [*columns, ROW]
        self._lists = step.keeps(f"{name}/members", KeyedLists())
        self.counts = step.keeps(f"{name}/counts", Counts())

    def lives(self, changes: Changes, axis: Axis, wanted: Ints | None = None) -> Lives:
        """Return the rows that the round inserts, and those held before in `wanted` groups."""
        inserted = taken(changes.rows[self._columns], changes.insertions)
        fresh = Lives(inserted, axis.groups[changes.insertions], *axis.stays(changes))
        wanted = np.arange(len(axis.slots)) if wanted is None else wanted
        held, lists = self._read(axis.slots[wanted])
        if held is None:
            return fresh
        own, leaving = wanted[lists], changes.departures
        leaving = leaving[np.argsort(changes.numbers[leaving])]
        found = places_in(changes.numbers[leaving], integers(held[ROW]))
        until = axis.ends[own]
        until[found != NO_ROW] = axis.places[leaving[found[found != NO_ROW]]]
        return Lives(held, own, axis.firsts[own], until) + fresh

    def update(self, changes: Changes, axis: Axis) -> None:
        slots, leaving = axis.slots, changes.departures
        if len(leaving):
            groups = axis.groups[leaving]
            places = self._lists.search(slots[groups], ROW, changes.numbers[leaving], past=False)
            self._lists.rows.array(_HELD)[places] = 0
            self.counts[slots] -= np.bincount(groups, minlength=len(slots))
            if len(sparse := slots[self._lists.counts(slots) > 2 * self.counts[slots]]):
                self.replace(sparse, *self._read(sparse))
        staying = changes.insertions[changes.endings == NO_ROW]
        self._add(slots, taken(changes.rows[self._columns], staying), axis.groups[staying])

    def replace(self, slots: Ints, rows: pl.DataFrame | None, groups: Ints) -> None:
        """Have these slots hold only some rows. For `update`, a group's must be by `ROW`."""
        self._lists.drop_before(slots, self._lists.bounds(slots)[1])
        self.counts[slots] = 0
        if rows is not None:
            self._add(slots, rows[self._columns], groups)

    def _add(self, slots: Ints, rows: pl.DataFrame, groups: Ints) -> None:
        if rows.height:
            order = stable_order(groups)
            starts, counts = runs(groups[order])
            added = with_arrays(taken(rows, order), {_HELD: np.ones(rows.height, np.int64)})
            self._lists.append(own := slots[groups[order[starts]]], counts, added)
            self.counts[own] += counts

    def _read(self, slots: Ints) -> tuple[pl.DataFrame | None, Ints]:
        starts, ends = self._lists.bounds(slots)
        places = ranges(starts, ends - starts)
        held = self._lists.rows.array(_HELD)[places] > 0
        rows = self._lists.rows.read(places[held], self._columns) if held.any() else None
        return rows, owners(ends - starts)[held]

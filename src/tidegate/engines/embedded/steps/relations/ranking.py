"""The best rows of each group of a relation: ORDER BY with LIMIT, ranks, and COLLAPSE."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, inverse, places_in_runs, runs
from tidegate.columnar.frames import taken, with_arrays
from tidegate.engines.embedded.batch import AT, EVENT, TURN, WEIGHT, Batch
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.relations.cells import Cells
from tidegate.engines.embedded.steps.relations.changes import Changes
from tidegate.engines.embedded.steps.relations.contest import Contest
from tidegate.engines.embedded.steps.relations.intake import Intake
from tidegate.engines.embedded.steps.relations.members import Axis, Members
from tidegate.plan.nodes import TopN
from tidegate.plan.nodes.relations import only_grows

_FEWEST_SPARE = 16


class ChangingTopNStep(Step):
    """A round reads only a group's leaders: its best rows, and some to take their places.

    The rest are read when too many leaders have gone. Where no row is deleted, they are not kept.
    """

    def __init__(self, node: TopN, context: Context) -> None:
        super().__init__(node, context)
        self._node, columns = node, node.input.schema.names
        self._intake = Intake(self, "input", node.input)
        self._keys = self.keeps("keys", KeyedStore())
        self._leaders = Members(self, "leaders", columns)
        self._all = None if only_grows(node.input) else Members(self, "all", columns)

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        changes = self._intake.changes(batch.rows, batch.progress)
        return emit(self._node, self._changed(changes) if changes else None, batch.progress)

    def _changed(self, changes: Changes) -> pl.DataFrame:
        cells = Cells(group_rows(key_frame(changes.rows, self._node.keys)), changes.moments)
        slots, _ = self._keys.insert(cells.groups.keys)
        # Each group has one more place, for how it stood before the round.
        shifts, groups = np.arange(len(slots)), cells.owners[cells.of_changes]
        firsts, ends = cells.firsts + shifts, cells.ends + shifts + 1
        axis = Axis(slots, firsts, ends, groups, cells.of_changes + groups + 1)
        contest, whole = self._contest(changes, axis)
        rows, places, ranks = contest.best()
        lives, owners = contest.lives, contest.lives.groups[rows]
        kept = rows[places == ends[owners] - 1]
        if self._all:
            self._all.update(changes, axis)
            kept = self._next_leaders(contest, axis, whole, self._all.counts[slots])
        self._leaders.replace(slots, taken(lives.rows, kept), lives.groups[kept])
        self._keys.remove(slots[(self._all or self._leaders).counts[slots] == 0])

        shown = ranks >= self._node.skipped
        rows, places, ranks, owners = rows[shown], places[shown], ranks[shown], owners[shown]
        goes_on = (np.diff(rows, prepend=-1) == 0) & (np.diff(places, prepend=0) == 1)
        if self._node.rank:
            goes_on &= np.diff(ranks, prepend=0) == 0
        going = np.flatnonzero(~np.roll(goes_on, -1) & (places + 1 < ends[owners]))
        coming = np.flatnonzero(~goes_on & (places > firsts[owners]))
        given = np.append(going, coming)
        weights = np.repeat([-1, 1], [len(going), len(coming)])
        causes = cells.causes[places[given] - owners[given] - (weights > 0)]
        order = np.lexsort((inverse(contest.order)[rows[given]], weights, causes))
        given, hidden = given[order], {WEIGHT: weights[order]}
        if self._node.rank:
            hidden[self._node.rank] = ranks[given] + 1
        stamps = taken(changes.rows[[AT, TURN, EVENT]], causes[order])
        return with_arrays(taken(lives.rows, rows[given]).hstack(stamps.get_columns()), hidden)

    def _contest(self, changes: Changes, axis: Axis) -> tuple[Contest, Mask]:
        """Return it with the groups that have all their rows in it."""
        leaders = self._leaders.lives(changes, axis)
        contest = Contest(self._node, leaders, axis)
        whole = (self._all or self._leaders).counts[axis.slots] == self._leaders.counts[axis.slots]
        if self._all is None or whole.all() or not (short := ~whole & ~contest.is_settled()).any():
            return contest, whole
        enough = (leaders.lower == axis.firsts[leaders.groups]) & ~short[leaders.groups]
        lives = leaders.only(enough) + self._all.lives(changes, axis, np.flatnonzero(short))
        return Contest(self._node, lives, axis), whole | short

    def _next_leaders(self, contest: Contest, axis: Axis, whole: Mask, sizes: Ints) -> Ints:
        """A new row that is worse than all the leaders may also be worse than one of the rest."""
        groups = contest.groups
        known = whole[groups] | (np.arange(len(groups)) <= contest.last_held[groups])
        staying = np.flatnonzero(known & (contest.lives.upper[contest.order] == axis.ends[groups]))
        places = places_in_runs(runs(groups[staying])[1])
        # This many spare rows make reading the leaders cost about as much as choosing them again.
        spare = _FEWEST_SPARE + 2 * np.sqrt(sizes[groups[staying]])
        leaders: Ints = contest.order[staying[places < self._node.count + spare]]
        return leaders

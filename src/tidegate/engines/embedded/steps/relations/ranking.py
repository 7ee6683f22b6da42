"""The best rows of each group of a relation: ORDER BY with LIMIT, ranks, and COLLAPSE."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, lengths, runs, stable_order
from tidegate.columnar.frames import taken, with_arrays
from tidegate.engines.embedded.batch import AT, EVENT, ROW, TURN, WEIGHT, Batch
from tidegate.engines.embedded.groups import changes as differences
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.sorting import sort_order
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.steps.base import Context, Step, emit
from tidegate.engines.embedded.steps.relations.cells import Cells
from tidegate.engines.embedded.steps.relations.changes import Changes
from tidegate.engines.embedded.steps.relations.intake import Intake
from tidegate.engines.embedded.steps.relations.members import Axis, Lives, Members
from tidegate.plan.nodes import SortKey, TopN
from tidegate.plan.nodes.relations import only_grows


class ChangingTopNStep(Step):
    """Where no row is ever deleted, it keeps only the best."""

    def __init__(self, node: TopN, context: Context) -> None:
        super().__init__(node, context)
        self._node, self._grows = node, only_grows(node.input)
        self._order = [*node.order, SortKey(ROW, descending=node.keeps_last)]
        self._intake = Intake(self, "input", node.input)
        self._keys = self.keeps("keys", KeyedStore())
        self._members = Members(self, "input", node.input.schema.names)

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
        lives = self._members.lives(changes, axis)
        rows, places, ranks = self._best(lives, axis)
        owners = lives.groups[rows]
        if self._grows:
            kept = rows[places == ends[owners] - 1]
            self._members.replace(slots, taken(lives.rows, kept), lives.groups[kept])
        else:
            self._members.update(changes, axis)
        self._keys.remove(slots[self._members.counts[slots] == 0])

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
        order = np.lexsort((rows[given], ranks[given], weights, causes))
        given, hidden = given[order], {WEIGHT: weights[order]}
        if self._node.rank:
            hidden[self._node.rank] = ranks[given] + 1
        stamps = taken(changes.rows[[AT, TURN, EVENT]], causes[order])
        return with_arrays(taken(lives.rows, rows[given]).hstack(stamps.get_columns()), hidden)

    def _best(self, lives: Lives, axis: Axis) -> tuple[Ints, Ints, Ints]:
        """Return each row with each place at which it is among the best, and its rank there.

        Each group's places are halved again and again. A row drops out of a stretch once enough
        better ones are held throughout it.
        """
        rows = sort_order(lives.rows, self._order)
        peers = np.arange(len(rows))
        if self._node.method != "row_number":
            ranked = key_frame(lives.rows, [key.column for key in self._node.order])
            peers[rows] = np.cumsum(differences(taken(ranked, rows)))
        rows = rows[stable_order(lives.groups[rows])]
        lower, upper = axis.firsts[lives.groups[rows]], axis.ends[lives.groups[rows]]
        found = []
        while len(rows):
            steady = (lives.lower[rows] <= lower) & (lives.upper[rows] >= upper)
            ahead = self._ahead(steady, lower, peers[rows])
            able, single = ahead < self._node.count, upper - lower == 1
            given = able & single
            found.append((rows[given], lower[given], ahead[given]))
            able &= ~single
            middle = (lower + upper) // 2
            early, late = able & (lives.lower[rows] < middle), able & (lives.upper[rows] > middle)
            rows = np.append(rows[early], rows[late])
            lower = np.append(lower[early], middle[late])
            upper = np.append(middle[early], upper[late])
        rows, places, ranks = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(rows * int(axis.ends[-1]) + places)
        return rows[order], places[order], ranks[order]

    def _ahead(self, steady: np.ndarray, stretches: Ints, peers: Ints) -> Ints:
        """Count the steady rows before each row of a stretch. A dense rank counts ties once."""
        heads = np.diff(stretches, prepend=-1) != 0
        ties = np.flatnonzero(heads | (np.diff(peers, prepend=-1) != 0))
        counts = np.add.reduceat(steady, ties, dtype=np.int64)
        if self._node.method == "dense_rank":
            counts = np.minimum(counts, 1)
        before = np.cumsum(counts) - counts
        starts, sizes = runs(stretches[ties])
        return np.repeat(before - np.repeat(before[starts], sizes), lengths(ties, len(steady)))

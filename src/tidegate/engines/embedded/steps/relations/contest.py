"""Finds the best rows of each group at each point of a round."""

import numpy as np

from tidegate.columnar.arrays import Ints, Mask, lengths, run_heads, runs, stable_order
from tidegate.columnar.frames import taken
from tidegate.engines.embedded.batch import ROW
from tidegate.engines.embedded.groups import changes, key_frame
from tidegate.engines.embedded.sorting import sort_order
from tidegate.engines.embedded.steps.relations.members import Axis, Lives
from tidegate.frozen import cached_property
from tidegate.plan.nodes import SortKey, TopN


class Contest:
    """`order` lists the rows of `lives` group by group, the best first."""

    def __init__(self, node: TopN, lives: Lives, axis: Axis) -> None:
        self._node, self.lives, self._axis = node, lives, axis
        order = sort_order(lives.rows, [*node.order, SortKey(ROW, descending=node.keeps_last)])
        self._peers = np.arange(len(order))
        if node.method != "row_number":
            ranked = key_frame(lives.rows, [key.column for key in node.order])
            self._peers[order] = np.cumsum(changes(taken(ranked, order)))
        self.order = order[stable_order(lives.groups[order])]
        self.groups = lives.groups[self.order]

    @cached_property
    def last_held(self) -> Ints:
        """For each group, where in `order` the worst row is that it held before, or -1."""
        held = np.flatnonzero(self.lives.lower[self.order] == self._axis.firsts[self.groups])
        last = np.full(len(self._axis.slots), -1)
        last[self.groups[held]] = held
        return last

    def is_settled(self) -> Mask:
        """Mark the groups in which no row can be among the best that is worse than all held."""
        lower, upper = self._axis.firsts[self.groups], self._axis.ends[self.groups]
        ahead = np.append(self._ahead(self.order, lower, upper), 0)
        return np.asarray(ahead[self.last_held] >= max(self._node.count, 1))

    def best(self) -> tuple[Ints, Ints, Ints]:
        """Return each row with each place at which it is among the best, and its rank there.

        Each group's places are halved again and again. A row drops out of a stretch once enough
        better ones are held throughout it.
        """
        lives, rows = self.lives, self.order
        lower, upper = self._axis.firsts[self.groups], self._axis.ends[self.groups]
        found = []
        while len(rows):
            ahead = self._ahead(rows, lower, upper)
            able, single = ahead < self._node.count, upper - lower == 1
            given, able = able & single, able & ~single
            found.append((rows[given], lower[given], ahead[given]))
            middle = (lower + upper) // 2
            early, late = able & (lives.lower[rows] < middle), able & (lives.upper[rows] > middle)
            rows = np.append(rows[early], rows[late])
            lower = np.append(lower[early], middle[late])
            upper = np.append(middle[early], upper[late])
        rows, places, ranks = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(rows * int(self._axis.ends[-1]) + places)
        return rows[order], places[order], ranks[order]

    def _ahead(self, rows: Ints, lower: Ints, upper: Ints) -> Ints:
        """Count the ranks before each row that are taken throughout its stretch of places."""
        steady = (self.lives.lower[rows] <= lower) & (self.lives.upper[rows] >= upper)
        ties = np.flatnonzero(run_heads(lower, self._peers[rows]))
        counts = np.add.reduceat(steady, ties, dtype=np.int64)
        if self._node.method == "dense_rank":
            counts = np.minimum(counts, 1)
        before = np.cumsum(counts) - counts
        starts, sizes = runs(lower[ties])
        return np.repeat(before - np.repeat(before[starts], sizes), lengths(ties, len(rows)))

"""A join of two relations. Each change meets the rows that the other side holds at that point."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, integers, inverse
from tidegate.columnar.frames import end_to_end, stacked, taken, with_arrays
from tidegate.engines.embedded.batch import (
    AT,
    CHANGE_COLUMNS,
    EVENT,
    HIDDEN,
    ROW,
    TURN,
    WEIGHT,
    Batch,
    in_order_of,
)
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.progress import least
from tidegate.engines.embedded.state import KeyedStore
from tidegate.engines.embedded.steps.base import Context, emit
from tidegate.engines.embedded.steps.joins.base import Candidates, JoinStep
from tidegate.engines.embedded.steps.relations.cells import Tally
from tidegate.engines.embedded.steps.relations.changes import Changes, moment_numbers, stamped
from tidegate.engines.embedded.steps.relations.intake import Intake
from tidegate.engines.embedded.steps.relations.members import Axis, Members
from tidegate.plan.nodes import Node, TableJoin

_SEQUENCE = HIDDEN + "sequence"
_STAMPS = [WEIGHT, AT, TURN, EVENT, _SEQUENCE]


class _Side:
    """A row scores 1 while it is held, and 2 for each partner. That tells when it is alone."""

    def __init__(self, step: JoinStep, name: str, source: Node, *, alone: bool, semi: bool) -> None:
        self.source, self.number = source, HIDDEN + name
        self.intake = Intake(step, name, source)
        self.members = Members(step, name, source.schema.names)
        self.tally = Tally(step, name, _has_partner if semi else _is_alone) if alone else None


class ChangingJoinStep(JoinStep):
    def __init__(self, node: TableJoin, context: Context) -> None:
        super().__init__(node, context)
        self._gives_both, self.gives_pairs, semi = self.gives_pairs, True, node.kind == "semi"
        self._sides = (
            _Side(self, "left", node.left, alone=semi or node.keeps_unmatched_left, semi=semi),
            _Side(self, "right", node.right, alone=node.keeps_unmatched_right, semi=False),
        )
        self._keys = self.keeps("keys", KeyedStore())

    def process(self, *batches: Batch) -> Batch:
        progress = least([batch.progress for batch in batches])
        left, right = (
            side.intake.changes(batch.rows, progress)
            for side, batch in zip(self._sides, batches, strict=True)
        )
        return emit(self.node, self._changed(left, right) if left or right else None, progress)

    def _changed(self, left: Changes, right: Changes) -> pl.DataFrame | None:
        keys = end_to_end([self.keys(left.rows, left=True), self.keys(right.rows, left=False)])
        groups = group_rows(keys)
        slots, _ = self._keys.insert(groups.keys)
        # Deletions go first, so that no pair is made of a row that comes and one that goes.
        stamps = end_to_end([each.rows[[WEIGHT, TURN, AT]] for each in (left, right)])
        sequence = inverse(np.lexsort([integers(column) for column in stamps]))
        owners, stretch = groups.spread(np.arange(len(slots))), keys.height + 1
        firsts, able = np.arange(len(slots)) * stretch, self.can_match(keys)
        places = firsts[owners] + sequence + 1
        parts = slice(len(left)), slice(len(left), None)
        axes = [Axis(slots, firsts, firsts + stretch, owners[p], places[p]) for p in parts]
        changes = left, right
        own = [
            with_arrays(each.rows, {_SEQUENCE: sequence[part], side.number: each.numbers})
            for side, each, part in zip(self._sides, changes, parts, strict=True)
        ]
        pairs = stacked(
            self._pairs(self._sides[a], changes[a], axes[a], own[b], axes[b], able[parts[b]])
            for a, b in ((0, 1), (1, 0))
        )
        for side, each, axis in zip(self._sides, changes, axes, strict=True):
            side.members.update(each, axis)
        self._keys.remove(slots[sum(side.members.counts[slots] for side in self._sides) == 0])
        return self._results(own, pairs)

    def _pairs(
        self,
        side: _Side,
        changes: Changes,
        axis: Axis,
        probes: pl.DataFrame,
        theirs: Axis,
        able: Mask,
    ) -> pl.DataFrame | None:
        """Pair each row of a side with the other side's changes that come while it is held."""
        if not able.any():
            return None
        order = np.flatnonzero(able)[np.argsort(theirs.places[able])]
        lives = side.members.lives(changes, axis, np.unique(theirs.groups[order]))
        starts, ends = (theirs.places[order].searchsorted(x) for x in (lives.lower, lives.upper))
        candidates = Candidates(starts, ends - starts, lambda found: taken(probes, order[found]))
        return self.pairs(lives.rows.rename({ROW: side.number}), candidates)[0]

    def _results(self, own: list[pl.DataFrame], pairs: pl.DataFrame | None) -> pl.DataFrame | None:
        parts = []
        if pairs is not None:
            pairs = in_order_of(pairs, _SEQUENCE)
            if self._gives_both:
                parts.append(stamped(pairs, {ROW: integers(pairs[self._sides[0].number])}))
        for side, other, rows in zip(self._sides, self._sides[::-1], own, strict=True):
            if (alone := _alone(side, rows, pairs)) is not None:
                parts.append(self.padded(alone, other.source) if self._gives_both else alone)
        columns = [*self.node.schema.names, *CHANGE_COLUMNS, EVENT, _SEQUENCE]
        given = stacked(part[columns] for part in parts)
        return None if given is None else in_order_of(given, _SEQUENCE)


def _alone(side: _Side, own: pl.DataFrame, pairs: pl.DataFrame | None) -> pl.DataFrame | None:
    """Return the changes to those of a side's rows that are given without a partner."""
    if side.tally is None:
        return None
    scores = [own[[*side.source.schema.names, side.number, *_STAMPS]]]
    if pairs is not None:
        scores.append(stamped(pairs, {WEIGHT: 2 * integers(pairs[WEIGHT])}))
    if not (rows := in_order_of(end_to_end(scores), _SEQUENCE)).height:
        return None
    keys = key_frame(rows, [side.number])
    turning, signs = side.tally.turns(keys, integers(rows[WEIGHT]), moment_numbers(rows))
    return stamped(taken(rows, turning), {WEIGHT: signs, ROW: integers(rows[side.number])[turning]})


def _is_alone(scores: Ints) -> Mask:
    return np.asarray(scores == 1)


def _has_partner(scores: Ints) -> Mask:
    return scores > 1

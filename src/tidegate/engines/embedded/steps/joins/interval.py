"""Joins rows whose times lie within a bound of one another."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask, distinct, integers, inverse, ranges
from tidegate.columnar.frames import stacked, taken, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import POSITION
from tidegate.engines.embedded.batch import (
    EVENT,
    HIDDEN,
    Batch,
    in_order_of,
    untracked,
    watermarks_met,
)
from tidegate.engines.embedded.groups import group_rows
from tidegate.engines.embedded.progress import Progress, least
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, Number, TimerIndex
from tidegate.engines.embedded.state.store import SLOT
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, emit, released
from tidegate.engines.embedded.steps.joins.base import FATE, UNMATCHED, Candidates, JoinStep
from tidegate.frozen import frozen
from tidegate.plan.nodes import IntervalJoin, Node
from tidegate.plan.windows import MILLISECOND

_TIME = HIDDEN + "join time"
_ARRIVAL = HIDDEN + "arrival"


@frozen
class _Side:
    is_left: bool
    node: Node
    time: str
    lower: int
    upper: int
    """A partner's time, less this side's, lies from `lower` to `upper`."""
    rows: KeyedLists
    expiries: TimerIndex
    positions: Number

    @property
    def lifetime(self) -> int:
        return max(self.upper, 0)


@frozen
class _Arrived:
    rows: pl.DataFrame
    slots: Ints
    positions: Ints
    can_match: Mask


class IntervalJoinStep(JoinStep):
    """A row pairs, as it comes, with the rows that came before it and have not expired.

    It expires once the watermark is past its last possible partner, and is late if that was so when
    it came. An outer join's row without a partner comes out when it expires.
    """

    def __init__(self, node: IntervalJoin, context: Context) -> None:
        super().__init__(node, context)
        self._keys = self.keeps("keys", KeyedStore())
        self._left = self._side("left", node.left, node.left_time, node.lower, node.upper)
        self._right = self._side("right", node.right, node.right_time, -node.upper, -node.lower)

    def process(self, *batches: Batch) -> Batch:
        progress = least([batch.progress for batch in batches])
        left, right = self._left, self._right
        arrivals = [self._store(left, batches[0].rows), self._store(right, batches[1].rows)]
        parts = [
            self._probe(left, right, arrivals[0]),
            self._probe(right, left, arrivals[1]),
            self._expire(left, right, progress),
            self._expire(right, left, progress),
        ]
        columns = [*self.node.schema.names, EVENT]
        rows = stacked(part[columns] for part in parts if part is not None)
        if rows is not None:
            rows = in_order_of(rows, EVENT)
        # A window closes a millisecond before its end, and an expiry comes just after its time.
        hold = max(left.lifetime, right.lifetime) + 2 * MILLISECOND
        return emit(self.node, rows, progress.held_back(hold))

    def _side(self, name: str, node: Node, time: str, lower: int, upper: int) -> _Side:
        return _Side(
            name == "left",
            node,
            time,
            lower,
            upper,
            self.keeps(f"{name} rows", KeyedLists()),
            self.keeps(f"{name} expiries", TimerIndex()),
            self.keeps(f"{name} positions", Number()),
        )

    def _store(self, side: _Side, rows: pl.DataFrame | None) -> _Arrived | None:
        if rows is not None:
            expired = integers(rows[side.time]) + side.lifetime < watermarks_met(rows)
            rows = self.without_late(rows, expired)
        if rows is None or not rows.height:
            return None
        keys, times = self.keys(rows, left=side.is_left), integers(rows[side.time])
        groups = group_rows(keys)
        slots, _ = self._keys.insert(groups.keys)
        extra = {
            _TIME: times,
            # Of two rows with the same event, the left one counts as the earlier.
            _ARRIVAL: 2 * integers(rows[EVENT]) + (not side.is_left),
            POSITION: side.positions.take(rows.height),
            FATE: np.full(rows.height, UNMATCHED),
        }
        stored = taken(with_arrays(untracked(rows), extra), groups.order)
        positions = side.rows.insert(slots, groups.counts, stored, _TIME)[inverse(groups.order)]
        slots = groups.spread(slots)
        side.expiries.push(pl.DataFrame({SLOT: slots, DUE: times + (side.lifetime + 1)}))
        return _Arrived(rows, slots, positions, self.can_match(keys))

    def _probe(self, side: _Side, other: _Side, arrived: _Arrived | None) -> pl.DataFrame | None:
        if arrived is None:
            return None
        rows, slots, partners = arrived.rows, arrived.slots, other.rows.rows
        times = integers(rows[side.time])
        earliest = np.maximum(times + side.lower, watermarks_met(rows) - other.lifetime)
        starts = other.rows.search(slots, _TIME, earliest, past=False)
        ends = other.rows.search(slots, _TIME, times + side.upper, past=True)
        arrivals = side.rows.rows.array(_ARRIVAL)[arrived.positions]
        candidates = Candidates(
            starts,
            np.maximum(ends - starts, 0) * arrived.can_match,
            lambda positions: partners.read(positions, other.node.schema.names),
            lambda own, positions: partners.array(_ARRIVAL)[positions] < arrivals[own],
            partners.array(FATE),
        )
        computed = with_arrays(untracked(rows), {EVENT: integers(rows[EVENT]) | 1})
        pairs, fates = self.pairs(computed, candidates)
        np.maximum.at(side.rows.rows.array(FATE), arrived.positions, fates)
        return pairs

    def _expire(self, side: _Side, other: _Side, progress: Progress) -> pl.DataFrame | None:
        if (due := side.expiries.pop(progress.watermark)) is None:
            return None
        slots, stored = distinct(integers(due[SLOT])), side.rows.rows
        starts, _ = side.rows.bounds(slots)
        cuts = side.rows.search(slots, _TIME, progress.watermark - side.lifetime, past=False)
        side.rows.drop_before(slots, cuts)
        self._keys.remove(slots[side.rows.counts(slots) + other.rows.counts(slots) == 0])
        expired = ranges(starts, cuts - starts)
        alone = expired[self.gives_alone(stored.array(FATE)[expired], left=side.is_left)]
        if not len(alone):
            return None
        alone = alone[np.lexsort((stored.array(POSITION)[alone], stored.array(_TIME)[alone]))]
        rows = with_arrays(
            stored.read(alone), {DUE: stored.array(_TIME)[alone] + side.lifetime + 1}
        )
        return self.padded(released(rows, progress), other.node)

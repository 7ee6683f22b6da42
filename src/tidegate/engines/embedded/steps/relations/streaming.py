"""The steps that turn a relation back into a stream."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, owners, ranges, stable_order
from tidegate.columnar.frames import end_to_end, filtered, stacked, taken, with_arrays
from tidegate.diagnostics import run_error
from tidegate.engines.embedded.batch import AT, EVENT, HIDDEN, TURN, WEIGHT, Batch
from tidegate.engines.embedded.groups import group_rows, key_frame
from tidegate.engines.embedded.progress import END_OF_TIME, Progress
from tidegate.engines.embedded.sorting import ascending, sort_order, sorted_rows
from tidegate.engines.embedded.state import TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, soonest
from tidegate.engines.embedded.steps.relations.cadences import Clock
from tidegate.engines.embedded.steps.relations.cells import running_totals
from tidegate.engines.embedded.steps.relations.changes import (
    AFTERMATH,
    DAWN,
    OLD_NEWS,
    Changes,
    by_moment,
    moment_numbers,
    moment_order,
    stamped,
)
from tidegate.engines.embedded.steps.relations.intake import Gate, Numbering
from tidegate.engines.embedded.steps.relations.members import Axis, Members
from tidegate.engines.embedded.steps.relations.origins import Evaluated, moments_of
from tidegate.frozen import frozen
from tidegate.plan.nodes.relations import DELETE, INSERT, UPDATE, Streamed, origins, periods
from tidegate.plan.polars_types import INSTANT
from tidegate.plan.windows import MILLISECOND

MAX_REPORTED = 50_000_000
"""For one round of input, all of whose results are in memory together."""

_MOMENT = HIDDEN + "moment"
_ONLY_GROUP = np.zeros(1, np.int64)


@frozen
class _Passed:
    """The instants that a round completes, and the evaluations in them but for the clock's."""

    first: int
    last: int
    moments: pl.DataFrame | None
    origins: list[Evaluated]


class _StreamingStep(Step):
    """It also reads the relation's origins, which say when it is evaluated, and until when."""

    def __init__(self, node: Streamed, context: Context) -> None:
        super().__init__(node, context)
        self.node, self.sources = node, (node.input, *origins(node.input))
        self.gate, self._evaluations = Gate(self, "input"), Gate(self, "evaluations")
        self._from_the_start = self.keeps("from the start", TimerIndex())

    def process(self, *batches: Batch) -> Batch:
        batch, progress, since = batches[0], batches[0].progress, self.gate.watermark.value
        evaluated = [each for each in batches[1:] if isinstance(each, Evaluated)]
        until = max(each.last for each in evaluated) if progress.ended else progress.watermark - 1
        changes = self.gate.passed(batch.rows, progress)
        moments = self._evaluations.passed(stacked(each.moments for each in evaluated), progress)
        if changes is not None and changes[AT][0] == DAWN:
            early = filtered(changes, changes[AT] == DAWN)
            self._from_the_start.push(stamped(early, {DUE: END_OF_TIME}))
        changes, moments = _between(changes, until), _between(moments, until)
        moments = stacked(moments_of(each) for each in (changes, moments))
        if moments is not None:
            moments = by_moment(moments)
            if (waited := self._from_the_start.pop(END_OF_TIME)) is not None:
                waited = stamped(waited, {AT: moments[AT][0], TURN: moments[TURN][0]})
                changes = stacked([waited, changes])
        rows = self.reported(changes, _Passed(since, until, moments, evaluated))
        return Batch(self._timed(rows, progress), progress.held_back(MILLISECOND))

    def reported(self, changes: pl.DataFrame | None, passed: _Passed) -> pl.DataFrame | None:
        """Return rows with their `AT`."""
        raise NotImplementedError

    def _timed(self, rows: pl.DataFrame | None, progress: Progress) -> pl.DataFrame | None:
        if rows is None or not rows.height:
            return None
        instant, *others = self.node.schema.names
        columns = [rows[AT].cast(INSTANT).alias(instant), *(rows[name] for name in others)]
        return with_arrays(pl.DataFrame(columns), {EVENT: progress.reached(integers(rows[AT]) + 1)})


def _between(rows: pl.DataFrame | None, until: int) -> pl.DataFrame | None:
    if rows is None:
        return None
    first, end = integers(rows[AT]).searchsorted([DAWN, until], "right")
    return rows[first:end] if first < end else None


class _DifferenceStep(_StreamingStep):
    """Rows that are equal cancel, where one goes in the moment in which another comes."""

    def reported(self, changes: pl.DataFrame | None, passed: _Passed) -> pl.DataFrame | None:
        if changes is None:
            return None
        rows = with_arrays(changes, {_MOMENT: moment_numbers(changes)})
        if (integers(rows[WEIGHT]) < 0).any():
            groups = group_rows(key_frame(rows, [_MOMENT, *self.node.columns]))
            weights = integers(rows[WEIGHT])[groups.order]
            net = np.add.reduceat(weights, groups.starts)[groups.numbers]
            alike = weights * net > 0
            kept = alike & (running_totals(alike * 1, 0 * groups.starts, groups) <= np.abs(net))
            rows = taken(rows, np.sort(groups.order[kept]))
        inserts = integers(rows[WEIGHT]) > 0
        if self.node.mode == "insertion":
            rows = filtered(rows, inserts & (integers(rows[TURN]) > AFTERMATH))
        elif self.node.mode == "deletion":
            rows = filtered(rows, ~inserts & (integers(rows[TURN]) != OLD_NEWS))
        elif rows.height:
            rows = self._with_operations(rows, inserts)
        return sorted_rows(rows, [*ascending([_MOMENT, WEIGHT]), *self.node.order])

    def _with_operations(self, rows: pl.DataFrame, inserts: np.ndarray) -> pl.DataFrame:
        replaced = np.zeros(rows.height, bool)
        if self.node.key is not None:
            groups = group_rows(key_frame(rows, [_MOMENT, *self.node.key]))
            come = np.add.reduceat(inserts[groups.order], groups.starts, dtype=np.int64)
            replaced = (groups.spread(come * (groups.counts - come))) > 0
        operations = pl.Series(self.node.operation, [DELETE, INSERT, UPDATE])
        rows = rows.hstack([operations.gather(inserts * (1 + replaced))])
        return filtered(rows, inserts | ~replaced)


class _WholeStep(_StreamingStep):
    def __init__(self, node: Streamed, context: Context) -> None:
        super().__init__(node, context)
        self._numbering = Numbering(self, "input", node.input)
        self._members = Members(self, "input", node.input.schema.names)
        self._clocks = [
            (self.sources.index(origin, 1) - 1, Clock(period, context.zone))
            for origin, period in periods(node.input)
        ]

    def due(self) -> int | None:
        dues, watermark = [super().due()], self.gate.watermark.value
        if watermark < END_OF_TIME and self._members.counts[_ONLY_GROUP].any():
            dues += (clock.next(watermark) + 1 for _, clock in self._clocks)
        return soonest(dues)

    def reported(self, changes: pl.DataFrame | None, passed: _Passed) -> pl.DataFrame | None:
        numbered = self._numbering.changes(changes)
        ticks = (
            self._ticks(
                clock, numbered, max(passed.first, passed.origins[place].first), passed.last
            )
            for place, clock in self._clocks
        )
        if (moments := stacked([passed.moments, *ticks])) is None:
            return None
        moments = moments_of(by_moment(moments))
        assert moments is not None
        moments = filtered(moments, integers(moments[TURN]) > AFTERMATH)
        # A change shows from the first evaluation that does not come before it.
        both = end_to_end([numbered.rows[[AT, TURN]], moments])
        places = np.flatnonzero(moment_order(both) < len(numbered)) - np.arange(len(numbered))
        only = _ONLY_GROUP
        axis = Axis(only, only, only + moments.height, np.zeros_like(places), places)
        lives = self._members.lives(numbered, axis, only[: moments.height])
        self._members.update(numbered, axis)
        order = sort_order(lives.rows, self.node.order)
        sizes = (lives.upper - lives.lower)[order]
        self._require_few(int(sizes.sum()))
        shown = ranges(lives.lower[order], sizes)
        by_time = stable_order(shown)
        rows = taken(lives.rows, order[owners(sizes)[by_time]])
        return with_arrays(rows, {AT: integers(moments[AT])[shown[by_time]]})

    def _ticks(self, clock: Clock, changes: Changes, first: int, last: int) -> pl.DataFrame | None:
        """Return the boundaries from one instant to another, but not where there are no rows."""
        if first > last:
            return None
        held = np.cumsum(np.append(self._members.counts[_ONLY_GROUP], changes.weights)) > 0
        edges = np.concatenate([[first], integers(changes.rows[AT]), [last]])
        turns = edges[np.flatnonzero(np.diff(held, prepend=False, append=False))]
        lower = clock.numbers(np.maximum(turns[::2], first))
        counts = np.maximum(clock.numbers(turns[1::2] + 1) - lower, 0)
        self._require_few(int(counts.sum()))
        at: Ints = clock.boundaries(ranges(lower, counts))
        return pl.DataFrame({AT: at, TURN: np.zeros_like(at)})

    def _require_few(self, count: int) -> None:
        if count > MAX_REPORTED:
            message = f"this reports more rows at once than the limit of {MAX_REPORTED:,}"
            hint = "add STREAMING ON INSERTION, aggregate the rows, or EVALUATE less often"
            raise run_error("limit", message, self.node.span, hint)


def streaming_step(node: Streamed, context: Context) -> Step:
    return _WholeStep(node, context) if node.mode == "every" else _DifferenceStep(node, context)

"""GROUP BY over windows, for calls that follow each key's readings in and between them."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct, integers, portions
from tidegate.columnar.frames import blanks, filtered, stacked, taken, with_arrays, without
from tidegate.engines.embedded.aggregation.accumulator import (
    END,
    POSITION,
    START,
    Accumulator,
    Measure,
)
from tidegate.engines.embedded.batch import (
    EVENT,
    HIDDEN,
    Batch,
    tracking_columns,
    untracked,
    watermarks_met,
)
from tidegate.engines.embedded.grid import Grid, placed
from tidegate.engines.embedded.groups import key_frame
from tidegate.engines.embedded.progress import END_OF_TIME, NO_WATERMARK, Progress
from tidegate.engines.embedded.sorting import ascending, sorted_rows
from tidegate.engines.embedded.state import Number, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, emit, released, soonest
from tidegate.engines.embedded.steps.grouping.fill import MAX_FILLED_ROWS
from tidegate.engines.embedded.steps.grouping.readings import Readings
from tidegate.engines.embedded.steps.timetables.held import Held, History
from tidegate.engines.embedded.steps.timetables.placing import PlacingStep
from tidegate.engines.embedded.steps.timetables.schedules import OnGrid, Schedule, Windows
from tidegate.plan.nodes.timetables import Carry
from tidegate.plan.polars_types import polars_type
from tidegate.plan.windows import MILLISECOND, Regular

_TIME = HIDDEN + "time"
_LAST = HIDDEN + "last closing"
_WINDOW = HIDDEN + "window"
_COPIED_ROWS = 2_000_000


class CarryStep(PlacingStep):
    """A row waits until the next window closes, and is then linked to its key's reading before.

    It is kept once, and copied only into the windows that are closing.
    """

    def __init__(self, node: Carry, context: Context) -> None:
        super().__init__(node, context)
        self._node = node
        self._schedule: Schedule = self.weekly
        if isinstance(node.shape, Regular):
            self._schedule = OnGrid(Grid(node.shape, context.zone), node.span)
        measures = [Measure(name, call, context.zone) for name, call in node.calls]
        self._accumulator = Accumulator(measures)
        # Hidden names keep the keys apart from the columns of readings.
        self._keys = [f"{HIDDEN}series {place}" for place in range(len(node.keys))]
        own = map(node.input.column, (*node.keys, node.time_column))
        placing = zip((*self._keys, _TIME), own, strict=True)
        self._columns = self.evaluator([*placing, *self._accumulator.arguments])
        self._readings = {
            m: Readings(self, m, self._keys) for m in measures if m.call.function.looks_back
        }
        self._states = [measure for measure in measures if measure.call.function.holds_state]
        self._positions = self.keeps("positions", Number())
        self._unread = self.keeps("unread", TimerIndex())
        self._linked = self.keeps("linked", TimerIndex())
        self._closed = self.keeps("closed until", Number(NO_WATERMARK))
        self._latest_of_all = self.keeps("latest of all keys", Number(NO_WATERMARK))

    def process(self, *batches: Batch) -> Batch:
        batch = self.admitted(*batches)
        if self._node.bounds:
            self.note_times(batches[-1].rows, self._latest_of_all)
        if batch.rows is not None and (rows := self.evaluate(self._columns, batch.rows)).height:
            self._unread.push(self._waiting(rows, batch.progress.watermark))
        results = self._results(batch.progress)
        self._closed.value = batch.progress.watermark
        return emit(self._node, results, batch.progress)

    def due(self) -> int | None:
        reports = self._has_states() and self._closed.value != END_OF_TIME
        dues = [super().due(), self._next_closing(self._closed.value) if reports else None]
        return soonest(dues)

    def _has_states(self) -> bool:
        return any(len(self._readings[measure]) for measure in self._states)

    def _next_closing(self, watermark: int) -> int:
        return int(self._schedule.next_closing(np.array([watermark]))[0])

    def _waiting(self, rows: pl.DataFrame, watermark: int) -> pl.DataFrame:
        """A row in no open window is a reading all the same. If it is late, only its states are."""
        times, met = placed(rows[_TIME], self._node.includes_end), watermarks_met(rows)
        now = self.context.round
        if now.retained:
            # However old they are, no window from before they came is reported for their sake.
            met = np.full(rows.height, now.arrived if watermark == NO_WATERMARK else watermark)
        last = self._schedule.last_closing(times)
        is_open = last > met
        if now.retained:
            for measure in set(self._accumulator.measures).difference(self._states):
                rows = measure.keeping_only(rows, np.zeros(rows.height, np.bool_))
        elif (late := ~is_open & (last != NO_WATERMARK)).any():
            self.without_late(rows, late)
            for measure in self._readings.keys() - self._states:
                rows = measure.keeping_only(rows, ~late)
        next_closing = self._schedule.next_closing(np.maximum(met, times - MILLISECOND))
        due = np.where(is_open, next_closing, np.maximum(times, met + 1))
        rows = with_arrays(rows, {POSITION: self._positions.take(rows.height)})
        rows = self._accumulator.lift(rows, [*self._keys, *tracking_columns(rows)])
        return with_arrays(untracked(rows), {_TIME: times, DUE: due, _LAST: last})

    def _results(self, progress: Progress) -> pl.DataFrame | None:
        unread, windows = self._unread.pop(progress.watermark), None
        if (after := self._closed_before(unread)) is not None and after < progress.watermark:
            windows = self._around_a_gap(after, progress, unread) or self._closing(after, progress)
        histories = {}
        if windows and self._states:
            histories = {m: History(each, windows) for m, each in self._readings.items()}
        if unread is not None:
            for readings in self._readings.values():
                unread = readings.with_previous(unread)
            self._linked.push(filtered(unread, integers(unread[_LAST]) >= integers(unread[DUE])))
        if not windows:
            return None
        held = self._held({m: each.extended(unread) for m, each in histories.items()}, windows)
        totals = stacked(self._totals(windows, self._rows_due(progress), held))
        return None if totals is None else self._finished(totals, windows, progress)

    def _closed_before(self, unread: pl.DataFrame | None) -> int | None:
        """Return the watermark after which the windows close that have something to report."""
        if self._has_states():
            return self._closed.value
        dues = [self._linked.earliest, None if unread is None else unread[DUE][0]]
        return min((due - 1 for due in dues if due is not None), default=None)

    def _closing(self, after: int, progress: Progress) -> Windows:
        """The end of the input closes the windows that have begun."""
        if not progress.ended:
            return self._schedule.closing(after, progress.watermark)
        latest = max(self.latest.value, self._latest_of_all.value)
        until = max(latest, after, int(self._schedule.last_closing(np.array([latest]))[0]))
        windows = self._schedule.closing(after, until)
        return windows.where(windows.starts <= latest)

    def _around_a_gap(
        self, after: int, progress: Progress, unread: pl.DataFrame | None
    ) -> Windows | None:
        """A live run must go on, so where too many windows close it skips the longest silence."""
        schedule, until = self._schedule, progress.watermark
        if self._node.bounded or progress.ended:
            return None
        count, keys = (
            schedule.count(after, until),
            max(map(len, self._readings.values()), default=0),
        )
        fresh = 0 if unread is None else unread.height
        if count * (keys + fresh) <= MAX_FILLED_ROWS:
            return None
        if unread is not None:
            fresh = key_frame(unread, self._keys).n_unique()
        if count * max(keys, fresh, 1) <= MAX_FILLED_ROWS:
            return None
        times = distinct(
            np.append([after, until], [after] if unread is None else integers(unread[DUE]) - 1)
        )
        longest = int(np.diff(times).argmax())
        start = max(times[longest], *schedule.last_closing(times[longest : longest + 1]))
        end = max(start, times[longest + 1])
        skipped = f"a gap of {schedule.count(start, end):,} windows was not reported"
        reason = pl.Series([f"{skipped}; the limit is {MAX_FILLED_ROWS:,} rows at once"])
        gap = pl.DataFrame({EVENT: progress.reached(np.array([end]))})
        self.context.set_aside.reject(gap, reason, self.context.stream)
        return schedule.closing(after, start).followed_by(schedule.closing(end, until))

    def _rows_due(self, progress: Progress) -> pl.DataFrame | None:
        """Take the rows of the closing windows, and put back those that are in later ones too."""
        watermark = progress.watermark
        rows = self._linked.pop(watermark)
        if rows is not None and (later := filtered(rows, integers(rows[_LAST]) > watermark)).height:
            due = np.full(later.height, self._next_closing(watermark))
            self._linked.push(with_arrays(without(later, DUE), {DUE: due}))
        return rows

    def _held(
        self, known: dict[Measure, pl.DataFrame | None], windows: Windows
    ) -> pl.DataFrame | None:
        """Return a row for each key and window, which adds nothing but the readings that hold."""
        if (states := stacked(known.get(measure) for measure in self._states)) is None:
            return None
        held = Held(states, self._keys, windows, self._node.span)
        types = {name: polars_type(value.type) for name, value in self._accumulator.arguments}
        rows = held.rows.hstack(blanks(types, held.rows.height))
        rows = with_arrays(rows, {POSITION: np.zeros_like(held.places), _WINDOW: held.places})
        rows = self._accumulator.lift(rows, [*self._keys, _WINDOW])
        for measure, readings in self._readings.items():
            repeated = {} if (history := known[measure]) is None else held.repeated(history)
            rows = readings.with_given(rows, repeated)
        return rows

    def _totals(
        self, windows: Windows, rows: pl.DataFrame | None, held: pl.DataFrame | None
    ) -> Iterator[pl.DataFrame]:
        """Close as many windows at a time as leave room for the copies of their rows."""
        first = after = times = np.zeros(0, np.int64)
        if rows is not None:
            times = integers(rows[_TIME])
            first = np.searchsorted(windows.closings, integers(rows[DUE]))
            after = np.maximum(windows.after_last(times), first)
            rows = without(rows, DUE, _TIME, _LAST)
        enter, leave = (np.bincount(each, minlength=len(windows) + 1) for each in (first, after))
        for part in portions(np.cumsum(enter - leave)[:-1], _COPIED_ROWS):
            spans = np.maximum(first, part.start), np.minimum(after, part.stop)
            copies, places = windows.holding(times, *spans)
            own = [
                None if rows is None else with_arrays(taken(rows, copies), {_WINDOW: places}),
                None if held is None else filtered(held, _in(integers(held[_WINDOW]), part)),
            ]
            if (states := stacked(own)) is not None and states.height:
                places = integers(states[_WINDOW])
                bounds = {START: windows.starts[places], END: windows.ends[places]}
                by = [_WINDOW, *self._keys]
                totals = self._accumulator.total(with_arrays(states, bounds), by)
                yield sorted_rows(totals, ascending(by))

    def _finished(self, totals: pl.DataFrame, windows: Windows, progress: Progress) -> pl.DataFrame:
        rows, causes = self._accumulator.finish(totals)
        rows = rows.rename(dict(zip(self._keys, self._node.keys, strict=True)))
        rows = rows.with_columns(pl.col(name).fill_null(0) for name in self._node.zeroed)
        places = integers(rows[_WINDOW])
        rows = with_arrays(self.in_windows(rows, windows, places), {DUE: windows.closings[places]})
        return self.passing(released(rows, progress), causes)


def _in(places: Ints, part: slice) -> np.ndarray:
    inside: np.ndarray = (part.start <= places) & (places < part.stop)
    return inside

"""OVER: as time passes where it can, and else once each partition is whole."""

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, distinct, integers, inverse
from tidegate.columnar.frames import blanks, taken
from tidegate.engines.embedded.batch import EVENT, Batch
from tidegate.engines.embedded.groups import Groups, group_rows, key_frame
from tidegate.engines.embedded.progress import Progress
from tidegate.engines.embedded.sorting import ascending, sort_order, sorted_rows
from tidegate.engines.embedded.state import KeyedLists, KeyedStore, Number, TimerIndex
from tidegate.engines.embedded.state.store import SLOT
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Context, Step, emit, released
from tidegate.engines.embedded.steps.ordering.frames import Frames
from tidegate.engines.embedded.steps.ordering.partitions import (
    PLACE,
    KeptPartitions,
    Partitions,
    Past,
)
from tidegate.plan.nodes import Over
from tidegate.plan.windows import MILLISECOND


def over_step(node: Over, context: Context) -> Step:
    streams = node.follows_time and not node.within_window
    return RunningOverStep(node, context) if streams else OverStep(node, context)


class OverStep(Step):
    """Holds rows until their window closes, or the input ends."""

    def __init__(self, node: Over, context: Context) -> None:
        super().__init__(node, context)
        self.node = node
        self.frames = Frames(node, context.zone)
        self._arguments = self.evaluator(self.frames.arguments)
        self._timers = self.keeps("rows", TimerIndex())
        self._positions = self.keeps("positions", Number())

    def process(self, *batches: Batch) -> Batch:
        (batch,) = batches
        if batch.rows is not None:
            rows = self.evaluate(self._arguments, batch.rows, keep=self.node.input.schema.names)
            self._timers.push(self.held(rows))
        due = self._timers.pop(batch.progress.watermark)
        answer = None if due is None else self._answer(released(due, batch.progress))
        return emit(self.node, answer, self.after(batch.progress))

    def held(self, rows: pl.DataFrame) -> pl.DataFrame:
        window = self.node.window
        return self.waiting_for_window(rows, window.end if window else None)

    def order_of(self, rows: pl.DataFrame) -> Ints:
        return sort_order(rows, self.node.order)

    def computed(self, rows: pl.DataFrame, groups: Groups) -> tuple[pl.DataFrame, pl.Series | None]:
        rows, _ = self.frames.with_stateful(rows, groups, None)
        states = self.frames.lift(self.frames.first_occurrences(rows, groups, {}))
        return self.frames.answer(rows, Partitions(states, groups))

    def after(self, progress: Progress) -> Progress:
        return progress

    def _answer(self, due: pl.DataFrame) -> pl.DataFrame:
        order = self.order_of(due)
        groups = group_rows(taken(key_frame(due, self.node.keys), order))
        rows = taken(due, order[groups.order])
        rows = self.frames.numbered(rows, groups, self._positions.take(rows.height))
        rows, causes = self.computed(rows, groups)
        back = inverse(groups.order)
        rows = taken(rows[[*self.node.schema.names, DUE, EVENT]], back)
        rows = self.passing(rows, None if causes is None else causes[back])
        if (np.diff(integers(rows[DUE])) > 0).all():
            return rows
        return sorted_rows(rows, ascending([DUE, *self.node.keys]))


class RunningOverStep(OverStep):
    """Answers an instant once the watermark is past it, from what it keeps of each key's past."""

    def __init__(self, node: Over, context: Context) -> None:
        super().__init__(node, context)
        self._time = node.order[0].column
        self._keys = self.keeps("keys", KeyedStore())
        self._past = self.keeps("past", KeyedLists())
        self._reader = Past(self._past)
        self._expiries = self.keeps("expiries", TimerIndex())
        self._seen = {
            measure.name: self.keeps(f"values of {measure.name}", KeyedStore())
            for measure in self.frames.distinct_from_the_start
        }

    def held(self, rows: pl.DataFrame) -> pl.DataFrame:
        return self.waiting_until_past(rows, self._time)

    def order_of(self, rows: pl.DataFrame) -> Ints:
        return np.arange(rows.height) if len(self.node.order) == 1 else super().order_of(rows)

    def computed(self, rows: pl.DataFrame, groups: Groups) -> tuple[pl.DataFrame, pl.Series | None]:
        if self._time in self.node.keys:
            return super().computed(rows, groups)
        slots, new = self._keys.insert(groups.keys)
        rows = self._with_stateful(rows, groups, slots, new)
        states = self.frames.lift(self.frames.first_occurrences(rows, groups, self._seen))
        partitions = KeptPartitions(states, groups, self._reader, slots)
        answer = self.frames.answer(rows, partitions)
        self.frames.forget(partitions)
        if self.frames.lifetime is not None:
            latest = integers(rows[DUE])[groups.ends - 1]
            self._expiries.push(pl.DataFrame({SLOT: slots, DUE: latest + self.frames.lifetime}))
        return answer

    def after(self, progress: Progress) -> Progress:
        if (due := self._expiries.pop(progress.watermark)) is not None:
            slots = distinct(integers(due[SLOT]))
            oldest = progress.watermark - (self.frames.lifetime or 0)
            _, ends = self._past.bounds(slots)
            idle = slots[self._past.search(slots, PLACE, oldest, past=False) == ends]
            self._past.drop_before(idle, self._past.bounds(idle)[1])
            self._keys.remove(idle)
        # Rows at the watermark are still held, and a window closes a millisecond before its end.
        return progress.held_back(MILLISECOND)

    def _with_stateful(
        self, rows: pl.DataFrame, groups: Groups, slots: Ints, new: np.ndarray
    ) -> pl.DataFrame:
        if not self.frames.stateful:
            return rows
        names = [measure.name for measure in self.frames.stateful]
        unset = blanks(dict.fromkeys(names, pl.String()), int(new.sum()))
        self._keys.values.write(slots[new], unset)
        rows, states = self.frames.with_stateful(rows, groups, self._keys.values.read(slots))
        self._keys.values.write(slots, states)
        return rows

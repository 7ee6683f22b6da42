"""One `when` as it runs: from its rows, or its periods, to the calls of its method."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from operator import is_
from typing import NamedTuple

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, runs
from tidegate.columnar.frames import stacked, with_arrays
from tidegate.engines.embedded.batch import EVENT, MET, untracked
from tidegate.engines.embedded.grid import placed
from tidegate.engines.embedded.state import KeyedStore, TimerIndex
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.contexts.completeness import Complete
from tidegate.engines.embedded.steps.contexts.latest import Latest
from tidegate.engines.embedded.steps.contexts.lookups import Known, Values, oldest_fresh
from tidegate.engines.embedded.steps.contexts.pairs import Pairs
from tidegate.engines.embedded.steps.contexts.periods import Periods
from tidegate.engines.embedded.steps.contexts.pile import Pile
from tidegate.engines.embedded.steps.contexts.settling import Lane, Moments, Queue, Turn, met_by
from tidegate.plan.contracts import WITHDRAWS, Clause
from tidegate.plan.nodes.contexts import Activate
from tidegate.plan.polars_types import no_rows
from tidegate.plan.windows import MILLISECOND

Deliveries = tuple[Moments, Callable[[slice], None]]


class Setting(NamedTuple):
    """`name` starts those of the contract's parts of state."""

    step: Step
    node: Activate
    name: str
    clause: Clause
    pairs: Pairs | None
    grouped: Sequence[Known]
    """The devices whose instances make its groups."""
    react: Callable[[Moments, pl.DataFrame], None]


class Contract:
    """Takes deliveries of rows, and activates for each of them, or for all those of an `every`."""

    def __init__(self, setting: Setting) -> None:
        step, node, name, clause, pairs, grouped, react = setting
        assert clause.source is not None
        self._step, self._clause, self._source = step, clause, clause.source
        self._pairs, self._grouped, self._react = pairs, grouped, react
        self._complete = Complete(step, clause.source)
        self._every = clause.every and Periods(step, node, f"{name}/every", clause.every)
        self._pile = step.keeps(f"{name}/pile", Pile(of_pairs=pairs is not None))
        self._periods = [self._every] if self._every else []
        self._nothing = no_rows(self._source.rows.schema).drop(WITHDRAWS, strict=False)
        for_periods = clause.period is not None
        self.sampled = [
            Values(
                step, f"{name}/sampled {n}", each, for_periods=for_periods, max_age=clause.max_age
            )
            for n, each in enumerate(clause.phases.sampled if clause.phases else ())
        ]

    def due(self) -> Iterator[int | None]:
        """Yield the instants that it waits to see settled."""
        return (periods.next_end for periods in self._periods)

    def lanes(self, turn: Turn, rank: tuple[int, int]) -> Iterator[Lane]:
        """Of one time, the ends of periods come first, and then contracts in their order."""
        actor, contract = rank
        batch = turn.batches[self._source.rows]
        at_ends = self._clause.period is not None or self._source.closes
        if (delivery := self._deliveries(batch.rows, turn)) is not None:
            yield Lane(*delivery, (actor, not at_ends, contract, 0))
        if self._every and turn.settled:
            ends = self._every.close(turn.settled, batch.progress)
            yield Lane(ends, partial(self._flush, ends), (actor, False, contract, 1))

    def _deliveries(self, rows: pl.DataFrame | None, turn: Turn) -> Deliveries | None:
        raise NotImplementedError

    def _count_from(self, rows: pl.DataFrame, turn: Turn) -> tuple[Ints, Ints]:
        """Return each row's instant, and that from which it counts: later, if it came late."""
        own = counted = placed(rows[self._source.time], self._source.closes)
        if MET in rows.columns or own.min() < turn.settled_before:
            counted = np.maximum(own, met_by(rows, turn) + MILLISECOND)
        for periods in self._periods:
            periods.include(counted)
        return own, counted

    def _usable(self, rows: pl.DataFrame) -> pl.DataFrame:
        rows = self._complete(rows)
        return self._pairs.keyed(rows) if self._pairs and self._pairs.are_given else rows

    def _mapped(self, rows: pl.DataFrame, moment: Moments) -> pl.DataFrame | None:
        if self._pairs is None:
            return rows
        sampled, known = (
            [x.pull(moment)(0) for x in each] for each in (self.sampled, self._grouped)
        )
        return self._pairs.mapped(rows, sampled, known)

    def _reduced(self, portions: Iterable[pl.DataFrame | None], moment: Moments) -> pl.DataFrame:
        if self._pairs:
            return self._pairs.reduced(portions, int(moment.times[0]))
        rows = stacked(portions)
        return self._nothing if rows is None else rows

    def _flush(self, ends: Moments, part: slice) -> None:
        for moment in _singly(ends[part]):
            self._react(moment, self._reduced(self._pile.take(), moment))


class Provided(Contract):
    """A row that comes after its `every` has closed is in the next."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        waiting = setting.step.keeps(f"{setting.name}/waiting", TimerIndex())
        self._queue = Queue(waiting, self._source.time)

    def due(self) -> Iterator[int | None]:
        yield from super().due()
        if not self._every:
            yield self._queue.waiting.earliest

    def _deliveries(self, rows: pl.DataFrame | None, turn: Turn) -> Deliveries | None:
        if rows is not None:
            if self._every and not turn.retained:
                self._count_from(rows, turn)
            rows = self._usable(rows)
        if (rows := self._queue.release(rows, turn)) is None:
            return None
        moments = Moments.of(rows, self._source.time)
        return moments, partial(self._deliver, untracked(rows), moments)

    def _deliver(self, rows: pl.DataFrame, moments: Moments, part: slice) -> None:
        rows, moments = rows[part], moments[part]
        if self._every:
            versions = sum((each.versions(moments) for each in self.sampled), moments.events * 0)
            if self._grouped:  # Each row becomes many, and may find new groups.
                versions = np.arange(len(moments))
            for start, count in np.stack(runs(versions), 1).tolist():
                self._pile.add(self._mapped(rows.slice(start, count), moments[start : start + 1]))
        elif self._pairs:
            for index, moment in enumerate(_singly(moments)):
                pairs = self._mapped(rows.slice(index, 1), moment)
                self._react(moment, self._reduced([pairs], moment))
        else:
            self._react(moments, rows)


class Sampling(Contract):
    """Takes a sample at the end of each period. One that has not changed is not mapped again."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        step, node, name, clause, *_ = setting
        assert clause.period is not None
        self._samples = Periods(step, node, f"{name}/samples", clause.period)
        self._periods.append(self._samples)
        self._seen: list[pl.DataFrame] = []
        self._result: pl.DataFrame | None = None

    def _deliveries(self, rows: pl.DataFrame | None, turn: Turn) -> Deliveries | None:
        assert turn.settled is not None
        if rows is not None:
            self._hold(rows, turn)
        ends = self._samples.close(turn.settled, turn.batches[self._source.rows].progress)
        if self._every:
            self._every.include(ends.times - 1)
        return ends, partial(self._deliver, ends)

    def _hold(self, rows: pl.DataFrame, turn: Turn) -> None:
        raise NotImplementedError

    def _sample_at(self, end: int) -> pl.DataFrame:
        """Return the same frame for as long as the sample is the same."""
        raise NotImplementedError

    def _deliver(self, ends: Moments, part: slice) -> None:
        for moment in _singly(ends[part]):
            sample = self._sample_at(int(moment.times[0]))
            seen = [sample, *(each.pull(moment)(0) for each in self.sampled)]
            if not (self._seen and all(map(is_, seen, self._seen))):
                mapped = self._mapped(sample, moment)
                self._result = mapped if self._every else self._reduced([mapped], moment)
                self._seen = seen
            if self._every:
                self._pile.add(self._result)
            elif self._result is not None:
                self._react(moment, self._result)


class Periodic(Sampling):
    """A row that comes after its period was sampled is counted late, and holds from the next."""

    def __init__(self, setting: Setting) -> None:
        super().__init__(setting)
        step, _, name, _, pairs, *_ = setting
        shown = pairs.reads if pairs and pairs.are_given else ()
        self._latest = Latest(step.keeps(f"{name}/latest", KeyedStore()), self._source, shown)
        self._waiting = step.keeps(f"{name}/waiting", TimerIndex())

    def _hold(self, rows: pl.DataFrame, turn: Turn) -> None:
        if max_age := self._clause.max_age:
            self._latest.forget(turn.settled_before - max_age, self._waiting)
        if turn.retained:
            self._latest.apply(self._latest.placed(self._usable(rows)))
            return
        own, counted = self._count_from(rows, turn)
        rows = self._usable(with_arrays(rows, {DUE: counted}))
        if counted is not own:
            span = self._samples.grid.span
            own = placed(rows[self._source.time], self._source.closes)
            late = span(own)[0] < span(integers(rows[DUE]))[0]
            self._step.context.set_aside.late(integers(rows[EVENT])[late])
        self._waiting.push(self._latest.placed(rows, [DUE]))

    def _sample_at(self, end: int) -> pl.DataFrame:
        self._latest.apply(self._waiting.pop(end - 1))
        return self._latest.rows(oldest_fresh(end, self._clause.max_age))


def _singly(moments: Moments) -> Iterator[Moments]:
    return (moments[index : index + 1] for index in range(len(moments)))

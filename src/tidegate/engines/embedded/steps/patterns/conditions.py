"""DEFINE. Each term is computed as early as it can be, and only the rest for each thread."""

from __future__ import annotations

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, Mask
from tidegate.columnar.frames import first_cause
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.expressions import Evaluator
from tidegate.engines.embedded.steps.patterns.aggregates import Labelling, RowsAggregate
from tidegate.engines.embedded.steps.patterns.memory import Memory, Register
from tidegate.engines.embedded.steps.patterns.running import RunningTotals
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.frozen import frozen
from tidegate.plan.expressions import Expression, conjunction, conjuncts
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.references import CLASSIFIER, MATCH_NUMBER, Pick, Reference, Total

_HOLDS = HIDDEN + "holds"


@frozen
class _Test:
    evaluator: Evaluator
    reads: dict[str, Reference | None]
    """None stands for a column of the row that is tested, or for the number of the match."""


class Conditions:
    def __init__(self, node: Match, zone: str) -> None:
        self.labelling = Labelling(node.variables)
        self.memory = Memory(node, self.labelling)
        self.absent = node.absent
        self.on_arrival: dict[int, tuple[str, Expression]] = {}
        """The conditions that read only their own row."""
        self.of_neighbours: dict[int, _Test] = {}
        self.of_threads: dict[int, _Test] = {}
        references = dict(node.references)
        for label, condition in node.conditions:
            if condition.columns <= set(node.input.schema.names):
                self.on_arrival[label] = f"{_HOLDS}{label}", condition
                continue
            terms = conjuncts(condition)
            near = tuple(term for term in terms if _reads_neighbours(node, label, term))
            far = tuple(term for term in terms if term not in near)
            for tests, part in (self.of_neighbours, near), (self.of_threads, far):
                if (whole := conjunction(part)) is not None:
                    reads = {name: references.get(name) for name in sorted(whole.columns)}
                    tests[label] = _Test(Evaluator([(_HOLDS, whole)], zone), reads)
        self.aggregates = [
            RowsAggregate(name, total, self.labelling, zone)
            for name, total in node.references_in(term for _, term in node.conditions).items()
            if isinstance(total, Total)
        ]


def _reads_neighbours(node: Match, label: int, term: Expression) -> bool:
    """Whether it is the same for every thread, and harmless where none asks for it."""
    return not (term.can_fail or MATCH_NUMBER.name in term.columns) and all(
        isinstance(read, Pick) and read.starts_from_row(label)
        for read in node.references_in([term]).values()
    )


class Tester:
    """The conditions, applied to the rows in hand. A test that fails is not met, and is noted."""

    def __init__(self, conditions: Conditions, stretch: Stretch, numbers: Ints) -> None:
        self.memory = conditions.memory
        self.totals = RunningTotals(conditions.aggregates, stretch)
        self.failures: list[tuple[Ints, pl.Series]] = []
        self._conditions = conditions
        self._stretch = stretch
        self._numbers = numbers
        self._watched = conditions.labelling.watched
        self._masks = np.ones((self._watched + 1, len(stretch)), bool)
        for label, (name, _) in conditions.on_arrival.items():
            self._masks[label] = _holds(stretch.rows[name])
        for label, test in conditions.of_neighbours.items():
            rows = np.arange(len(stretch))
            columns = [self._near(name, read, rows) for name, read in test.reads.items()]
            values, _ = test.evaluator(_frame(columns, len(rows)))
            self._masks[label] = _holds(values[_HOLDS])
        for label in set(conditions.absent) - conditions.of_threads.keys():
            self._masks[self._watched] &= ~self._masks[label]

    def mask(self, label: int) -> Mask:
        """Mark the rows that may have a label."""
        mask: Mask = self._masks[label]
        return mask

    def may_be(self, labels: Ints, rows: Ints) -> Mask:
        return self._masks.ravel().take(labels * len(self._stretch) + rows)

    def take(self, threads: Threads, labels: Ints) -> tuple[Threads, Mask]:
        """Have threads take their rows under labels that these `may_be`. Say which could."""
        able = np.ones(len(threads), bool)
        for label in self._conditions.absent:
            if label in self._conditions.of_threads:
                asked = np.flatnonzero((labels == self._watched) & self._masks[label, threads.rows])
                able[asked] &= ~self._taking(threads.taken(asked), np.full(len(asked), label))[1]
        threads, met = self._taking(threads, labels)
        return threads, able & met

    def _taking(self, threads: Threads, labels: Ints) -> tuple[Threads, Mask]:
        self.memory.note(threads, labels)
        threads, causes = self.totals.added(threads, labels)
        met = np.ones(len(threads), bool) & self._sound(threads, causes)
        for label, test in self._conditions.of_threads.items():
            asked = (met & (labels == label)).nonzero()[0]
            if len(asked):
                some = threads if len(asked) == len(threads) else threads.taken(asked)
                met[asked] = self._meets(some, label, test)
        return threads, met

    def _meets(self, threads: Threads, label: int, test: _Test) -> Mask:
        columns, all_causes = [], []
        for name, read in test.reads.items():
            if isinstance(read, Total):
                column, causes = self.totals.value(name, threads, self._numbers)
                all_causes.append(causes)
            elif name == MATCH_NUMBER.name:
                column = pl.Series(self._numbers[threads.attempts])
            elif read is None or read.starts_from_row(label):
                column = self._near(name, read, threads.rows)
            elif read.column == CLASSIFIER:
                held = self.memory.held(threads, Register.of(read))
                column = self._conditions.labelling.names(held)
            else:
                column = self._near(name, read, self.memory.row(threads, Register.of(read)))
            columns.append(column.alias(name))
        values, causes = test.evaluator(_frame(columns, len(threads)))
        return _holds(values[_HOLDS]) & self._sound(threads, first_cause([*all_causes, causes]))

    def _near(self, name: str, read: Reference | None, rows: Ints) -> pl.Series:
        if not isinstance(read, Pick):
            return self._stretch.column(name, rows)
        shifted = self._stretch.shifted(rows, read.shift)
        return self._stretch.column(read.column.name, shifted).alias(name)

    def _sound(self, threads: Threads, causes: pl.Series | None) -> Mask | bool:
        if causes is None:
            return True
        sound: Mask = causes.is_null().to_numpy()
        self.failures.append((threads.rows[~sound], causes.drop_nulls()))
        return sound


def _frame(columns: list[pl.Series], height: int) -> pl.DataFrame:
    return pl.DataFrame(columns) if columns else pl.DataFrame(height=height)


def _holds(condition: pl.Series) -> Mask:
    return (condition & condition.is_not_null()).to_numpy()

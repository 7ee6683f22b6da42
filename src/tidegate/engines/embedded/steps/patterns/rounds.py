"""One round of the search: every attempt in hand goes as far as the rows allow."""

from __future__ import annotations

import numpy as np

from tidegate.columnar.arrays import Ints
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.steps.patterns import attempts as fate
from tidegate.engines.embedded.steps.patterns.attempts import NONE, Attempts
from tidegate.engines.embedded.steps.patterns.choice import next_starts
from tidegate.engines.embedded.steps.patterns.conditions import Conditions, Tester
from tidegate.engines.embedded.steps.patterns.joining import share_fates
from tidegate.engines.embedded.steps.patterns.machine import Machine
from tidegate.engines.embedded.steps.patterns.measures import Measures
from tidegate.engines.embedded.steps.patterns.search import Search
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.frozen import cached_property
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.forms import layout
from tidegate.plan.windows import MILLISECOND


class Compiled:
    def __init__(self, node: Match, zone: str) -> None:
        self.node = node
        self.conditions = Conditions(node, zone)
        self.machine = Machine(node, remembers=bool(self.conditions.of_threads or node.skip.labels))
        self.measures = Measures(node, self.conditions.labelling, zone)
        self.layout = layout(node.pattern)


class Round:
    def __init__(
        self,
        compiled: Compiled,
        stretch: Stretch,
        attempts: Attempts,
        waiting: Threads | None,
        turns: tuple[Ints, Ints] | None,
    ) -> None:
        """`turns` are each key's first attempt and its number. Without them none takes its turn."""
        self._node, self.stretch, self.attempts = compiled.node, stretch, attempts
        self.tester = Tester(compiled.conditions, stretch, attempts.numbers)
        search = Search(compiled.machine, self.tester, stretch, attempts)
        self.crowds = search.crowds
        if self._node.tests_number:
            self.waiting = search.run(waiting or search.start(np.arange(0)))
            if turns:
                self.waiting = Threads.joined([self.waiting, *self._in_turn(search, *turns)])
        else:
            untried = (attempts.fates == fate.UNTRIED) & (np.arange(len(stretch)) < stretch.stops)
            fresh = search.start(np.flatnonzero(untried))
            self.waiting = search.run(Threads.joined([waiting, fresh] if waiting else [fresh]))
        share_fates(attempts, search.finds(), stretch, compiled.machine.deadline)
        for rows, _ in self.tester.failures:
            attempts.marks[rows] |= fate.FAILED

    @cached_property
    def holds(self) -> Ints:
        """For each attempt, the watermark that must wait until the search has gone beyond it."""
        node, due, rows = self._node, self.stretch.due, np.arange(len(self.stretch))
        by_match = node.rows == "one row" or node.timed_by_match
        if not by_match or node.waits_for_rows or node.tests_number:
            return due - 1 - MILLISECOND
        ends = self.attempts.first_ends
        times = due[np.maximum(ends - 1, rows)] - 1 - MILLISECOND
        return np.where((ends == NONE) | bool(node.absent), END_OF_TIME, times)

    def least_holds(self) -> Ints:
        """For each key, the least hold of the attempts that the search has not gone beyond."""
        holds = np.where(self.attempts.fates == fate.PASSED, END_OF_TIME, self.holds)
        return np.minimum.reduceat(holds, self.stretch.starts)

    def _in_turn(self, search: Search, rows: Ints, numbers: Ints) -> list[Threads]:
        """Try each key's rows one after another, as a condition needs the number of its match."""
        stretch, attempts = self.stretch, self.attempts
        waiters = []
        stops = stretch.stops[stretch.starts]
        going = rows < stops
        while going.any():
            rows, numbers, stops = rows[going], numbers[going], stops[going]
            attempts.numbers[rows] = numbers
            waiters.append(search.run(search.start(rows[attempts.fates[rows] == fate.UNTRIED])))
            decided, numbers = (
                attempts.fates[rows] == fate.DECIDED,
                numbers + (attempts.ends[rows] != NONE),
            )
            rows = next_starts(attempts, rows, self._node.skip)
            going = decided & (rows < stops)
        return waiters

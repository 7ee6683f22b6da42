"""One round's work on the rows in hand: search, choose, and make the rows of output."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, portions, ranges, runs
from tidegate.columnar.frames import blanks, end_to_end, no_texts, taken, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import POSITION
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.patterns import attempts as fate
from tidegate.engines.embedded.steps.patterns.attempts import NONE, Attempts
from tidegate.engines.embedded.steps.patterns.choice import Choice, choose, covered, next_starts
from tidegate.engines.embedded.steps.patterns.conditions import Conditions, Tester
from tidegate.engines.embedded.steps.patterns.crowds import MAX_ATTEMPTS
from tidegate.engines.embedded.steps.patterns.joining import share_fates
from tidegate.engines.embedded.steps.patterns.machine import Machine
from tidegate.engines.embedded.steps.patterns.measures import Matches, Measures
from tidegate.engines.embedded.steps.patterns.search import Search
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.engines.embedded.steps.patterns.tracing import Tracing, laid_out
from tidegate.frozen import frozen
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.forms import layout
from tidegate.plan.polars_types import polars_type
from tidegate.plan.windows import MILLISECOND

START = HIDDEN + "first row"
CAUSE = HIDDEN + "cause"
_ROWS_AT_ONCE = 2_000_000


class Compiled:
    def __init__(self, node: Match, zone: str) -> None:
        self.node = node
        self.conditions = Conditions(node, zone)
        self.machine = Machine(node, remembers=bool(self.conditions.of_threads or node.skip.labels))
        self.measures = Measures(node, self.conditions.labelling, zone)
        self.layout = layout(node.pattern)


@frozen
class Failures:
    rows: Ints
    causes: pl.Series


class Matcher:
    """`counted` is the number of matches that each key has had, and is kept up to date."""

    def __init__(
        self,
        compiled: Compiled,
        stretch: Stretch,
        attempts: Attempts,
        waiting: Threads | None,
        fronts: Ints,
        counted: Ints,
    ) -> None:
        self._compiled, self._node = compiled, compiled.node
        self.stretch, self.attempts = stretch, attempts
        self._tester = Tester(compiled.conditions, stretch, attempts.numbers)
        search = Search(compiled.machine, self._tester, stretch, attempts)
        if self._node.tests_number:
            self.waiting = self._in_turn(search, waiting, fronts, counted + 1)
        else:
            untried = (attempts.fates == fate.UNTRIED) & (np.arange(len(stretch)) < stretch.stops)
            fresh = search.start(np.flatnonzero(untried))
            self.waiting = search.run(Threads.joined([waiting, fresh] if waiting else [fresh]))
        share_fates(attempts, search.finds(), stretch, compiled.machine.deadline)
        for rows, _ in self._tester.failures:
            attempts.marks[rows] |= fate.FAILED
        self.choice: Choice = choose(stretch, attempts, self._node.skip)
        matches = self.choice.matches
        later = matches[MAX_ATTEMPTS:]
        if len(buried := later[later < attempts.ends[matches[:-MAX_ATTEMPTS]]]):
            search.crowds.overload(buried)
        self.overloaded = search.crowds.overloaded
        firsts, counts = runs(stretch.keys[matches])
        keys = stretch.keys[matches[firsts]]
        self._numbers = ranges(counted[keys] + 1, counts)
        counted[keys] += counts

    def output(self) -> pl.DataFrame | None:
        """Return the rows of output key by key, with when each is due and why it fails."""
        starts, attempts = self.choice.matches, self.attempts
        lengths = attempts.ends[starts] - starts
        parts = portions(lengths, _ROWS_AT_ONCE) if len(starts) else []
        frames = [self._of_matches(starts[p], lengths[p], self._numbers[p]) for p in parts]
        if self._node.rows == "with unmatched rows":
            matched = covered(starts, starts + np.maximum(lengths, 1), len(self.stretch))
            attempts.marks[matched] |= fate.MATCHED
            rows = np.flatnonzero(self.choice.passed & (attempts.marks & fate.MATCHED == 0))
            types = {name: polars_type(value.type) for name, value in self._node.measures}
            nothing = blanks({**types, CAUSE: pl.String()}, len(rows))
            frames.append(self._carried(rows, rows).hstack(nothing))
        return end_to_end(frames) if frames else None

    def failures(self) -> Failures | None:
        """Return the rows whose test failed in an attempt that counted, each of them once."""
        marks, tester = self.attempts.marks, self._tester
        suspects = self.stretch.keys[marks & (fate.FAILED | fate.REPORTED) == fate.FAILED]
        if not len(suspects):
            return None
        tester.failures = []
        again = Search(self._compiled.machine, tester, self.stretch, Attempts.untried(len(marks)))
        tried = self.choice.tried & np.isin(self.stretch.keys, suspects)
        again.run(again.start(np.flatnonzero(tried)))
        if not tester.failures:
            return None
        rows = np.concatenate([rows for rows, _ in tester.failures])
        rows, firsts = np.unique(rows, return_index=True)
        new = marks[rows] & fate.REPORTED == 0
        marks[rows] |= fate.REPORTED
        causes = pl.concat([causes.alias(CAUSE) for _, causes in tester.failures])
        return Failures(rows[new], causes[firsts[new]])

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

    def _in_turn(
        self, search: Search, waiting: Threads | None, rows: Ints, numbers: Ints
    ) -> Threads:
        """Try each key's rows one after another, as a condition needs the number of its match."""
        stretch, attempts = self.stretch, self.attempts
        waiters = [search.run(waiting or search.start(rows[:0]))]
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
        return Threads.joined(waiters)

    def _of_matches(self, starts: Ints, lengths: Ints, numbers: Ints) -> pl.DataFrame:
        compiled, skip = self._compiled, self._node.skip
        if not compiled.measures.need_labels:
            labels, excluded = np.zeros(lengths.sum(), np.int64), np.zeros(0, bool)
        elif compiled.layout:
            labels, excluded = laid_out(*compiled.layout, lengths)
        else:
            tracing = Tracing(compiled.machine, self._tester, self.stretch, self.attempts.ends)
            labels, excluded = tracing.labels(starts)
        matches = Matches(starts, lengths, numbers, labels, excluded)
        results = compiled.measures.results(matches)
        measures, causes = compiled.measures.computed(self.stretch, matches, results)
        if causes is None:
            causes = no_texts(len(results.rows))
        stuck = (lengths > 0) & (self.attempts.resumes[starts] <= starts) & bool(skip.labels)
        if stuck.any():
            cause = f"{skip} found no such row after the first of this match"
            causes = causes.scatter(np.flatnonzero(stuck[results.matches]), cause)
        carried = self._carried(results.rows, starts[results.matches])
        return carried.hstack([*measures, causes.alias(CAUSE)])

    def _carried(self, rows: Ints, starts: Ints) -> pl.DataFrame:
        columns = {
            START: integers(self.stretch.rows[POSITION])[starts],
            DUE: self.choice.moments[starts],
        }
        return with_arrays(
            taken(self.stretch.rows[list(self._node.carried) or [POSITION]], rows), columns
        )

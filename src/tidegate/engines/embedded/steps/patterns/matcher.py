"""One round's work on the rows in hand: search, choose, and make the rows of output."""

from __future__ import annotations

import numpy as np
import polars as pl

from tidegate.columnar.arrays import Ints, integers, portions, ranges, runs
from tidegate.columnar.frames import blanks, end_to_end, nulls, taken, with_arrays
from tidegate.engines.embedded.aggregation.accumulator import POSITION
from tidegate.engines.embedded.batch import HIDDEN
from tidegate.engines.embedded.state.timers import DUE
from tidegate.engines.embedded.steps.patterns import attempts as fate
from tidegate.engines.embedded.steps.patterns.attempts import Attempts
from tidegate.engines.embedded.steps.patterns.choice import Choice, choose, covered
from tidegate.engines.embedded.steps.patterns.crowds import MAX_ATTEMPTS
from tidegate.engines.embedded.steps.patterns.measures import Matches
from tidegate.engines.embedded.steps.patterns.rounds import Compiled, Round
from tidegate.engines.embedded.steps.patterns.search import Search
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.engines.embedded.steps.patterns.tracing import Tracing, laid_out
from tidegate.frozen import frozen
from tidegate.plan.polars_types import polars_type

START = HIDDEN + "first row"
CAUSE = HIDDEN + "cause"
_ROWS_AT_ONCE = 2_000_000


@frozen
class Failures:
    rows: Ints
    causes: pl.Series


class Matcher(Round):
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
        super().__init__(compiled, stretch, attempts, waiting, (fronts, counted + 1))
        self._compiled = compiled
        self.choice: Choice = choose(stretch, attempts, self._node.skip)
        matches = self.choice.matches
        later = matches[MAX_ATTEMPTS:]
        if len(buried := later[later < attempts.ends[matches[:-MAX_ATTEMPTS]]]):
            self.crowds.overload(buried)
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
        marks, tester = self.attempts.marks, self.tester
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

    def _of_matches(self, starts: Ints, lengths: Ints, numbers: Ints) -> pl.DataFrame:
        compiled, skip = self._compiled, self._node.skip
        if not compiled.measures.need_labels:
            labels, excluded = np.zeros(lengths.sum(), np.int64), np.zeros(0, bool)
        elif compiled.layout:
            labels, excluded = laid_out(*compiled.layout, lengths)
        else:
            tracing = Tracing(compiled.machine, self.tester, self.stretch, self.attempts.ends)
            labels, excluded = tracing.labels(starts)
        matches = Matches(starts, lengths, numbers, labels, excluded)
        results = compiled.measures.results(matches)
        measures, causes = compiled.measures.computed(self.stretch, matches, results)
        if causes is None:
            causes = nulls(len(results.rows))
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

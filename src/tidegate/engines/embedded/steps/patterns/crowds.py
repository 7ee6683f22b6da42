"""Long attempts that pass the same row: those that are alike are joined, and the rest limited."""

import numpy as np

from tidegate.columnar.arrays import Ints, Mask, places_in_runs, runs
from tidegate.diagnostics import run_error
from tidegate.engines.embedded.steps.patterns.attempts import NONE, Attempts
from tidegate.engines.embedded.steps.patterns.conditions import Tester
from tidegate.engines.embedded.steps.patterns.machine import Machine
from tidegate.engines.embedded.steps.patterns.memory import mixed
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.frozen import cached_property

MAX_ATTEMPTS = 10_000
MAX_THREADS = 50_000
"""At one row. Each row that a thread carries for an aggregate counts as one more."""
OVERLOADED = (
    f"too many matches overlap at one row; the limit is {MAX_ATTEMPTS:,},"
    f" with {MAX_THREADS:,} ways to go on"
)

LONG = 4
"""Most attempts end before they have this many rows, and are not worth a look."""
_SMALLEST_TABLE = 1024


class Crowds:
    def __init__(
        self, machine: Machine, tester: Tester, stretch: Stretch, attempts: Attempts
    ) -> None:
        self.overloaded: list[Ints] = []
        """Rows at which a limit was passed. The attempts that get there are given up."""
        self._size = len(stretch) + 1
        self._attempts = attempts
        self._tester = tester
        self._machine = machine

    @cached_property
    def _loads(self) -> Ints:
        return np.zeros((2, self._size), np.int64)

    @cached_property
    def _passers(self) -> Ints:
        """A cache of who has been where: an attempt, the row that it stood at, and its future."""
        return np.zeros((3, max(_SMALLEST_TABLE, 2 << self._size.bit_length())), np.int64)

    def overload(self, rows: Ints) -> None:
        """Stop a run on files. A live one goes on, for the sake of its other keys and rules."""
        if self._machine.bounded:
            hint = "shorten WITHIN, narrow the first variable, or add to PARTITION BY"
            raise run_error("limit", OVERLOADED, self._machine.span, hint)
        self.overloaded.append(rows)

    def signatures(self, threads: Threads) -> Ints:
        return self._tester.memory.signatures(threads, self._tester.totals.digests(threads))

    def thinned(self, threads: Threads) -> Threads:
        is_long = threads.rows - threads.attempts >= LONG
        if not is_long.any():
            return threads
        long = threads.where(is_long)
        starts, counts = runs(long.attempts)
        rows, weights = long.rows[starts], counts
        if not isinstance(carried := self._tester.totals.rows_carried(long), int):
            weights = counts + np.add.reduceat(carried, starts)
        stays = (
            ~self._join(long, starts, counts) if self._machine.joins else np.ones(len(rows), bool)
        )
        attempts, ways = self._loads
        np.add.at(attempts, rows[stays], 1)
        np.add.at(ways, rows[stays], weights[stays])
        overloaded = stays & ((attempts[rows] > MAX_ATTEMPTS) | (ways[rows] > MAX_THREADS))
        if overloaded.any():
            self.overload(rows[overloaded] - 1)
        kept = ~is_long
        kept[is_long] = np.repeat(stays & ~overloaded, counts)
        return threads.where(kept)

    def _join(self, threads: Threads, starts: Ints, counts: Ints) -> Mask:
        """Join attempts to later ones that stood at the same row with the same threads."""
        futures = self.signatures(threads)
        if len(starts) < len(threads):
            ranks = places_in_runs(counts)
            futures = np.add.reduceat(mixed(futures + ranks), starts)
        attempts, rows = threads.attempts[starts], threads.rows[starts]
        futures += self._attempts.ends[attempts] != NONE
        passers, places, digests = self._passers
        slots = mixed(futures + rows) & (len(passers) - 1)
        new = (places[slots] != rows) | (digests[slots] != futures)
        at = slots[new]
        passers[at], places[at], digests[at] = attempts[new], rows[new], futures[new]
        leaders = passers[slots]
        joins: Mask = (places[slots] == rows) & (digests[slots] == futures) & (leaders > attempts)
        self._attempts.fates[attempts[joins]] = leaders[joins]
        self._attempts.joins[attempts[joins]] = rows[joins]
        return joins

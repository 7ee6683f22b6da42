"""Advances all attempts together, each by one row at a time, until they end or run out of rows."""

from __future__ import annotations

import numpy as np

from tidegate.columnar.arrays import Ints, Mask, owners, ranges, run_heads
from tidegate.engines.embedded.progress import END_OF_TIME
from tidegate.engines.embedded.steps.patterns.attempts import DECIDED, NONE, OPEN, Attempts
from tidegate.engines.embedded.steps.patterns.conditions import Tester
from tidegate.engines.embedded.steps.patterns.crowds import Crowds
from tidegate.engines.embedded.steps.patterns.leaping import Leaper
from tidegate.engines.embedded.steps.patterns.machine import Machine
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.plan.patterns.automaton import START, START_OF_PARTITION

_MOST_AT_ONCE = 1_000_000
_MOST_WHEN_DEEP = 32_768
"""Long attempts go on in portions, which stay in the cache and reach a limit soon if they must."""
_DEEP = 16
_LEAP_EVERY = 4


class Search:
    def __init__(
        self, machine: Machine, tester: Tester, stretch: Stretch, attempts: Attempts
    ) -> None:
        self.crowds = Crowds(machine, tester, stretch, attempts)
        self._leaper = Leaper(machine, tester, stretch)
        self._machine = machine
        self._tester = tester
        self._stretch = stretch
        self._attempts = attempts
        self._at_the_end = np.zeros(len(stretch), bool)
        self._finds = [] if machine.within is None else [self._first_and_last_finds()]

    def start(self, rows: Ints) -> Threads:
        """Begin attempts. While `^` matters, only the first row of a partition has none before."""
        stretch, tester = self._stretch, self._tester
        states = np.where(rows == stretch.starts[stretch.keys[rows]], START_OF_PARTITION, START)
        self._attempts.fates[rows] = DECIDED
        self._attempts.moments[rows] = stretch.testable[rows]
        totals = tester.totals.empty(len(rows))
        return self._accepted(Threads.starting(rows, states, len(tester.memory), totals))

    def run(self, threads: Threads) -> Threads:
        """Take threads as far as they can go. Return those that wait for more rows."""
        self._attempts.fates[threads.attempts] = DECIDED
        waiting, pending = [threads.taken(np.arange(0))], [(threads, 0)]
        while pending:
            threads, depth = pending.pop()
            while len(threads := self._movable(threads, waiting)):
                fans = self._machine.fans[threads.states]
                crowded = (fans + self._tester.totals.rows_carried(threads)).sum() > (
                    _MOST_WHEN_DEEP if depth > _DEEP else _MOST_AT_ONCE
                )
                if crowded and (attempts := threads.attempts)[0] < attempts[-1]:
                    later = attempts > (attempts[0] + attempts[-1]) // 2
                    pending.append((threads.where(~later), depth))
                    threads = threads.where(later)
                else:
                    if depth > _DEEP and depth % _LEAP_EVERY == 0:
                        self.hasten(threads)
                    threads = self.thinned(self._accepted(self._moved(threads, fans)))
                    depth += 1
        waiters = Threads.joined(waiting)
        self._attempts.fates[waiters.attempts] = OPEN
        return waiters

    def finds(self) -> Ints:
        """Return what joined attempts may share. With no deadline, the first and last will do."""
        return np.concatenate(self._finds, axis=1) if self._finds else self._first_and_last_finds()

    def _first_and_last_finds(self) -> Ints:
        attempts = self._attempts
        finders = np.flatnonzero(attempts.ends != NONE)
        firsts, ends, resumes = (
            each[finders] for each in (attempts.first_ends, attempts.ends, attempts.resumes)
        )
        last = [finders, ends + self._at_the_end[finders], ends, resumes]
        return np.concatenate([[finders, firsts, firsts, resumes], last], axis=1)

    def thinned(self, threads: Threads) -> Threads:
        return self.crowds.thinned(threads)

    def hasten(self, threads: Threads) -> None:
        self._leaper.leap(threads)

    def stepped(self, threads: Threads) -> None:
        """Called with the threads that have just taken a row."""

    def found(self, threads: Threads) -> None:
        """Note a match for each of these threads, which belong to different attempts."""
        memory = self._tester.memory
        ends = memory.row(threads, memory.end) + 1 if memory.end else threads.rows
        resumes = memory.row(threads, memory.resume) if memory.resume else np.full(len(ends), NONE)
        self._attempts.accept(threads.attempts, ends, resumes)
        if self._machine.joins and self._machine.within is not None:
            self._finds.append(np.stack([threads.attempts, ends, ends, resumes]))

    def _movable(self, threads: Threads, waiting: list[Threads]) -> Threads:
        """Return the threads that have a row to take. The others end, or are put in `waiting`."""
        machine, stretch = self._machine, self._stretch
        attempts, rows = threads.attempts, threads.rows
        halted = exhausted = rows >= stretch.stops[attempts]
        if machine.within is not None:
            too_late = stretch.due.take(rows, mode="clip") > stretch.due[attempts] + machine.within
            halted = exhausted | too_late
        if not halted.any():
            return threads
        stopped, exhausted = threads.where(halted), exhausted[halted]
        if machine.deadline is None:
            last = stretch.testable.take(stopped.rows, mode="clip")
            moments = np.where(exhausted, END_OF_TIME, last)
        else:
            moments = stretch.due[stopped.attempts] + machine.deadline
        over = ~exhausted | (moments <= stretch.watermark)
        self._attempts.moments[stopped.attempts[over]] = moments[over]
        waiting.append(stopped.where(~over))
        final = over & machine.accepts_finally[stopped.states] & (exhausted | machine.watches)
        if final.any():
            self._at_the_end[stopped.attempts[final]] = True
            self.found(stopped.where(final & ~_beaten(stopped.attempts, final)))
        return threads.where(~halted)

    def _moved(self, threads: Threads, fans: Ints) -> Threads:
        machine = self._machine
        self._attempts.moments[threads.attempts] = self._stretch.testable[threads.rows]
        parents = owners(fans)
        states = machine.follows[ranges(machine.firsts[threads.states], fans)]
        labels = machine.labels[states]
        chosen = self._tester.may_be(labels, threads.rows[parents]).nonzero()[0]
        parents = parents[chosen]
        threads = threads.taken(parents)
        threads.states[:] = states[chosen]
        threads, able = self._tester.take(threads, labels[chosen])
        threads, parents = threads.where(able), parents[able]
        threads.rows[:] += 1
        attempts = threads.attempts
        if ((attempts[1:] == attempts[:-1]) & (parents[1:] != parents[:-1])).any():
            threads = self._distinct(threads)
        self.stepped(threads)
        return threads

    def _distinct(self, threads: Threads) -> Threads:
        """Of an attempt's threads that have the same future, only the preferred one can win."""
        futures = self.crowds.signatures(threads)
        order = np.argsort(futures + threads.attempts, kind="stable")
        first = np.empty(len(order), bool)
        first[order] = run_heads(futures[order], threads.attempts[order])
        return threads.where(first)

    def _accepted(self, threads: Threads) -> Threads:
        """Note the matches that end here. Each ends the threads that are less preferred."""
        accepts, goes_on = self._machine.accepts[threads.states], self._machine.goes_on
        if not accepts.any():
            return threads
        unbeaten = ~_beaten(threads.attempts, accepts)
        self.found(threads.where(accepts & unbeaten))
        return threads.where(unbeaten & goes_on[threads.states])


def _beaten(attempts: Ints, winners: Mask) -> Mask:
    """Mark the threads that come after a winner of their attempt."""
    beaten = np.zeros(len(attempts), bool)
    beaten[1:] = np.maximum.accumulate(np.where(winners, attempts, NONE))[:-1] == attempts[1:]
    return beaten

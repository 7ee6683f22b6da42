"""Takes an attempt at once over a run of rows on which it can only repeat one variable."""

import numpy as np

from tidegate.columnar.arrays import Ints, distinct, runs, search
from tidegate.engines.embedded.steps.patterns.conditions import Tester
from tidegate.engines.embedded.steps.patterns.machine import Machine
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads


class Leaper:
    def __init__(self, machine: Machine, tester: Tester, stretch: Stretch) -> None:
        self._machine, self._tester, self._stretch = machine, tester, stretch
        self._breaks: dict[int, Ints] = {}

    def leap(self, threads: Threads) -> None:
        """Put each lone thread at the last row of its run, which it then takes as any other."""
        machine, stretch = self._machine, self._stretch
        firsts, counts = runs(threads.attempts)
        lone = firsts[(counts == 1) & machine.leaps[threads.states[firsts]]]
        for state in distinct(threads.states[lone]).tolist():
            leapers = lone[threads.states[lone] == state]
            attempts, rows = threads.attempts[leapers], threads.rows[leapers]
            breaks = self._breaks_of(state)
            ends = np.minimum(breaks[breaks.searchsorted(rows)], stretch.stops[attempts])
            if machine.within is not None:
                ends = search(
                    stretch.due, rows, ends, stretch.due[attempts] + machine.within, past=True
                )
            threads.rows[leapers] = np.maximum(rows, ends - 1)

    def _breaks_of(self, state: int) -> Ints:
        """Return the rows at which a thread in this state does anything but stay in it."""
        if state not in self._breaks:
            machine = self._machine
            stays = self._tester.mask(machine.labels[state]).copy()
            follows = machine.follows[machine.firsts[state] :][: machine.fans[state]]
            for label in machine.labels[follows[follows != state]]:
                stays &= ~self._tester.mask(label)
            self._breaks[state] = np.append(np.flatnonzero(~stays), len(stays))
        return self._breaks[state]

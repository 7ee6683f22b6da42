"""The label of each row of the matches that were chosen."""

import numpy as np

from tidegate.columnar.arrays import Ints, Mask, offsets, owners, places_in_runs
from tidegate.engines.embedded.steps.patterns.attempts import NONE, Attempts
from tidegate.engines.embedded.steps.patterns.conditions import Tester
from tidegate.engines.embedded.steps.patterns.machine import Machine
from tidegate.engines.embedded.steps.patterns.search import Search
from tidegate.engines.embedded.steps.patterns.stretch import Stretch
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.plan.patterns.automaton import WATCHING
from tidegate.plan.patterns.forms import Variable


def laid_out(variables: list[Variable], elastic: int, lengths: Ints) -> tuple[Ints, Mask]:
    """Return the rows' labels and which are excluded, where one variable takes the slack."""
    places = places_in_runs(lengths)
    from_the_end = places + (len(variables) - lengths)[owners(lengths)]
    chosen = np.where(places < elastic, places, np.maximum(from_the_end, elastic))
    labels = np.array([variable.label for variable in variables])
    return labels[chosen], np.array([variable.excluded for variable in variables])[chosen]


class Tracing(Search):
    """Finds known matches again, and this time writes down each step."""

    def __init__(self, machine: Machine, tester: Tester, stretch: Stretch, ends: Ints) -> None:
        super().__init__(machine, tester, stretch, Attempts.untried(len(stretch)))
        self._ends = ends
        self._winners = np.full(len(stretch), NONE)
        self._steps = [np.zeros((2, 0), np.int64)]
        self._count = 0

    def labels(self, starts: Ints) -> tuple[Ints, Mask]:
        """Return the labels of the matches' rows, end to end, and which rows are excluded."""
        self.run(self.start(starts))
        before, states = np.concatenate(self._steps, axis=1)
        lengths = self._ends[starts] - starts
        found = np.zeros(lengths.sum(), np.int64)
        steps, places = self._winners[starts], offsets(lengths) + lengths
        while (going := steps != NONE).any():
            steps, places = steps[going], places[going] - 1
            found[places] = states[steps]
            steps = before[steps]
        return self._machine.labels[found], self._machine.excluded[found]

    def thinned(self, threads: Threads) -> Threads:
        machine = self._machine
        if machine.watches:
            return threads
        ends = self._ends[threads.attempts]
        return threads.where(threads.rows < ends + machine.accepts_finally[threads.states])

    def hasten(self, threads: Threads) -> None:
        """Every step is to be written down, so none is left out."""

    def stepped(self, threads: Threads) -> None:
        took = np.flatnonzero(threads.states != WATCHING)
        self._steps.append(np.stack([threads.trails[took], threads.states[took]]))
        threads.trails[took] = np.arange(self._count, self._count + len(took))
        self._count += len(took)

    def found(self, threads: Threads) -> None:
        self._winners[threads.attempts] = threads.trails

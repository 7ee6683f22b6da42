"""What a thread remembers of its rows: no more than conditions will ask of it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tidegate.columnar.arrays import Ints
from tidegate.columnar.frames import NO_ROW
from tidegate.engines.embedded.steps.patterns.aggregates import Labelling
from tidegate.engines.embedded.steps.patterns.threads import Threads
from tidegate.frozen import frozen
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.automaton import NO_LABEL
from tidegate.plan.patterns.references import CLASSIFIER, Labels, Pick, Total

_MULTIPLIERS = 0x5851F42D4C957F2D, 0x2545F4914F6CDD1D


@frozen
class Register:
    """A row among those with some labels, counted from its attempt's first, or that row's label."""

    labels: Labels
    last: bool
    offset: int = 0
    holds_label: bool = False

    @classmethod
    def of(cls, pick: Pick) -> Register:
        return cls(pick.labels, pick.last, pick.offset, pick.column == CLASSIFIER)


class Memory:
    def __init__(self, node: Match, labelling: Labelling) -> None:
        self._automaton = node.automaton
        self._absent = set(node.absent)
        readers: defaultdict[Register, set[int]] = defaultdict(set)
        totals: defaultdict[str, set[int]] = defaultdict(set)
        for label, condition in node.conditions:
            for name, read in node.references_in([condition]).items():
                if isinstance(read, Total):
                    totals[name].add(label)
                elif not read.starts_from_row(label):
                    for offset in range(read.offset + 1):
                        readers[replace(Register.of(read), offset=offset)].add(label)
        self._totals_matter = {name: self._before(labels) for name, labels in totals.items()}
        matters = {register: self._before(labels) for register, labels in readers.items()}
        self.resume = self.end = None
        if node.skip.labels:
            self.resume = Register(node.skip.labels, node.skip.to == "to last")
            matters[self.resume] = np.ones(len(node.automaton.states), np.int64)
        if node.absent:
            self.end = Register(tuple(range(labelling.watched)), last=True)
            matters.setdefault(self.end, self._before(set()))
        # Each register is filled from the one before it, so those with great offsets go first.
        self._registers = sorted(matters, key=lambda register: -register.offset)
        self._numbers = {register: number for number, register in enumerate(self._registers)}
        self._matters = [matters[register] for register in self._registers]
        self._digests = mixed(np.arange(len(node.automaton.states)) + 1)
        self._members = [labelling.among(register.labels) for register in self._registers]

    def __len__(self) -> int:
        return len(self._registers)

    def note(self, threads: Threads, labels: Ints) -> None:
        """Have each thread remember that the row which it stands at has a label."""
        for number, register in enumerate(self._registers):
            values, changes = threads.register(number), self._members[number][labels]
            new = labels if register.holds_label else threads.rows - threads.attempts
            if register.offset:
                before = self.held(threads, replace(register, offset=register.offset - 1))
                new, changes = (
                    (before, changes) if register.last else (new, changes & (before >= 0))
                )
            np.copyto(values, new, where=changes if register.last else changes & (values < 0))

    def held(self, threads: Threads, register: Register) -> Ints:
        return threads.register(self._numbers[register])

    def row(self, threads: Threads, register: Register) -> Ints:
        distances = self.held(threads, register)
        return np.where(distances < 0, NO_ROW, distances + threads.attempts)

    def rows(self, threads: Threads) -> Ints:
        """Return all the rows that threads remember."""
        held = [self.row(threads, each) for each in self._registers if not each.holds_label]
        rows = np.concatenate([threads.rows[:0], *held])
        remembered: Ints = rows[rows != NO_ROW]
        return remembered

    def renumbered(self, threads: Threads, number: Callable[[Ints], Ints]) -> Threads:
        """Return the same threads, for rows that are numbered in another way."""
        moved = Threads(threads.cells.copy(), threads.totals)
        moved.attempts[:], moved.rows[:] = number(threads.attempts), number(threads.rows)
        for register in self._registers:
            if not register.holds_label:
                rows = self.row(threads, register)
                distances = number(rows) - moved.attempts
                np.copyto(self.held(moved, register), distances, where=rows != NO_ROW)
        return moved

    def signatures(self, threads: Threads, totals: dict[str, list[Ints]]) -> Ints:
        """Digest all that a thread's future depends on, given the digests of its aggregates."""
        states = threads.states
        digests = self._digests[states]
        for register, matters in zip(self._registers, self._matters, strict=True):
            read = self.held if register.holds_label else self.row
            digests = mixed(digests + read(threads, register) * matters[states])
        for name, parts in totals.items():
            for part in parts:
                digests = mixed(digests + part * self._totals_matter[name][states])
        return digests

    def _before(self, labels: set[int]) -> Ints:
        """Return 1 for each state after which one of these variables can be tested."""
        watched = [NO_LABEL] if labels & self._absent else []
        states = np.zeros(len(self._automaton.states), np.int64)
        states[list(self._automaton.leading_to([*labels, *watched]))] = 1
        return states


def mixed(numbers: Ints) -> Ints:
    for multiplier in _MULTIPLIERS:
        numbers = numbers * multiplier
        numbers ^= (numbers.view(np.uint64) >> 29).view(np.int64)
    return numbers

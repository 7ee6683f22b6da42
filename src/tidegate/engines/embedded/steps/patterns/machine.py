"""A pattern's automaton, as arrays."""

import numpy as np

from tidegate.columnar.arrays import offsets
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.patterns.automaton import NO_LABEL

_FEW_STATES = 64


class Machine:
    def __init__(self, node: Match, *, remembers: bool) -> None:
        states = node.automaton.states
        labels = np.array([state.variable.label for state in states])
        self.labels = np.where(labels == NO_LABEL, len(node.variables), labels)
        self.excluded = np.array([state.variable.excluded for state in states])
        self.fans = np.array([len(state.follows) for state in states])
        self.firsts = offsets(self.fans)
        self.follows = np.array([each for state in states for each in state.follows], np.int64)
        self.accepts = np.array([state.accepts for state in states])
        self.accepts_finally = np.array([state.accepts_finally for state in states])
        self.goes_on = (self.fans > 0) | self.accepts_finally
        self.bounded, self.span = node.bounded, node.span
        self.within = node.within
        self.watches = bool(node.absent)
        self.deadline = None if node.waits_for_rows else node.within
        """How long after its first row the clock ends an attempt."""
        self.joins = node.within is None or not (
            remembers or node.absent or node.waits_for_rows or len(states) > _FEW_STATES
        )
        """Whether attempts can be joined. Under a deadline every find is then kept for a round."""
        repeats = np.array([number in state.follows for number, state in enumerate(states)])
        self.leaps = repeats & (self.joins and not remembers)
        """The states in which a run of rows leaves no trace but its length."""
        if node.within is not None:
            self.leaps &= ~self.accepts

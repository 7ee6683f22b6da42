"""A pattern as states, each of which knows the states that can follow it, the preferred first."""

from __future__ import annotations

from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import permutations
from typing import Literal

from tidegate.diagnostics import ProgramError, mistake
from tidegate.plan.patterns.forms import (
    Alternation,
    Anchor,
    Concatenation,
    Pattern,
    Permutation,
    Repetition,
    Variable,
)

MAX_STATES = 10_000
_MAX_WORK = 500_000

START, START_OF_PARTITION, WATCHING = range(3)
"""The states that take no row into the match. The last waits to see that a row stays away."""
NO_LABEL = -1


@dataclass
class State:
    """Where a match stands once it has taken a row as `variable`."""

    variable: Variable = field(default_factory=lambda: Variable(NO_LABEL))
    follows: list[int] = field(default_factory=list)
    accepts: bool = False
    """Whether the match may end here. It would rather go on to any of `follows`."""
    accepts_finally: bool = False
    """Whether it may end here if the partition does, or if what must stay away has done so."""


@dataclass
class _Move:
    kind: Literal["row", "choose", "start", "end", "enter", "leave", "accept"]
    targets: list[int]
    state: int = 0


class Automaton:
    def __init__(self, pattern: Pattern, *, watches: bool) -> None:
        self.states = [State(), State(), State(follows=[WATCHING], accepts_finally=True)]
        self._watches = watches
        self._moves = [_Move("accept", [])]
        self._work = 0
        entry = self._compile(pattern, 0)
        self._follow(self.states[START], entry)
        self._follow(self.states[START_OF_PARTITION], entry, at_start=True)
        for move in self._moves:
            if move.kind == "row":
                self._follow(self.states[move.state], move.targets[0])
        self.needs_start = any(move.kind == "start" for move in self._moves)
        self.needs_end = any(move.kind == "end" for move in self._moves)

    @property
    def can_be_empty(self) -> bool:
        first = self.states[START_OF_PARTITION]
        return first.accepts or first.accepts_finally

    @cached_property
    def first_labels(self) -> frozenset[int]:
        first = {*self.states[START].follows, *self.states[START_OF_PARTITION].follows}
        return frozenset(self.states[state].variable.label for state in first)

    @cached_property
    def last_labels(self) -> frozenset[int]:
        return frozenset(
            state.variable.label
            for state in self.states[WATCHING + 1 :]
            if state.accepts or state.accepts_finally
        )

    def least_depth(self, labels: Collection[int]) -> int:
        """Return the fewest rows that a match has before one with any of these labels."""
        depths = {START: -1, START_OF_PARTITION: -1}
        queue = deque(depths)
        while queue:
            number = queue.popleft()
            if depths[number] >= 0 and self.states[number].variable.label in labels:
                return depths[number]
            unseen = [state for state in self.states[number].follows if state not in depths]
            depths.update(dict.fromkeys(unseen, depths[number] + 1))
            queue += unseen
        return 0

    def leading_to(self, labels: Collection[int]) -> set[int]:
        """Return the states after which a row can get one of these labels."""
        found: set[int] = set()
        pending = [n for n, state in enumerate(self.states) if state.variable.label in labels]
        while pending:
            new = self._sources[pending.pop()] - found
            found |= new
            pending += new
        return found

    @cached_property
    def _sources(self) -> list[set[int]]:
        sources: list[set[int]] = [set() for _ in self.states]
        for number, state in enumerate(self.states):
            for target in state.follows:
                sources[target].add(number)
        return sources

    def _spend(self) -> None:
        self._work += 1
        if self._work > _MAX_WORK or len(self.states) - WATCHING - 1 > MAX_STATES:
            raise _too_large()

    def _add(self, move: _Move) -> int:
        self._moves.append(move)
        return len(self._moves) - 1

    def _compile(self, pattern: Pattern, then: int) -> int:
        """Add the moves that match a pattern and go on to `then`. Return the first."""
        self._spend()
        match pattern:
            case Variable():
                self.states.append(State(pattern))
                return self._add(_Move("row", [then], len(self.states) - 1))
            case Anchor(at_start):
                return self._add(_Move("start" if at_start else "end", [then]))
            case Concatenation(parts):
                for part in reversed(parts):
                    then = self._compile(part, then)
                return then
            case Alternation(parts):
                return self._add(_Move("choose", [self._compile(part, then) for part in parts]))
            case Permutation(parts):
                orders = map(Concatenation, permutations(parts))
                return self._add(_Move("choose", [self._compile(each, then) for each in orders]))
        return self._repeat(pattern, then)

    def _repeat(self, pattern: Repetition, then: int) -> int:
        first = then
        for _ in range(1 if pattern.most is None else pattern.most - pattern.least):
            choice = self._add(_Move("choose", []))
            leave = self._add(_Move("leave", [choice if pattern.most is None else first, then]))
            enter = self._add(_Move("enter", [self._compile(pattern.body, leave)]))
            self._moves[choice].targets = [enter, then] if pattern.greedy else [then, enter]
            first = choice
        for _ in range(pattern.least):
            first = self._compile(pattern.body, first)
        return first

    def _follow(self, state: State, entry: int, *, at_start: bool = False) -> None:
        """Walk the moves that take no row, in the order of preference.

        `begun` counts the rounds of repetitions that were begun on this walk. One that ends on it
        too was empty, and ends its repetition, as the standard says.
        """
        pending, seen = [(entry, 0, False)], set()
        follows: dict[int, None] = {}
        while pending and not state.accepts:
            if (place := pending.pop()) in seen:
                continue
            seen.add(place)
            self._spend()
            number, begun, at_end = place
            move = self._moves[number]
            targets = move.targets
            match move.kind:
                case "accept" if at_end or self._watches:
                    state.accepts_finally = True
                    follows |= {WATCHING: None} if self._watches else {}
                case "accept":
                    state.accepts = True
                case "row":
                    follows |= {} if at_end else {move.state: None}
                    continue
                case "start" if not at_start:
                    continue
                case "end":
                    at_end = True
                case "enter":
                    begun += 1
                case "leave":
                    targets, begun = [targets[begun > 0]], max(begun - 1, 0)
            pending += [(target, begun, at_end) for target in reversed(targets)]
        state.follows = list(follows)


def _too_large() -> ProgramError:
    return mistake(
        "limit",
        f"this pattern is too large; the limit is {MAX_STATES:,} variables when it is written out,"
        " and fewer if most of them are optional",
        hint="replace a large {n,m} by + with COUNT in DEFINE, and PERMUTE at most 6 parts",
    )

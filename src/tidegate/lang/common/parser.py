"""An LALR parser whose keywords are soft.

A word that could be a keyword or a name is whichever lets the parser get further through the next
few tokens, and a keyword if both do as well. So `offset`, `date` and `left` need no quotes.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tidegate.diagnostics import ProgramError, Source, Span
from tidegate.lang.common.limits import MAX_DEPTH, allow_deepest_program, too_deep
from tidegate.lang.common.syntax_errors import Impasse
from tidegate.lang.common.tokens import Lexeme
from tidegate.lang.tables import END, Grammar, Rule

RESERVED = frozenset(
    "ALL AND AS CASE CREATE DISTINCT ELSE FALSE FROM HAVING IN IS JOIN NOT NULL ON OR SELECT THEN "  # noqa: SIM905
    "TRUE UNION WHEN WHERE".split()
)

_NAME = "<name>"
_LOOKAHEAD = 4
_STATES_PER_LEVEL = 8
_Stack = list[int]


class UnreadableError(ProgramError):
    """A syntax mistake, with what a language needs to explain it better."""

    def __init__(self, impasse: Impasse) -> None:
        super().__init__([impasse.diagnostic()])
        self.impasse = impasse


class Tree:
    """What a rule matched in the characters `[start, end)`."""

    __slots__ = ("children", "depth", "end", "name", "start")

    def __init__(
        self, name: str, children: list[Tree | Lexeme | None], start: int, end: int
    ) -> None:
        self.name, self.children, self.start, self.end = name, children, start, end
        deepest = 0
        for child in children:
            if type(child) is Tree and child.depth > deepest:
                deepest = child.depth
        self.depth: int = deepest + (name != "items")


def parse(grammar: Grammar, source: Source, lexemes: Sequence[Lexeme]) -> Tree:
    allow_deepest_program()
    return _Parser(grammar, source, lexemes).tree()


class _Parser:
    def __init__(self, grammar: Grammar, source: Source, lexemes: Sequence[Lexeme]) -> None:
        self._table: Any = grammar.table
        self._source, self._lexemes = source, lexemes
        self._readings = [*map(self._readings_of, lexemes), (END,)]

    def tree(self) -> Tree:
        table, stack, lexemes = self._table, [0], self._lexemes
        values: list[Any] = []
        firsts: list[int] = []  # The index of each value's first lexeme.
        chosen: list[str] = []
        for index, readings in enumerate(self._readings):
            terminal = readings[0] if len(readings) == 1 else self._choose(stack, index)
            while type(step := table[stack[-1]].get(terminal)) is Rule:
                if step.passes_on:
                    stack[-1] = table.climbed(stack[-2], stack[-1], terminal)
                    continue
                cut = len(values) - step.length
                first = firsts[cut] if step.length else index
                reduced = self._reduced(step, values[cut:], first, index)
                del values[cut:], firsts[cut:], stack[cut + 1 :]
                values.append(reduced)
                firsts.append(first)
                stack.append(table[stack[cut]][step.symbol])
            if terminal == END and stack[-1] == table.accepting:
                break
            if step is None:
                raise UnreadableError(self._impasse(chosen))
            stack.append(step)
            values.append(lexemes[index])
            firsts.append(index)
            chosen.append(terminal)
            if len(stack) > _STATES_PER_LEVEL * MAX_DEPTH:
                raise self._too_deep(index)
        tree: Tree = values[0]
        return tree

    def _reduced(self, rule: Rule, parts: list[Any], first: int, after: int) -> object:
        children: list[Any] = []
        for index in rule.kept:
            part: Any = None if index is None else parts[index]
            if type(part) is not list:
                children.append(part)
            elif children:
                children += part
            else:
                children = part  # A list grows on its right, and is not copied for each item.
        if rule.name[0] == "_":
            return children
        if rule.inlined and len(children) == 1:
            return children[0]
        if first == after:
            return Tree(rule.name, children, 0, 0)
        tree = Tree(rule.name, children, self._lexemes[first].start, self._lexemes[after - 1].end)
        if tree.depth > MAX_DEPTH:
            raise self._too_deep(after - 1)
        return tree

    def _too_deep(self, index: int) -> ProgramError:
        return too_deep(Span(self._source, self._lexemes[index].start, self._lexemes[index].end))

    def _readings_of(self, lexeme: Lexeme) -> tuple[str, ...]:
        key = lexeme.key
        if lexeme.kind == "WORD":
            plain = "<reserved>" if key in RESERVED else _NAME
        else:
            plain = f"<{lexeme.kind.lower()}>"
        if key not in self._table.keywords:
            return (plain,)
        return (key, plain) if lexeme.kind == "WORD" else (key,)

    def _choose(self, stack: _Stack, index: int) -> str:
        (keyword, name), actions = self._readings[index], self._table[stack[-1]]
        if keyword not in actions or name not in actions:
            return name if name in actions else keyword
        alive = [(keyword, stack), (name, stack)]
        for ahead in range(index, min(index + _LOOKAHEAD, len(self._readings))):
            if alive[0][0] == alive[-1][0]:
                break
            survivors = [
                (reading, after)
                for reading, before in alive
                for terminal in ([reading] if ahead == index else self._readings[ahead])
                if (after := self._advance(before, terminal))
            ]
            if not survivors:
                break
            alive = survivors
        return alive[0][0]

    def _advance(self, before: _Stack, terminal: str) -> _Stack | None:
        """Return the states after one more token, if it can come next. No tree is built."""
        table, stack = self._table, before.copy()
        while type(step := table[stack[-1]].get(terminal)) is Rule:
            del stack[len(stack) - step.length :]
            stack.append(table[stack[-1]][step.symbol])
        if terminal == END and stack[-1] == table.accepting:
            return stack
        return None if step is None else [*stack, step]

    def _impasse(self, chosen: list[str]) -> Impasse:
        earlier = stack = [0]
        for terminal in chosen:
            earlier, stack = stack, self._advance(stack, terminal) or stack
        instead = self._expected(earlier) if chosen[-1:] == [_NAME] else frozenset()
        return Impasse(self._source, self._lexemes, len(chosen), self._expected(stack), instead)

    def _expected(self, stack: _Stack) -> frozenset[str]:
        """Return the keywords and symbols that can come next, and `<kind>` for other tokens."""
        candidates = (*self._table.keywords, _NAME, "<number>", "<string>", END)
        return frozenset(each for each in candidates if self._advance(stack, each))

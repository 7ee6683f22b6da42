"""An LALR parser whose keywords are soft.

A word that could be a keyword or a name is whichever lets the parser get further through the next
few tokens, and a keyword if both do as well. So `offset`, `date` and `left` need no quotes.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import blake2b
from operator import itemgetter
from pathlib import Path
from typing import Any

from lark import Lark, Token, Tree, UnexpectedToken
from lark.grammar import Rule
from lark.parsers.lalr_analysis import Shift

from tidegate.diagnostics import ProgramError, Source, Span
from tidegate.lang.common.limits import MAX_DEPTH, allow_deepest_program, too_deep
from tidegate.lang.common.syntax_errors import Impasse
from tidegate.lang.common.tokens import Lexeme

EXPRESSION_GRAMMAR = Path(__file__).with_name("expressions.lark")
RESERVED = frozenset(
    "ALL AND AS CASE CREATE DISTINCT ELSE FALSE FROM HAVING IN IS JOIN NOT NULL ON OR SELECT THEN "  # noqa: SIM905
    "TRUE UNION WHEN WHERE".split()
)

_END = "$END"
_LOOKAHEAD = 4
_STATES_PER_LEVEL = 8
_Stack = list[int]


class UnreadableError(ProgramError):
    """A syntax mistake, with what a language needs to explain it better."""

    def __init__(self, impasse: Impasse) -> None:
        super().__init__([impasse.diagnostic()])
        self.impasse = impasse


class _TooDeepError(Exception):
    pass


class _ShallowTree(Tree[Token]):
    """Refuses to grow too deep, as soon as it does. Lists are built under names with a `_`."""

    def __init__(self, data: str, children: list[Any]) -> None:
        super().__init__(data, children)
        deepest = 0
        for child in () if data.startswith("_") else children:
            if type(child) is _ShallowTree and child.depth > deepest:
                deepest = child.depth
        self.depth: int = deepest + (data != "items")
        if self.depth > MAX_DEPTH:
            raise _TooDeepError


class Parser:
    def __init__(self, start: str, *grammar_files: Path) -> None:
        self._start = start
        self._grammar_files = grammar_files

    @cached_property
    def _lark(self) -> Lark:
        grammar = "\n".join(file.read_text(encoding="utf-8") for file in self._grammar_files)
        lark = Lark(
            grammar,
            start=self._start,
            parser="lalr",
            lexer="basic",
            propagate_positions=True,
            tree_class=_ShallowTree,
            cache=_cache_file(grammar),
        )
        # An operand climbs every level of precedence, and Lark would work out its place at each.
        callbacks: Any = lark.parse_interactive().parser_state.parse_conf.callbacks
        callbacks.update(dict.fromkeys(filter(_only_passes_on, lark.rules), itemgetter(0)))
        return lark

    @cached_property
    def _terminals(self) -> dict[str, str]:
        return {terminal.pattern.value: terminal.name for terminal in self._lark.terminals}

    @cached_property
    def _table(self) -> Any:
        return self._lark.parse_interactive().parser_state.parse_conf

    def parse(self, source: Source, lexemes: Sequence[Lexeme]) -> Tree[Token]:
        allow_deepest_program()
        parser = self._lark.parse_interactive()
        stack = parser.parser_state.state_stack
        chosen: list[str] = []
        try:
            for index, lexeme in enumerate(lexemes):
                terminal = self._choose(stack, lexemes, index)
                parser.feed_token(Token(terminal, lexeme.text, lexeme.start, end_pos=lexeme.end))
                chosen.append(terminal)
                if len(stack) > _STATES_PER_LEVEL * MAX_DEPTH:
                    raise _TooDeepError
            tree: Tree[Token] = parser.feed_token(Token(_END, ""))
        except UnexpectedToken:
            raise UnreadableError(self._impasse(source, lexemes, chosen)) from None
        except _TooDeepError:
            last = lexemes[len(chosen) - 1]
            raise too_deep(Span(source, last.start, last.end)) from None
        return tree

    def _readings(self, lexemes: Sequence[Lexeme], index: int) -> Iterator[str]:
        if index == len(lexemes):
            yield _END
            return
        lexeme = lexemes[index]
        if lexeme.key in self._terminals:
            yield self._terminals[lexeme.key]
        if lexeme.kind != "WORD":
            yield lexeme.kind
        else:
            yield "RESERVED" if lexeme.key in RESERVED else "NAME"

    def _choose(self, stack: _Stack, lexemes: Sequence[Lexeme], index: int) -> str:
        readings = list(self._readings(lexemes, index))
        alive = [(r, stack) for r in readings if r in self._table.states[stack[-1]]]
        for ahead in range(index, min(index + _LOOKAHEAD, len(lexemes) + 1)):
            if len({reading for reading, _ in alive}) < 2:
                break
            survivors = [
                (reading, after)
                for reading, before in alive
                for terminal in ([reading] if ahead == index else self._readings(lexemes, ahead))
                if (after := self._advance(before, terminal))
            ]
            if not survivors:
                break
            alive = survivors
        return alive[0][0] if alive else readings[0]

    def _advance(self, before: _Stack, terminal: str) -> _Stack | None:
        """Return the states after one more token, if it can come next. No tree is built."""
        states, stack = self._table.states, before.copy()
        while step := states[stack[-1]].get(terminal):
            action, target = step
            if action is Shift:
                return [*stack, target]
            del stack[len(stack) - len(target.expansion) :]
            stack.append(states[stack[-1]][target.origin.name][1])
            if terminal == _END and stack[-1] == self._table.end_state:
                return stack
        return None

    def _impasse(self, source: Source, lexemes: Sequence[Lexeme], chosen: list[str]) -> Impasse:
        earlier = stack = [self._table.start_state]
        for terminal in chosen:
            earlier, stack = stack, self._advance(stack, terminal) or stack
        instead = self._expected(earlier) if chosen[-1:] == ["NAME"] else frozenset()
        return Impasse(source, lexemes, len(chosen), self._expected(stack), instead)

    def _expected(self, stack: _Stack) -> frozenset[str]:
        """Return the keywords and symbols that can come next, and `<kind>` for other tokens."""
        spellings = {"<name>": "NAME", "<number>": "NUMBER", "<string>": "STRING", "<end>": _END}
        candidates = (self._terminals | spellings).items()
        return frozenset(text for text, terminal in candidates if self._advance(stack, terminal))


def _only_passes_on(rule: Rule) -> bool:
    """Whether its result is that of the one other rule of which it consists."""
    if rule.alias or not rule.options.expand1 or any(rule.options.empty_indices):
        return False
    parts = rule.expansion
    return len(parts) == 1 and not (parts[0].is_term or parts[0].name.startswith("_"))


def _cache_file(grammar: str) -> str | bool:
    """Return where Lark may keep its tables. It unpickles them, so the folder is private."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidegate"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except (OSError, RuntimeError):
        return False
    return str(folder / f"grammar-{blake2b(grammar.encode(), digest_size=8).hexdigest()}.lark")

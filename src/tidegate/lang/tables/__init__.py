"""The grammars, and the LALR tables that Lark makes of them.

Making one takes seconds, so they are committed: `make tables` writes them again. Until then, an
edited grammar's table is made at each start.
"""

import json
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, TypedDict

END = "<end>"
_HERE = Path(__file__).parent


class Rule(NamedTuple):
    symbol: str
    length: int
    name: str
    """Of the tree that it makes. With a `_` in front, its children go to the tree above."""
    kept: list[int | None]
    """Which of its parts are children. None stands for an absent `[part]`."""
    inlined: bool
    """Whether a lone child takes its place."""
    passes_on: bool
    """Whether it gives its one part as it is, as when an operand climbs a level of precedence."""


class Saved(TypedDict):
    """A symbol is a keyword's text, a `<kind>` of token, or the name of a rule."""

    grammar: str
    keywords: list[str]
    rules: list[Rule]
    moves: list[tuple[int, str]]
    """A state to go to, or the complement of a rule to reduce by, and the symbols that do so."""
    states: list[list[int]]
    """The moves of each. The first is the start."""
    accepting: int


class Table(dict[int, dict[str, int | Rule]]):
    """What each state does with each symbol. A state is unpacked when it is first met."""

    def __init__(self, saved: Saved) -> None:
        self._saved = saved
        self._rules = [Rule(*each) for each in saved["rules"]]
        self.keywords = frozenset(saved["keywords"])
        self.accepting = saved["accepting"]
        self._climbs: dict[tuple[int, int, str], int] = {}

    def climbed(self, below: int, state: int, terminal: str) -> int:
        """Return the state on top of `below`, after all the rules that only pass their part on."""
        if (known := self._climbs.get(key := (below, state, terminal))) is None:
            actions: Any = self[below]
            while type(step := self[state].get(terminal)) is Rule and step.passes_on:
                state = actions[step.symbol]
            known = self._climbs[key] = state
        return known

    def __missing__(self, state: int) -> dict[str, int | Rule]:
        actions: dict[str, int | Rule] = {}
        for move in self._saved["states"][state]:
            target, symbols = self._saved["moves"][move]
            actions |= dict.fromkeys(
                symbols.split(), self._rules[~target] if target < 0 else target
            )
        return self.setdefault(state, actions)


class Grammar:
    def __init__(self, start: str, *files: str) -> None:
        self.start = start
        self.table_file = _HERE / f"{start}.json"
        self._files = [_HERE.parent / f"{name}.lark" for name in ("common/expressions", *files)]

    @cached_property
    def text(self) -> str:
        return "\n".join(file.read_text(encoding="utf-8") for file in self._files)

    @cached_property
    def digest(self) -> str:
        return blake2b(self.text.encode(), digest_size=8).hexdigest()

    @cached_property
    def table(self) -> Table:
        saved: Saved = json.loads(self.table_file.read_bytes())
        if saved["grammar"] != self.digest:
            from tidegate.lang.tables.making import make_table

            saved = make_table(self)
        return Table(saved)


EXPRESSION = Grammar("expression")
DESIGN = Grammar("definitions", "design/design", "design/templates")
SQL = Grammar(
    "statement",
    "sql/sql",
    "sql/models/models",
    "sql/patterns/patterns",
    "sql/relations/relations",
    "sql/services/services",
    "sql/templates/templates",
)
GRAMMARS = (EXPRESSION, DESIGN, SQL)

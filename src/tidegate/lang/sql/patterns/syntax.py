"""The syntax tree of MATCH_RECOGNIZE."""

from __future__ import annotations

from typing import Literal

from tidegate.frozen import record
from tidegate.lang.common.syntax import Named, Syntax, Word
from tidegate.lang.sql.syntax import OrderItem, SelectItem, Table


@record
class RowPattern(Syntax):
    """A word among its `parts` is a variable."""

    kind: Literal["sequence", "choice", "permute", "exclude", "absent", "^", "$", "repeat"]
    parts: tuple[RowPattern | Word, ...] = ()
    least: int = 0
    most: int | None = None
    greedy: bool = True


@record
class AfterMatch(Syntax):
    to: str
    variable: Word | None = None


@record
class PatternRules(Syntax):
    """What makes a match, apart from the rows that it is sought in and what is reported of it."""

    skip: AfterMatch | None
    pattern: RowPattern
    within: Syntax | None
    subsets: tuple[tuple[Word, tuple[Word, ...]], ...]
    definitions: tuple[Named, ...]


@record
class MatchRecognize(Syntax):
    table: Table
    partition: tuple[Syntax, ...]
    order: tuple[OrderItem, ...]
    measures: tuple[SelectItem, ...]
    rows: Word | None
    rules: PatternRules

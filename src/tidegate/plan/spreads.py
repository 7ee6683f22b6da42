"""The ways in which the rows of a step's input can be shared out among tasks."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ByKey:
    """Rows that agree on these columns must meet. The inputs of one step list theirs in step."""

    columns: tuple[str, ...]


@dataclass(frozen=True)
class Everywhere:
    """Every task needs every row: of a table, or of a stream of few rows."""


@dataclass(frozen=True)
class Anywhere:
    """Any task can take any row."""


@dataclass(frozen=True)
class Whole:
    """One task takes all rows. The reason follows a step's name, as in "Sort: it ..."."""

    reason: str


Spread = ByKey | Everywhere | Anywhere | Whole

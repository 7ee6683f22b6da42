"""The ways in which the rows of a step's input can be shared out among tasks."""

from tidegate.frozen import frozen


@frozen
class ByKey:
    """Rows that agree on these columns must meet. The inputs of one step list theirs in step."""

    columns: tuple[str, ...]


@frozen
class Everywhere:
    """Every task needs every row: of a table, or of a stream of few rows."""


@frozen
class Anywhere:
    """Any task can take any row."""


@frozen
class Whole:
    """One task takes all rows. The reason follows a step's name, as in "Sort: it ..."."""

    reason: str


Spread = ByKey | Everywhere | Anywhere | Whole

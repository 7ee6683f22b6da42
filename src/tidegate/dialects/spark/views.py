"""What one step hands to the next: a view, and the order of its rows."""

from typing import Literal

from tidegate.dialects.spark.text import with_stages
from tidegate.frozen import frozen
from tidegate.plan.nodes import SortKey

HIDDEN = "_tg_"
"""Starts the name of each column that is not the program's."""
POSITION = HIDDEN + "position"
"""Rises from row to row of an input."""
MET = HIDDEN + "met"
"""The watermark that a row met, in microseconds. A view has it only if late rows are found."""
LAST_COPY = HIDDEN + "last_copy"
"""Beside `MET`: whether this is the last of a row's windows. Only if that has closed is it late."""
WINDOW = HIDDEN + "window"
"""In a live query, Spark's own window, by which it knows when to close a group."""
CAUSE = HIDDEN + "cause"
FAILED = "TIDEGATE_STEP_FAILED "
"""In an error's message, comes before the id of the node that failed on a row."""


@frozen
class View:
    """A node's columns, those that `order` needs, and those that are `carried` beside each row."""

    name: str
    order: tuple[SortKey, ...]
    carried: tuple[str, ...] = ()


@frozen
class Stage:
    """A query that later ones read by name, less any rows that it `diverts` with a `CAUSE`."""

    name: str
    sql: str
    diverts: Literal["rejected", "late"] | None = None


@frozen
class Query:
    stages: tuple[Stage, ...]
    result: str
    order: tuple[SortKey, ...]
    carried: tuple[str, ...] = ()

    @property
    def sql(self) -> str:
        return with_stages([(stage.name, stage.sql) for stage in self.stages], self.result)

    def view(self, name: str) -> View:
        return View(name, self.order, self.carried)


@frozen
class Manner:
    """How a query is to be written. The defaults are the engine's."""

    prefix: str = HIDDEN
    """Starts the name of each stage."""
    diverts: bool = False
    """Whether a row that fails or is late is set aside. If not, the first that fails raises."""
    ordered: bool = True
    """Whether anything needs the order of the result."""

"""The three ways in which a function of many rows is computed with Polars."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tidegate.frozen import frozen
from tidegate.functions.aggregates.folds import Fold
from tidegate.functions.lazy import pl
from tidegate.functions.python.values import Answers
from tidegate.plan.expressions import AggregateCall

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@frozen
class Operands:
    """The columns that a form can read. Where FILTER leaves a row out, its arguments are NULL.

    Besides the arguments, by number, `column` knows these roles:

    - `included`: true, or NULL for a row left out. The form must ask for it with `counts_rows`.
    - `position`: rises from row to row. The function must say that it `depends_on_order`.
    - `start`, `end`: the window's bounds in microseconds, or NULL with no window.
    - `index`, `peer_index`: with OVER, how many rows of the partition, or that tie, come before.
    - `value`, `time`, `previous_value`, `previous_time`: for a function that `looks_back`.
    """

    call: AggregateCall
    zone: str
    column: Callable[[str], pl.Expr]

    def __getitem__(self, number: int) -> pl.Expr:
        return self.column(str(number))

    def option(self, name: str) -> Any:
        return dict(self.call.options).get(name)


@frozen
class Folded:
    """Each row becomes states that fold in any grouping, so only their total need be kept."""

    parts: Sequence[tuple[Fold, *tuple[pl.Expr, ...]]]
    finish: Callable[..., pl.Expr]
    """Gives the result from the columns of all the parts."""
    failure: Callable[..., pl.Expr] | None = None
    counts_rows: bool = False
    follow: Callable[[pl.DataFrame, NDArray[np.bool_]], pl.DataFrame] | None = None
    """Adds columns of its own to each key's readings, given which of them are new."""


@frozen
class Whole:
    """Needs all rows of its group at once."""

    total: pl.Expr
    finish: Callable[[pl.Expr], pl.Expr] | None = None
    in_python: Callable[[pl.Series], Answers] | None = None
    counts_rows: bool = False
    place: Callable[[pl.Expr], pl.Expr] | None = None
    """For a percentile: where it lies among so many sorted values, from 0, or between which two."""


@frozen
class Stateful:
    """Takes the rows of each partition one by one, with a state that is kept as JSON."""

    run: Callable[[list[str | None], list[int], list[pl.Series]], tuple[Answers, list[str]]]
    """From each partition's state and row count, and the arguments: the answers and new states."""
    counts_rows: bool = True


Form = Folded | Whole | Stateful

"""Nodes that depend on the order of rows. Rows that tie stay in the order of their input."""

from __future__ import annotations

from collections.abc import Set
from typing import Literal

from tidegate.diagnostics import mistake
from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import AggregateCall, columns_read
from tidegate.plan.identity import Term
from tidegate.plan.nodes.base import OwnTime, SortKey, Unary, require_readable
from tidegate.plan.nodes.relations import only_grows
from tidegate.plan.types import BIGINT, TIMESTAMP, Schema, is_numeric
from tidegate.plan.windows import Frame, WindowColumns, window_times

ALL_RANKS = 2**62
"""The count of a `TopN` that only ranks its rows."""


@frozen(eq=False)
class OverCall(Term):
    """One column of an `Over`. For LAG and LEAD, the frame is the one row that they read."""

    name: str
    call: AggregateCall
    frame: Frame


@frozen(eq=False)
class Over(Unary):
    """Each row, with functions of the rows around it in its partition."""

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    calls: tuple[OverCall, ...]

    def check(self) -> None:
        self.input.require_columns([*self.keys, *(key.column for key in self.order)])
        require_readable(self.input.schema, (over.call for over in self.calls))
        types = [self.input.schema.types[key.column] for key in self.order]
        measurable = len(types) == 1 and (is_numeric(types[0]) or types[0] == TIMESTAMP)
        for over in self.calls:
            frame = over.frame
            if frame.unit == "range" and (frame.start or frame.end) and not measurable:
                raise mistake(
                    "bad-frame",
                    "a RANGE with an offset needs ORDER BY one number or timestamp",
                    over.span,
                    "order by the time column, or count with ROWS",
                )

    @cached_property
    def schema(self) -> Schema:
        return self.input.schema + Schema.of((over.name, over.call.type) for over in self.calls)

    @cached_property
    def follows_time(self) -> bool:
        """Whether a row's answer is known as soon as the watermark is past it."""
        return (
            bool(self.order)
            and self.order[0].column in self.input.times
            and not self.order[0].descending
            and not any(over.frame.looks_ahead for over in self.calls)
        )

    @cached_property
    def within_window(self) -> bool:
        """Whether each partition lies in one window, and is whole when that closes."""
        return self.input.window is not None and self.input.window.end in self.keys

    @cached_property
    def times(self) -> tuple[str, ...]:
        if self.within_window:
            return window_times(self.input.window)
        return (self.order[0].column,) if self.follows_time else ()

    @cached_property
    def window(self) -> WindowColumns | None:
        window = self.input.window
        return window if self.within_window or (window and window.time in self.times) else None

    @property
    def needs_all_input(self) -> bool:
        return not (self.follows_time or self.within_window)

    @property
    def unbounded_state(self) -> str | None:
        if self.needs_all_input:
            return "every row, until the input ends"
        if self.within_window or self.order[0].column in self.keys:
            return None
        if any(over.frame.start is None and over.call.keeps_values for over in self.calls):
            return "the values of all rows"
        expires = all(o.frame.unit == "range" and o.frame.start is not None for o in self.calls)
        return None if expires or not self.keys else "the latest rows or totals of every key"

    def needed(self, wanted: Set[str]) -> Set[str]:
        read = columns_read(over.call for over in self.calls)
        return wanted | {*self.keys, *(key.column for key in self.order), *read}


@frozen(eq=False)
class TopN(Unary):
    """The rows of each partition that rank within `count`, with their `rank` if it is named.

    Ordered by one timestamp, descending, the last of the rows that tie comes first, so that
    deduplication keeps the latest arrival.
    """

    takes_changes = True

    keys: tuple[str, ...]
    order: tuple[SortKey, ...]
    count: int
    rank: str | None
    method: Literal["row_number", "rank", "dense_rank"] = "row_number"
    skipped: int = 0
    """On a relation, how many of the best ranks are left out."""

    def check(self) -> None:
        self.input.require_columns([*self.keys, *(key.column for key in self.order)])

    @cached_property
    def schema(self) -> Schema:
        return self.input.schema + Schema.of([(self.rank, BIGINT)] if self.rank else [])

    @property
    def keeps_last(self) -> bool:
        ordering = [(self.schema.types[key.column], key.descending) for key in self.order]
        return ordering == [(TIMESTAMP, True)]

    @cached_property
    def window(self) -> WindowColumns | None:
        window = self.input.window
        return window if window and window.end in self.keys else None

    @cached_property
    def times(self) -> tuple[str, ...]:
        return window_times(self.window)

    @property
    def needs_all_input(self) -> bool:
        return self.window is None

    @property
    def unbounded_state(self) -> str | None:
        frees = self.window or (self.retracts and not only_grows(self.input))
        return "the best rows of every key" if self.keys and not frees else None

    def needed(self, wanted: Set[str]) -> Set[str]:
        return wanted | {*self.keys, *(key.column for key in self.order)}


@frozen(eq=False)
class Sort(OwnTime):
    """All rows in order, when the input ends; only the first `limit`, if there is one.

    On a relation it has no limit, and says in which order each evaluation is reported.
    """

    takes_changes = True

    order: tuple[SortKey, ...]
    limit: int | None = None

    def check(self) -> None:
        self.input.require_columns(key.column for key in self.order)

    @property
    def needs_all_input(self) -> bool:
        return True

    @property
    def unbounded_state(self) -> str | None:
        keeps_all = self.limit is None and not self.retracts
        return "every row, until the input ends" if keeps_all else None

    def needed(self, wanted: Set[str]) -> Set[str]:
        return wanted | {key.column for key in self.order}


@frozen(eq=False)
class Limit(Unary):
    count: int | None
    offset: int = 0

    def needed(self, wanted: Set[str]) -> Set[str]:
        return wanted

"""Joins. They differ in how long a row may wait for a partner."""

from __future__ import annotations

from collections.abc import Set
from typing import Literal

from tidegate.diagnostics import mistake
from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import Expression, require_condition
from tidegate.plan.nodes.base import Node, require_readable
from tidegate.plan.nodes.relations import growth
from tidegate.plan.types import Schema
from tidegate.plan.windows import WindowColumns, window_times

JoinKind = Literal["inner", "left", "right", "full", "semi", "anti"]


@frozen
class JoinKey:
    """Two columns of one type that must be equal."""

    left: str
    right: str
    nulls_match: bool = False


@frozen(eq=False)
class Join(Node):
    """Pairs of rows with equal keys that meet `condition`. The sides share no column name."""

    left: Node
    right: Node
    kind: JoinKind
    keys: tuple[JoinKey, ...]
    condition: Expression | None

    input_fields = ("left", "right")

    def check(self) -> None:
        both = self.left.schema + self.right.schema
        for key in self.keys:
            left, right = self.left.column(key.left), self.right.column(key.right)
            if left.type != right.type:
                raise mistake(
                    "type-mismatch",
                    f"`{key.left}` is {left.type}, but `{key.right}` is {right.type}",
                    hint="cast one of them",
                )
        if self.condition is not None:
            require_condition(self.condition)
            require_readable(both, [self.condition])

    @cached_property
    def schema(self) -> Schema:
        if self.kind in ("semi", "anti"):
            return self.left.schema
        return self.left.schema + self.right.schema

    @property
    def keeps_unmatched_left(self) -> bool:
        return self.kind in ("left", "full", "anti")

    @property
    def keeps_unmatched_right(self) -> bool:
        return self.kind in ("right", "full")

    def needed(self, wanted: Set[str]) -> Set[str]:
        compared = {name for key in self.keys for name in (key.left, key.right)}
        return wanted | compared | (self.condition.columns if self.condition else set())


@frozen(eq=False)
class TableJoin(Join):
    """Looks each left row up in the whole of the right side, which it waits for.

    On two relations it is a relation.
    """

    takes_changes = True

    @cached_property
    def times(self) -> tuple[str, ...]:
        return () if self.keeps_unmatched_right else self.left.times

    @cached_property
    def window(self) -> WindowColumns | None:
        return None if self.keeps_unmatched_right else self.left.window

    @property
    def needs_all_input(self) -> bool:
        return not self.right.bounded or self.keeps_unmatched_right

    @property
    def unbounded_state(self) -> str | None:
        if self.retracts:
            return growth(self.left) or growth(self.right)
        return "every row of its right side"


@frozen(eq=False)
class WindowJoin(Join):
    """Joins the rows of each window when it closes. One key pairs the two window ends."""

    def check(self) -> None:
        super().check()
        left, right = self.left.window, self.right.window
        ends = (left.end, right.end) if left and right else None
        if not any((key.left, key.right) == ends for key in self.keys):
            raise mistake(
                "bad-join",
                "a window join must compare the windows of its two sides",
                hint="add `l.window_start = r.window_start AND l.window_end = r.window_end`",
            )

    @cached_property
    def window(self) -> WindowColumns | None:
        if self.kind == "full":
            return None
        return self.right.window if self.kind == "right" else self.left.window

    @cached_property
    def times(self) -> tuple[str, ...]:
        of_right = window_times(self.right.window) if self.kind == "inner" else ()
        return window_times(self.window) + of_right


@frozen(eq=False)
class TimedJoin(Join):
    left_time: str
    right_time: str

    def check(self) -> None:
        super().check()
        self.left.require_time(self.left_time)
        self.right.require_time(self.right_time)

    def needed(self, wanted: Set[str]) -> Set[str]:
        return super().needed(wanted) | {self.left_time, self.right_time}


@frozen(eq=False)
class IntervalJoin(TimedJoin):
    """Pairs rows where `lower <= right time - left time <= upper`, in microseconds."""

    lower: int
    upper: int

    @cached_property
    def times(self) -> tuple[str, ...]:
        left = () if self.keeps_unmatched_right else (self.left_time,)
        right = (self.right_time,) if self.kind in ("inner", "right") else ()
        return left + right


@frozen(eq=False)
class TemporalJoin(TimedJoin):
    """Pairs each left row with the version of its key at its time. `keys` is the primary key."""

    def check(self) -> None:
        super().check()
        if self.keeps_unmatched_right:
            raise mistake(
                "bad-join",
                "a temporal join cannot keep unmatched versions",
                hint="use JOIN or LEFT JOIN",
            )

    @cached_property
    def times(self) -> tuple[str, ...]:
        return (self.left_time,)

    @property
    def unbounded_state(self) -> str | None:
        return "the latest version of every key"

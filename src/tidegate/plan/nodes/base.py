"""What every node knows, and the plan that holds them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, ClassVar, Self

from tidegate.diagnostics import did_you_mean, mistake
from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import Column, Computation, column_named
from tidegate.plan.identity import Term
from tidegate.plan.types import Schema
from tidegate.plan.windows import WindowColumns


@frozen(eq=False)
class Node(Term):
    """A stream of rows. Columns are named exactly; front ends resolve letter case."""

    written: Node | None = field(default=None, kw_only=True, compare=False, repr=False)
    """What it was before the optimizer fitted it to its readers. Its state is named after that."""

    input_fields: ClassVar[tuple[str, ...]] = ()
    """The fields that hold its inputs, in order: each a node, a tuple of nodes, or None."""
    takes_changes: ClassVar[bool] = False
    """Whether its inputs may be changing relations."""
    passes_changes: ClassVar[bool] = False
    """Whether it deletes rows only when its inputs do."""

    if TYPE_CHECKING:

        @property
        def schema(self) -> Schema: ...

    def __post_init__(self) -> None:
        for source in () if self.takes_changes else self.inputs:
            source.require_appending("this")
        self.check()
        # Deriving these now keeps later look-ups from recursing through a long plan.
        _ = self.id, self.schema, self.times, self.window, self.bounded, self.retracts

    def check(self) -> None:
        """Raise a `ProgramError` unless the node is valid."""

    @property
    def sides(self) -> dict[str, Node | tuple[Node, ...]]:
        return {name: side for name in self.input_fields if (side := getattr(self, name))}

    @cached_property
    def inputs(self) -> tuple[Node, ...]:
        sides = (side if isinstance(side, tuple) else (side,) for side in self.sides.values())
        return tuple(node for side in sides for node in side)

    def with_inputs(self, inputs: Sequence[Node]) -> Self:
        given = iter(inputs)
        sides: dict[str, Any] = {
            name: tuple(islice(given, len(side))) if isinstance(side, tuple) else next(given)
            for name, side in self.sides.items()
        }
        return replace(self, **sides) if sides else self

    @cached_property
    def times(self) -> tuple[str, ...]:
        """The columns that the stream's watermark speaks for. None of them is ever NULL."""
        return ()

    @property
    def time(self) -> str | None:
        return next(iter(self.times), None)

    @cached_property
    def window(self) -> WindowColumns | None:
        return None

    @cached_property
    def bounded(self) -> bool:
        return all(source.bounded for source in self.inputs)

    @cached_property
    def retracts(self) -> bool:
        """Whether it is a changing relation, whose rows are insertions and deletions."""
        return any(source.retracts for source in self.inputs)

    @property
    def needs_all_input(self) -> bool:
        """Whether its answer is final only when its input has ended."""
        return False

    @property
    def unbounded_state(self) -> str | None:
        """What it keeps that time never frees, if anything."""
        return None

    @property
    def description(self) -> list[str]:
        """A title and details, for a node that `explain` has no words of its own for."""
        return [type(self).__name__]

    def needed(self, wanted: Set[str]) -> Set[str]:
        """Return the columns that it needs, from whichever input has them, to give the `wanted`."""
        return {name for source in self.inputs for name in source.schema.names}

    def column(self, name: str) -> Column:
        if name not in self.schema.types:
            self.require_columns([name])
        return column_named(name, self.schema.types[name])

    def require_columns(self, names: Iterable[str]) -> None:
        require_names(self.schema, names)

    def require_appending(self, reader: str) -> None:
        if self.retracts:
            raise mistake(
                "changing-relation",
                f"{reader} needs a stream, but it reads a relation whose rows can be deleted",
                hint="make that a stream, with STREAMING ON INSERTION after its select list",
            )

    def require_time(self, name: str) -> None:
        self.require_columns([name])
        if name not in self.times:
            raise mistake(
                "not-a-time-column",
                f"`{name}` is not the stream's time column",
                hint=f"use `{self.time}`" if self.time else self._way_to_a_time(),
            )

    def _way_to_a_time(self) -> str:
        node = self
        while node.time is None and len(node.inputs) == 1:
            (node,) = node.inputs
        if node.time is None:
            return "declare a WATERMARK for it"
        return f"the query that it comes from leaves out `{node.time}`: select that, and use it"


@frozen(eq=False)
class Unary(Node):
    """A node with one input, whose columns, times and window it keeps unless it says otherwise."""

    input: Node

    input_fields: ClassVar[tuple[str, ...]] = ("input",)

    @cached_property
    def schema(self) -> Schema:
        return self.input.schema

    @cached_property
    def times(self) -> tuple[str, ...]:
        return self.input.times

    @cached_property
    def window(self) -> WindowColumns | None:
        return self.input.window


@frozen(eq=False)
class OwnTime(Unary):
    """Its input's times and window mean nothing for its rows, which have none unless it says so."""

    @cached_property
    def times(self) -> tuple[str, ...]:
        return ()

    @cached_property
    def window(self) -> WindowColumns | None:
        return None


@frozen
class SortKey:
    column: str
    descending: bool = False
    nulls_first: bool = False


@frozen
class Plan:
    """Named results, and the time zone in which they are computed."""

    outputs: Mapping[str, Node]
    zone: str = "UTC"

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """Every distinct node, each after its inputs."""
        ordered: dict[Node, None] = {}
        stack = list(self.outputs.values())[::-1]
        while stack:
            missing = [source for source in stack[-1].inputs if source not in ordered]
            if missing:
                stack += reversed(missing)
            else:
                ordered.setdefault(stack.pop())
        return tuple(ordered)

    @cached_property
    def consumers(self) -> dict[Node, list[Node]]:
        found: dict[Node, list[Node]] = {node: [] for node in self.nodes}
        for node in self.nodes:
            for source in node.inputs:
                found[source].append(node)
        return found


def require_names(schema: Schema, names: Iterable[str]) -> None:
    for name in names:
        if name not in schema:
            hint = did_you_mean(name, schema.names)
            raise mistake("unknown-column", f"there is no column `{name}`", hint=hint)


def require_readable(schema: Schema, computations: Iterable[Computation]) -> None:
    known = schema.types.keys()
    for computation in computations:
        if not known >= computation.columns:
            require_names(schema, sorted(computation.columns))


def renamed_window(window: WindowColumns | None, names: Mapping[str, str]) -> WindowColumns | None:
    """Follow window columns through a renaming that drops the columns it does not mention."""
    if window is None:
        return None
    start, end, time = (names.get(name or "") for name in (window.start, window.end, window.time))
    return WindowColumns(window.shape, start, end, time) if start or end or time else None

"""Finds a key that all the steps of a relation share, and encloses them to run by it."""

from collections.abc import Iterator

from tidegate.engines.stages.partitioning.familiar import is_familiar
from tidegate.plan.brackets import OnField, Period, Tuples
from tidegate.plan.builder.columns import select
from tidegate.plan.expressions import Column
from tidegate.plan.nodes import (
    Aggregate,
    Filter,
    Node,
    Project,
    Sort,
    TableJoin,
    TopN,
    Union,
    Unnest,
)
from tidegate.plan.nodes.partitions import Bounds, Enclosed, StandIn
from tidegate.plan.nodes.relations import Accumulate, Edits, Origin, Slide, Streamed, origins
from tidegate.plan.spreads import ByKey, Everywhere

_Routes = dict[Origin, str | None]
"""The column by which each origin's rows are shared out. A table has none, and goes everywhere."""


def split_relation(node: Streamed) -> Node:
    found = (_routes(node.input, column) for column in _candidates(node))
    if (routes := next(filter(None, found), None)) is None:
        return node
    timed = [(origin, origin.time_column) for origin in routes if origin.time_column]
    ordered = [*dict(timed), *(origin for origin in routes if not origin.time_column)]
    stand_ins = {origin: StandIn.of(origin.input, place) for place, origin in enumerate(ordered)}
    return Enclosed(
        _on(node, stand_ins),
        tuple(origin.input for origin in ordered),
        tuple(ByKey((by,)) if (by := routes[origin]) else Everywhere() for origin in ordered),
        tuple(_bounds(origin, time, routes[origin]) for origin, time in timed),
        span=node.span,
    )


def _bounds(origin: Origin, time: str, by: str | None) -> Bounds:
    """A bracket window begins and ends with rows that are not late."""
    if by is None or not isinstance(origin, Slide):
        return Bounds(origin.input, time)
    return Bounds(select(origin.input, dict.fromkeys([time, by])), time, by)


def _candidates(node: Streamed) -> Iterator[str]:
    """Yield the columns on which the rows that cancel or replace one another agree."""
    if node.order and (node.operation or any(k.column not in node.columns for k in node.order)):
        return
    if node.mode != "every":
        yield from node.columns if node.key is None else node.key
    elif all(map(_ticks, origins(node.input))):
        # Otherwise a change in one group would have every group report its rows.
        yield from node.input.schema.names


def _ticks(origin: Origin) -> bool:
    return not origin.time_column or (
        isinstance(origin, Slide) and isinstance(origin.cadence, Period)
    )


def _routes(node: Node, column: str) -> _Routes | None:
    """Follow a column down to the origins, unless some step mixes rows that differ in it."""
    if not is_familiar(node):
        return None
    match node:
        case Origin():
            return {node: column} if _keeps_apart(node, column) else None
        case Project(columns=named) | Aggregate(keys=named):
            value = dict(named).get(column)
            return _routes(node.input, value.name) if isinstance(value, Column) else None
        case Filter() | Sort() | Unnest() if column in node.input.schema:
            return _routes(node.input, column)
        case TopN() if column in node.keys:
            return _routes(node.input, column)
        case Union():
            return _merged([_routes(branch, column) for branch in node.branches])
        case TableJoin():
            return _of_join(node, column)
    return None


def _keeps_apart(origin: Origin, column: str) -> bool:
    match origin:
        case Edits(key=key):
            return origin.time_column is not None and column in key
        case Slide() if isinstance(origin.sync, Tuples) or isinstance(origin.evaluate, Tuples):
            return False
        case Slide(extent=Tuples() | OnField()):
            return column in origin.keys
    return origin.time_column is not None


def _of_join(node: TableJoin, column: str) -> _Routes | None:
    """The column must be of a side that is never padded with NULLs."""
    own, other, padded = node.left, node.right, node.keeps_unmatched_right
    partners = {key.left: key.right for key in node.keys}
    if column not in own.schema:
        own, other, padded = other, own, node.keeps_unmatched_left
        partners = {key.right: key.left for key in node.keys}
    if padded:
        return None
    if table := _table(other):
        return _merged([_routes(own, column), {table: None}])
    if column not in partners:
        return None
    return _merged([_routes(own, column), _routes(other, partners[column])])


def _table(node: Node) -> Origin | None:
    """Return the table that a relation shows, if every group can work it out and reject nothing."""
    while isinstance(node, Project | Filter):
        values = dict(node.columns).values() if isinstance(node, Project) else [node.condition]
        if any(value.can_fail for value in values):
            return None
        node = node.input
    return node if isinstance(node, Accumulate) and node.time_column is None else None


def _merged(parts: list[_Routes | None]) -> _Routes | None:
    routes: _Routes = {}
    for part in parts:
        if part is None or any(routes.get(origin, by) != by for origin, by in part.items()):
            return None
        routes |= part
    return routes


def _on(node: Node, stand_ins: dict[Origin, StandIn]) -> Node:
    if isinstance(node, Origin):
        return node.with_inputs([stand_ins[node]])
    return node.with_inputs([_on(source, stand_ins) for source in node.inputs])

"""Turns changing relations back into streams."""

from collections.abc import Collection

from tidegate.diagnostics import Span, mistake
from tidegate.plan.builder.columns import Names, project
from tidegate.plan.builder.periods import copied_from
from tidegate.plan.builder.relations import changing
from tidegate.plan.nodes import Aggregate, Filter, Node, Project, Sort, SortKey, TableJoin, TopN
from tidegate.plan.nodes.relations import (
    Edits,
    Origin,
    Slide,
    Streamed,
    Streaming,
    holds_all,
    origins,
)
from tidegate.plan.nodes.rows import new_names
from tidegate.plan.nodes.services import Invoke

OPERATION = "op"


def streamed(
    node: Node, mode: Streaming, instants: Collection[str] = (), *, span: Span | None = None
) -> Node:
    """Return a stream whose time is that of each evaluation.

    That time takes the place of the columns in `instants`, and of the input's time column where it
    is selected under its own name. With none of them it goes in front.
    """
    relation = changing(node, span)
    wanted, name = relation.schema.names, _instant_name(relation)
    own = [each for each in wanted if each.casefold() == name.casefold()]
    replaced = {*instants, *(each for each in own if _is_own_time(relation, each))}
    rows, order = _in_order(relation)
    instant = Names((*rows.schema.names, *([name] if own else []))).fresh(name)
    stream = Streamed(rows, mode, instant, wanted, order, span=span)
    if not replaced:
        return stream
    columns = ((each, stream.column(instant if each in replaced else each)) for each in wanted)
    return project(stream, columns, span=span)


def changes_of(relation: Node, key: tuple[str, ...] | None) -> Node:
    """Return each change: its instant, whether it inserts, updates or deletes, and the row."""
    rows, order = _in_order(relation)
    names = Names(rows.schema.names)
    return Streamed(
        rows,
        "change",
        names.fresh(_instant_name(relation)),
        relation.schema.names,
        order,
        names.fresh(OPERATION),
        key,
        span=relation.span,
    )


def reported(node: Node) -> Node:
    """Return what is written of any result. All of one that only grows would be too much."""
    if not node.retracts:
        return node
    if is_windowed(node) or not any(map(holds_all, origins(node))):
        return streamed(node, "every", span=node.span)
    return changes_of(node, key_of(node))


def is_windowed(node: Node) -> bool:
    return any(isinstance(origin, Slide) for origin in origins(node))


def key_of(relation: Node) -> tuple[str, ...] | None:
    """Return the columns in which no two of its rows are equal, if it has any."""
    match relation:
        case Aggregate():
            return tuple(name for name, _ in relation.keys)
        case Edits(replaces=True):
            return relation.key
        case TopN(method="row_number", count=1):
            return relation.keys
        case TopN() | Filter() | Sort() | Invoke():
            return key_of(relation.input)
        case TableJoin(kind="semi" | "anti"):
            return key_of(relation.left)
        case Project() if (key := key_of(relation.input)) is not None:
            names = new_names(relation.columns)
            return tuple(names[name] for name in key) if set(key) <= set(names) else None
    return None


def _instant_name(relation: Node) -> str:
    for origin in sorted(origins(relation), key=lambda each: not isinstance(each, Slide)):
        if origin.instant:
            return origin.instant
    raise mistake(
        "no-time-column",
        "these rows have no time, so nothing says when they change",
        hint="read a stream with a time column, or name that column with --time",
    )


def _is_own_time(relation: Node, column: str) -> bool:
    pending = {(relation, column)}
    while pending:
        node, name = pending.pop()
        if not isinstance(node, Origin):
            pending.update(copied_from(node, name))
        elif node.instant == name:
            return True
    return False


def _in_order(relation: Node) -> tuple[Node, tuple[SortKey, ...]]:
    """Return the order of the rows of one evaluation, and the relation with its columns."""
    return sorted_by(relation) or (relation, tuple(map(SortKey, key_of(relation) or ())))


def sorted_by(node: Node) -> tuple[Node, tuple[SortKey, ...]] | None:
    """If a relation has an ORDER BY, return it without, but with the columns of that order."""
    if isinstance(node, Sort):
        return node.input, node.order
    if not isinstance(node, Project | Filter) or (below := sorted_by(node.input)) is None:
        return None
    rows, order = below
    if isinstance(node, Filter):
        return node.with_inputs([rows]), order
    names = Names(node.schema.names)
    added = tuple((names.fresh("order"), rows.column(key.column)) for key in order)
    keys = (
        SortKey(name, key.descending, key.nulls_first)
        for (name, _), key in zip(added, order, strict=True)
    )
    return Project(rows, node.columns + added, span=node.span), tuple(keys)

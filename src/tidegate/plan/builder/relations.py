"""Makes changing relations of streams and tables."""

from collections.abc import Sequence
from typing import TypeVar

from tidegate.diagnostics import Span, mistake
from tidegate.plan.builder.columns import Names, exposing, extend, select
from tidegate.plan.builder.time import timed
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Node, Plan, Sort, Union
from tidegate.plan.nodes.relations import Accumulate, Edits
from tidegate.plan.types import TIMESTAMP

AnyNode = TypeVar("AnyNode", bound=Node)


def changing(node: Node, span: Span | None = None) -> Node:
    """Return any rows as a relation: a stream's so far, or a table's from the start.

    `span` is that of the step that needs it.
    """
    if node.retracts:
        return node
    span = span or node.span
    if carried := exposing(node):
        rows, time = carried
        if time in rows.times:
            return select(Accumulate(rows, time, span=span), node.schema.names)
    is_cut = isinstance(node, Sort) and node.limit is not None
    if node.takes_changes and not is_cut and any(step.times for step in Plan({"": node}).nodes):
        return node.with_inputs([changing(source, node.span) for source in node.inputs])
    if node.bounded:
        return Accumulate(node, None, span=span)
    raise mistake(
        "never-final",
        "this answer changes as rows come, but they have no time to say when",
        hint="keep the stream's time column in the queries below it",
    )


def with_its_time(node: Node, reader: str) -> Node:
    """Return a stream with a time column: one that its query had, or a file's only timestamp."""
    node.require_appending(reader)
    if carried := exposing(node):
        return carried[0]
    stamps = [field.name for field in node.schema if field.type == TIMESTAMP]
    if len(stamps) == 1 and node.bounded:
        return timed(node, stamps[0], span=node.span)
    hint = "name it with --time or a WATERMARK"
    raise mistake("no-time-column", f"{reader} needs rows that have a time column", hint=hint)


def kept_current(node: AnyNode) -> AnyNode:
    """Have a step that would wait for the end of a live input give a changing answer instead."""
    takes_any = any(source.retracts for source in node.inputs)
    if takes_any or (node.needs_all_input and not node.bounded):
        return node.with_inputs([changing(source, node.span) for source in node.inputs])
    return node


def union(branches: Sequence[Node], *, span: Span | None = None) -> Node:
    return kept_current(Union(tuple(branches), span=span)) if len(branches) > 1 else branches[0]


def edited(
    node: Node, deletes: Expression, key: Sequence[str], *, span: Span | None = None
) -> Node:
    """Return the relation that a stream's rows are inserted into and deleted from.

    With no `key`, a deletion repeats the values of one row: all but its time.
    """
    wanted = node.schema.names
    values = tuple(name for name in wanted if name not in (*node.times, *deletes.columns))
    flag = Names(wanted).fresh("deletes")
    rows = extend(node, [(flag, deletes)], span=span)
    edits = Edits(rows, rows.time, flag, tuple(key) or values, bool(key), span=span)
    return select(edits, wanted, span=span)

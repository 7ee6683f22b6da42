"""The input of a DYNAMIC RELATION: rows that have a time, and say in `op` what they do."""

from collections.abc import Sequence
from dataclasses import replace

from tidegate.catalog import InputDeclaration
from tidegate.diagnostics import Span, mistake
from tidegate.functions.calls import call
from tidegate.functions.casts import cast
from tidegate.functions.forms import Failure, Form
from tidegate.lang.sql.set_operations import ROW_NUMBER
from tidegate.plan import builder
from tidegate.plan.builder.relations import edited, with_its_time
from tidegate.plan.builder.streaming import OPERATION
from tidegate.plan.nodes import Node
from tidegate.plan.types import BOOLEAN, STRING, TIMESTAMP, Schema
from tidegate.plan.windows import Frame

TIME = "ts"

_INSERTIONS = ["", "insert", "update", "upsert", "+", "+i", "+u", "i", "c", "r", "u"]
_DELETIONS = ["delete", "-", "-d", "-u", "d"]
_IS_DELETION = Form(
    [STRING],
    BOOLEAN,
    lambda _, operation: operation.is_in(_DELETIONS),
    [
        Failure(
            "`op` is {0}, but must be insert or delete",
            lambda _, operation: ~operation.is_in(_INSERTIONS + _DELETIONS),
        )
    ],
    name="is_deletion",
)


def with_implied_columns(declaration: InputDeclaration, *, changes: bool) -> InputDeclaration:
    """Add a time, which is found as that of a device's rows is, and an `op` that may be absent."""
    if (schema := declaration.schema) is None:
        return declaration
    is_timed = declaration.computes_time or any(field.type == TIMESTAMP for field in schema)
    if not is_timed:
        time = builder.Names(name.casefold() for name in schema.names).fresh(TIME)
        declaration = replace(declaration, time_column=time, as_table=schema if changes else None)
        schema = Schema.of([(time, TIMESTAMP)]) + schema
    if changes and not schema.find(OPERATION):
        schema += Schema.of([(OPERATION, STRING)])
    return replace(declaration, schema=schema, optional=True, sparse=(OPERATION,) * changes)


def relation_of(rows: Node, key: Sequence[str], span: Span) -> Node:
    """Rows that have no time and no `op` are a table."""
    operation = rows.schema.find(OPERATION)
    if operation is None and rows.time is None:
        return _last_of_each(rows, key, span) if key else rows
    rows = with_its_time(rows, "a dynamic relation")
    if operation is None:
        message = "no row that was read has an `op`, so a later deletion would be missed"
        raise mistake("missing-column", message, span, "list the columns of this relation")
    deletes = _IS_DELETION.build([call("lower", cast(rows.column(operation.name), STRING))], span)
    kept = (name for name in rows.schema.names if name != operation.name)
    return builder.select(edited(rows, deletes, key, span=span), kept, span=span)


def _last_of_each(rows: Node, key: Sequence[str], span: Span) -> Node:
    wanted = rows.schema.names
    number = ROW_NUMBER.over(builder.Names(wanted).fresh("row"), [], Frame(), time=None, span=span)
    rows = builder.over(rows, [], [], [number], span=span)
    latest = builder.Ordering(rows.column(number.name), descending=True)
    return builder.select(builder.limit_each(rows, key, [latest], 1, span=span), wanted, span=span)

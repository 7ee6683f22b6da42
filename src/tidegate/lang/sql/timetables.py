"""The table that PERIODS takes its windows from."""

from tidegate.diagnostics import Span, mistake
from tidegate.functions.casts import cast
from tidegate.lang.common.gathering import already_reported, each
from tidegate.lang.sql.context import Relation
from tidegate.plan import builder
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Node
from tidegate.plan.nodes.timetables import TIMETABLE_COLUMNS, Timetable
from tidegate.plan.types import NULL, STRING, TIME

_EXAMPLE = "name,days,start,end, with rows such as night,Mon-Fri,22:00,06:00"


def bind_timetable(table: Relation, span: Span) -> Node:
    if (rows := table.node) is None:
        raise already_reported()
    if not rows.bounded or rows.retracts:
        hint = "declare it with CREATE TABLE; its file is read again when it changes"
        raise mistake("bad-window", "PERIODS takes its windows from a table", span, hint)

    def text(name: str) -> tuple[str, Expression]:
        if (field := rows.schema.find(name)) is None:
            message = f"this table of periods has no column `{name}`"
            raise mistake("unknown-column", message, span, f"give it the columns {_EXAMPLE}")
        if name != "name" and field.type not in (STRING, NULL, *(TIME,) * (name != "days")):
            message = f"`{field.name}` of a table of periods cannot be {field.type}"
            raise mistake("type-mismatch", message, span, f"give it the columns {_EXAMPLE}")
        return name, cast(rows.column(field.name), STRING, span=span)

    return Timetable(builder.project(rows, each(text, TIMETABLE_COLUMNS), span=span), span=span)

"""A SQL stream that implements the context of its name."""

from tidegate.catalog.components import Component
from tidegate.catalog.design_types import Member, column_type, spelt
from tidegate.diagnostics import Diagnostic, ProgramError, Span, did_you_mean
from tidegate.functions.casts import cast, converts
from tidegate.plan import builder
from tidegate.plan.expressions import Expression
from tidegate.plan.nodes import Node
from tidegate.plan.types import TIMESTAMP


def fitted(rows: Node, component: Component, span: Span) -> Node:
    """Return the stream's times and then the context's columns, or raise how the two differ."""
    wanted = component.columns
    found = {member.name: rows.schema.find(member.name) for member in wanted}
    spare = [f for f in rows.schema if f not in found.values() and f.type != TIMESTAMP]
    if len(spare) == 1 and not component.is_structured and not found[wanted[-1].name]:
        found[wanted[-1].name] = spare.pop()
    mistakes: list[tuple[str, str]] = []
    columns: list[tuple[str, Expression]] = []
    for member in wanted:
        field, type_ = found[member.name], column_type(member.type)
        if field is None:
            mistakes.append(_missing(member, [each.name for each in spare]))
        elif converts(value := rows.column(field.name), type_):
            columns.append((member.name, cast(value, type_)))
        else:
            problem = f"its `{field.name}` is {field.type}, not {spelt(member.type)}"
            mistakes.append((problem, f"write CAST(... AS {type_}), or change the design"))
    if all(found.values()):
        hint = "leave it out, or add it to the context's type"
        mistakes += ((f"the context has no `{field.name}`", hint) for field in spare)
    if mistakes:
        intro = f"this stream does not fit the context `{component.name}` ({component.span})"
        raise ProgramError(
            Diagnostic("type-mismatch", f"{intro}: {problem}", span, hint)
            for problem, hint in mistakes
        )
    used, names = {f.name for f in found.values() if f}, builder.Names(found)
    times = [f.name for f in rows.schema if f.type == TIMESTAMP and f.name not in used]
    kept = [(names.fresh(name), rows.column(name)) for name in times]
    return builder.project(rows, [*kept, *columns], span=span)


def _missing(member: Member, spare: list[str]) -> tuple[str, str]:
    near = did_you_mean(member.name, spare)
    hint = f"select it, as in ... AS {member.name}" + (f"; or {near}" if near else "")
    return f"it has no column `{member.name}`", hint

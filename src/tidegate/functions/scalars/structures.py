"""Structures."""

from __future__ import annotations

from tidegate.diagnostics import did_you_mean, mistake
from tidegate.functions.definition import define
from tidegate.functions.forms import (
    ANY,
    STRUCT,
    Constant,
    Form,
    Many,
    Rewrite,
    Site,
    constant,
)
from tidegate.functions.lazy import pl
from tidegate.functions.literals import text
from tidegate.functions.scalars import nested_sql as in_sql
from tidegate.functions.sql.templates import Sql
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.types import (
    STRING,
    Field,
    Schema,
    StructType,
)


def _field(struct: Expression, name: Expression) -> Field:
    assert isinstance(struct.type, StructType)
    fields = struct.type.fields
    if (found := fields.find(constant(name))) is None:
        hint = did_you_mean(constant(name), fields.names) or f"it has {', '.join(fields.names)}"
        raise mistake("unknown-field", f"there is no field `{constant(name)}`", name.span, hint)
    return found


def _struct_type(*arguments: Expression) -> StructType:
    names = [constant(name) for name in arguments[::2]]
    if len(arguments) % 2 or not all(isinstance(name, str) for name in names):
        message = "`named_struct` takes a name in quotes before each value"
        raise mistake("wrong-arguments", message, hint="write named_struct('a', 1, 'b', 2)")
    return StructType(Schema.of(zip(names, (x.type for x in arguments[1::2]), strict=True)))


def _struct(site: Site, *operands: pl.Expr) -> pl.Expr:
    return pl.struct(x.alias(site.constant(2 * i)) for i, x in enumerate(operands[1::2]))


def _row(*values: Expression) -> Expression:
    names = [x.name if isinstance(x, Column) else f"f{i}" for i, x in enumerate(values)]
    return _NAMED_STRUCT.call([x for n, v in zip(names, values, strict=True) for x in (text(n), v)])


FIELD = define(
    "field(struct, 'name')",
    "`struct.name`.",
    Form(
        [STRUCT, Constant(STRING)],
        lambda struct, name: _field(struct, name).type,
        lambda site, struct, _: struct.struct.field(_field(*site.call.arguments).name),
        inline=True,
        sql=Sql(lambda site, x, _: f"{x}.{site.name(_field(*site.call.arguments).name)}"),
    ),
    also="struct_extract",
)
_NAMED_STRUCT = define(
    "named_struct('name', x, ...)",
    "A structure with these fields.",
    Form(
        [ANY, Many(ANY)],
        _struct_type,
        _struct,
        sql=Sql(spark="named_struct({all})", flink=in_sql.row),
    ),
)

FUNCTIONS = (
    _NAMED_STRUCT,
    define(
        "row(x, ...)",
        "A structure. A column keeps its name, and other fields are `f0`, `f1` and so on.",
        Rewrite([ANY, Many(ANY)], _row),
        also="struct",
    ),
    FIELD,
)

"""The inputs that a design declares, and how their rows are brought together."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from tidegate.catalog import Environment, Input, InputDeclaration
from tidegate.catalog.design_types import Member, has_enumeration, schema_of
from tidegate.diagnostics import Span
from tidegate.functions.casts import cast
from tidegate.lang.sql.declarations import describe
from tidegate.plan import builder
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.nodes import Node, Union
from tidegate.plan.types import Schema


class DesignInputs:
    def __init__(self, environment: Environment) -> None:
        self.declared: list[Input] = []
        self._environment = environment
        self._bound = {name.casefold() for name in environment.bound_inputs()}

    def is_bound(self, name: str) -> bool:
        return name.casefold() in self._bound

    def is_declared(self, name: str) -> bool:
        return any(each.declaration.name == name for each in self.declared)

    def declare(self, name: str, members: Sequence[Member], span: Span | None, **more: Any) -> Node:
        """`more` are fields of its `InputDeclaration`."""
        enumerations = {each.name: each.type for each in members if has_enumeration(each.type)}
        declaration = InputDeclaration(
            name,
            schema=schema_of(members),
            span=span,
            optional=True,
            enumerations=enumerations,
            **more,
        )
        self.declared.append(found := describe(declaration, self._environment))
        return found.scan


def merged(parts: Iterable[Node], schema: Schema, span: Span | None) -> Node:
    """Return the rows of all parts in these columns, with NULL in those that a part lacks."""
    fitted = tuple(
        builder.project(part, [(f.name, _column(part, f.name, schema)) for f in schema], span=span)
        for part in parts
    )
    return fitted[0] if len(fitted) == 1 else Union(fitted, span=span)


def replacing(node: Node, values: Mapping[str, Expression], span: Span | None) -> Node:
    columns = ((name, values.get(name) or node.column(name)) for name in node.schema.names)
    return builder.project(node, columns, span=span)


def _column(part: Node, name: str, schema: Schema) -> Expression:
    found, type_ = part.schema.find(name), schema.types[name]
    return cast(part.column(found.name), type_) if found else Literal(None, type_)

"""The types of a design. They have names, which the types of columns do not."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import field

from tidegate.diagnostics import Span
from tidegate.frozen import frozen
from tidegate.plan.types import STRING, ArrayType, DataType, Schema, StructType

_SPELLINGS = {"BIGINT": "Integer", "DOUBLE": "Float", "BLOB": "Binary"}


@frozen
class Member:
    """A field, an attribute, an index or a parameter."""

    name: str
    type: DesignType
    span: Span | None = field(default=None, compare=False, repr=False)


@frozen
class Enumeration:
    name: str
    values: tuple[str, ...]
    span: Span | None = field(default=None, compare=False, repr=False)


@frozen
class Structure:
    name: str
    members: tuple[Member, ...]
    span: Span | None = field(default=None, compare=False, repr=False)


@frozen
class ListOf:
    element: DesignType


DesignType = DataType | Enumeration | Structure | ListOf


def column_type(type_: DesignType) -> DataType:
    match type_:
        case Enumeration():
            return STRING
        case Structure():
            return StructType(schema_of(type_.members))
        case ListOf():
            return ArrayType(column_type(type_.element))
    return type_


def schema_of(members: Iterable[Member]) -> Schema:
    return Schema.of((member.name, column_type(member.type)) for member in members)


def has_enumeration(type_: DesignType) -> bool:
    match type_:
        case Structure():
            return any(has_enumeration(member.type) for member in type_.members)
        case ListOf():
            return has_enumeration(type_.element)
    return isinstance(type_, Enumeration)


def spelt(type_: DesignType) -> str:
    """Return a type as a design writes it."""
    match type_:
        case Enumeration() | Structure():
            return type_.name
        case ListOf():
            return f"{spelt(type_.element)}[]"
    return _SPELLINGS.get(str(type_), str(type_).capitalize())

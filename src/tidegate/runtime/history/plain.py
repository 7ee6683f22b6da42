"""Types and constants as JSON values, and back."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from tidegate.catalog.design_types import DesignType, Enumeration, ListOf, Member, Structure
from tidegate.plan import types
from tidegate.plan.expressions import Literal
from tidegate.plan.types import ArrayType, DataType, DecimalType, Primitive, Schema, StructType

_MICROSECOND = timedelta(microseconds=1)
_PRIMITIVES = {each.name: each for each in vars(types).values() if isinstance(each, Primitive)}
_CALENDAR: dict[DataType, Any] = {types.TIMESTAMP: datetime, types.DATE: date, types.TIME: time}


def plain_schema(schema: Schema) -> dict[str, Any]:
    return {field.name: _plain_type(field.type) for field in schema}


def schema_from(plain: dict[str, Any]) -> Schema:
    return Schema.of((name, _type_from(type_)) for name, type_ in plain.items())


def plain_constant(constant: Literal) -> list[Any]:
    value = constant.value
    if isinstance(value, timedelta):
        value //= _MICROSECOND
    elif isinstance(value, date | time | Decimal):
        value = str(value)
    return [_plain_type(constant.type), value]


def constant_from(plain: list[Any]) -> Literal:
    type_, value = _type_from(plain[0]), plain[1]
    if type_ == types.INTERVAL:
        value *= _MICROSECOND
    elif type_ in _CALENDAR:
        value = _CALENDAR[type_].fromisoformat(value)
    elif isinstance(type_, DecimalType):
        value = Decimal(value)
    return Literal(value, type_)


def plain_design_type(type_: DesignType) -> list[Any]:
    match type_:
        case Enumeration(name, values):
            return ["enumeration", name, values]
        case Structure(name, members):
            return [
                "structure",
                name,
                {each.name: plain_design_type(each.type) for each in members},
            ]
        case ListOf(element):
            return ["list", plain_design_type(element)]
        case _:
            return [_plain_type(type_)]


def design_type_from(plain: list[Any]) -> DesignType:
    match plain:
        case ["enumeration", name, values]:
            return Enumeration(name, tuple(values))
        case ["structure", name, members]:
            typed = (Member(member, design_type_from(type_)) for member, type_ in members.items())
            return Structure(name, tuple(typed))
        case ["list", element]:
            return ListOf(design_type_from(element))
        case _:
            return _type_from(plain[0])


def _plain_type(type_: DataType) -> Any:
    match type_:
        case DecimalType(precision, scale):
            return [precision, scale]
        case ArrayType(element):
            return [_plain_type(element)]
        case StructType(fields):
            return plain_schema(fields)
        case _:
            return type_.name


def _type_from(plain: Any) -> DataType:
    match plain:
        case [precision, scale]:
            return DecimalType(precision, scale)
        case [element]:
            return ArrayType(_type_from(element))
        case dict():
            return StructType(schema_from(plain))
        case _:
            return _PRIMITIVES[plain]

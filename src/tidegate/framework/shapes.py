"""The values of a design as Python sees them."""

from __future__ import annotations

from tidegate.frozen import frozen
from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, DecimalType, Schema, StructType

_ANNOTATIONS: dict[DataType, str] = {
    types.NULL: "object",
    types.BOOLEAN: "bool",
    types.INT: "int",
    types.BIGINT: "int",
    types.DOUBLE: "float",
    types.STRING: "str",
    types.JSON: "str",
    types.BLOB: "bytes",
    types.TIMESTAMP: "dt.datetime",
    types.DATE: "dt.date",
    types.TIME: "dt.time",
    types.INTERVAL: "dt.timedelta",
}


@frozen
class Slot:
    """A field, an attribute or a parameter: `name` in Python, and `column` in the design."""

    name: str
    column: str
    shape: Shape


@frozen
class Record:
    """A dataclass."""

    name: str
    slots: tuple[Slot, ...]
    about: str


@frozen
class Choice:
    """An enum. Each member has a name in Python, and its spelling in the design as its value."""

    name: str
    members: tuple[tuple[str, str], ...]


@frozen
class Many:
    element: Shape


@frozen
class Maybe:
    present: Shape


Shape = DataType | Record | Choice | Many | Maybe


def optional(slot: Slot) -> Slot:
    return Slot(slot.name, slot.column, Maybe(slot.shape))


def annotation(shape: Shape) -> str:
    match shape:
        case Record() | Choice():
            return shape.name
        case Many():
            return f"list[{annotation(shape.element)}]"
        case Maybe():
            return f"{annotation(shape.present)} | None"
        case DecimalType():
            return "Decimal"
    return _ANNOTATIONS[shape]


def stored_as(shape: Shape) -> DataType:
    match shape:
        case Record():
            return StructType(Schema.of((s.column, stored_as(s.shape)) for s in shape.slots))
        case Choice():
            return types.STRING
        case Many():
            return ArrayType(stored_as(shape.element))
        case Maybe():
            return stored_as(shape.present)
    return shape


def is_frozen(shape: Shape) -> bool:
    """Whether a value holds no list, so that it can be shared, or be a key."""
    match shape:
        case Record():
            return all(is_frozen(slot.shape) for slot in shape.slots)
        case Maybe():
            return is_frozen(shape.present)
    return not isinstance(shape, Many)

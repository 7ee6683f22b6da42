"""Column types from the annotations of a user's Python."""

import dataclasses
import inspect
import typing
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from tidegate.diagnostics import mistake
from tidegate.plan import types
from tidegate.plan.types import ArrayType, DataType, DecimalType, Schema, StructType

PYTHON_DECIMAL = DecimalType(38, 18)

_TYPES: dict[object, DataType] = {
    bool: types.BOOLEAN,
    int: types.BIGINT,
    float: types.DOUBLE,
    Decimal: PYTHON_DECIMAL,
    str: types.STRING,
    bytes: types.BLOB,
    datetime: types.TIMESTAMP,
    date: types.DATE,
    time: types.TIME,
    timedelta: types.INTERVAL,
}
_CHOICES = (
    "use int, float, str, bool, bytes, datetime, date, time, timedelta, Decimal, list[T], "
    "a dataclass, or one of them `| None`"
)


def type_of_hint(hint: Any, enclosing: tuple[type, ...] = ()) -> DataType:
    hint = without_none(hint)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return type_of_hint(arguments[0], enclosing)
    if origin in (list, Sequence) and arguments:
        return ArrayType(type_of_hint(arguments[0], enclosing))
    if origin is typing.Literal and len(classes := set(map(type, arguments))) == 1:
        return type_of_hint(classes.pop())
    if isinstance(hint, type) and dataclasses.is_dataclass(hint) and hint not in enclosing:
        hints = hints_of(hint)
        names = [field.name for field in dataclasses.fields(hint)]
        return StructType(Schema.of((n, type_of_hint(hints[n], (*enclosing, hint))) for n in names))
    if isinstance(hint, type) and hint in _TYPES:
        return _TYPES[hint]
    message = f"`{inspect.formatannotation(hint)}` is not a type that a column can have"
    raise mistake("python-type", message, hint=_CHOICES)


def hints_of(annotated: Callable[..., object]) -> dict[str, Any]:
    """Return the annotations of a function or a class, with those in quotes evaluated."""
    try:
        return typing.get_type_hints(annotated, include_extras=True)
    except (NameError, AttributeError, TypeError, SyntaxError) as error:
        message = f"the type hints of `{annotated.__name__}` cannot be read: {error}"
        hint = "define or import each type at the top of the file"
        raise mistake("python-type", message, hint=hint) from None


def is_optional(hint: Any) -> bool:
    return get_origin(hint) in (Union, UnionType) and NoneType in get_args(hint)


def without_none(hint: Any) -> Any:
    if get_origin(hint) not in (Union, UnionType):
        return hint
    members = set(get_args(hint)) - {NoneType}
    if members == {int, float}:
        return float
    return members.pop() if len(members) == 1 else hint

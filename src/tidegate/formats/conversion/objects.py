"""Parsed JSON and Python values as columns of text, with numbers exactly as they were written."""

import json
import re
from base64 import b64encode
from collections.abc import Mapping, Sequence
from datetime import date, time, timedelta
from itertools import accumulate

import polars as pl

from tidegate.formats.limits import MAX_NESTING, TOO_DEEP
from tidegate.formats.series import lists_of, structs_of
from tidegate.plan.names import spelling
from tidegate.plan.types import ArrayType, DataType, StructType


class Number(str):
    """The text of a JSON number."""

    __slots__ = ()


class MisfitError(ValueError):
    """A value is not the array or the object that its column holds."""


BARE_VALUE = (
    r"^(?:-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null|NaN|-?Infinity)$"
)
_PLAIN = frozenset({str, Number, int, float})
_DECODER = json.JSONDecoder(parse_float=Number, parse_int=Number, parse_constant=Number)
_NOT_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]+')
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def parse_json(text: str) -> object:
    """Raise a ValueError that says what is wrong with a text that is not JSON."""
    if text.count("[") + text.count("{") > MAX_NESTING:
        depths = accumulate(1 if mark in "[{" else -1 for mark in _NOT_BRACKETS.sub("", text))
        if any(depth > MAX_NESTING for depth in depths):
            raise ValueError(TOO_DEEP)
    try:
        value: object = _DECODER.decode(text)
        if _SURROGATE.search(text):
            json_text(value).encode()
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at").removesuffix(" starting").lower()
        raise ValueError(f"not valid JSON: {problem} at character {error.pos + 1}") from None
    except UnicodeEncodeError:
        raise ValueError("not valid JSON: a \\u escape is only half of a character") from None
    return value


def is_container(line: bytes) -> bool:
    """Whether it is a whole JSON object or array."""
    try:
        return isinstance(parse_json(line.decode("utf-8-sig")), dict | list)
    except ValueError:
        return False


def is_index(step: str) -> bool:
    """A longer number, such as a SIM card's, can only be a key."""
    return step.isdecimal() and len(step) < 10


def member(value: object, step: str) -> object:
    """Return a field of an object, whatever its letter case, or an element of an array."""
    if isinstance(value, dict):
        if step in value:
            return value[step]
        return value.get(spelling(step, map(str, value)))
    if isinstance(value, list) and is_index(step) and int(step) < len(value):
        return value[int(step)]
    return None


def text_dtype(type_: DataType) -> pl.DataType:
    match type_:
        case ArrayType(element):
            return pl.List(text_dtype(element))
        case StructType(fields):
            return pl.Struct({field.name: text_dtype(field.type) for field in fields})
        case _:
            return pl.String()


def text_column(values: Sequence[object], type_: DataType) -> tuple[pl.Series, dict[int, str]]:
    """Return a column of `text_dtype`, and what is wrong at the rows that do not fit it."""
    if not isinstance(type_, ArrayType | StructType):
        texts = [str(value) if type(value) in _PLAIN else scalar_text(value) for value in values]
        return pl.Series(texts, dtype=pl.String), {}
    fitted: list[object] = []
    misfits = {}
    for index, value in enumerate(values):
        try:
            fitted.append(_fitted(value, type_))
        except MisfitError as error:
            fitted.append(None)
            misfits[index] = str(error)
    return _assembled(fitted, type_), misfits


def scalar_text(value: object) -> str | None:
    match value:
        case None | str():
            return value
        case bool():
            return "true" if value else "false"
        case dict() | list() | tuple():
            return json_text(value)
        case date() | time():
            return value.isoformat()
        case timedelta():
            return f"{value.total_seconds():.6f} s"
        case bytes():
            return b64encode(value).decode()
        case _:
            return str(value)


def json_text(value: object) -> str:
    match value:
        case Number():
            return value
        case str():
            return _ENCODER.encode(value)
        case Mapping():
            members = (f"{json_text(str(key))}:{json_text(item)}" for key, item in value.items())
            return "{" + ",".join(members) + "}"
        case list() | tuple():
            return "[" + ",".join(map(json_text, value)) + "]"
        case _:
            return _ENCODER.encode(value)


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=scalar_text)


def _fitted(value: object, type_: DataType) -> object:
    if value is None or not isinstance(type_, ArrayType | StructType):
        return scalar_text(value)
    if isinstance(value, str) and value.startswith(("[", "{")):
        try:
            value = parse_json(value)
        except ValueError as error:
            raise MisfitError(str(error)) from None
    if isinstance(type_, ArrayType) and isinstance(value, list | tuple):
        return [_fitted(item, type_.element) for item in value]
    if isinstance(type_, StructType) and isinstance(value, dict):
        return [_fitted(member(value, field.name), field.type) for field in type_.fields]
    kind = "an array" if isinstance(type_, ArrayType) else "an object"
    raise MisfitError(f"{json_text(value)[:60]} is not {kind}")


def _assembled(fitted: Sequence[object], type_: DataType) -> pl.Series:
    """Build from flat columns: Polars builds nested Python values one Series at a time."""
    if not isinstance(type_, ArrayType | StructType):
        return pl.Series(fitted, dtype=pl.String)
    rows = [row if isinstance(row, list) else None for row in fitted]
    if isinstance(type_, ArrayType):
        items = _assembled([item for row in rows for item in row or ()], type_.element)
        lengths = [None if row is None else len(row) for row in rows]
        return lists_of(items, pl.Series(lengths, dtype=pl.Int64))
    fields = [
        _assembled([row and row[index] for row in rows], field.type).alias(field.name)
        for index, field in enumerate(type_.fields)
    ]
    return structs_of(fields, pl.Series([row is not None for row in rows], dtype=pl.Boolean))

"""The values of a field protocol, as parts of the JSON that the journal keeps."""

import json
import math
from base64 import b64encode
from collections.abc import Collection, Hashable, Iterable
from datetime import datetime
from typing import TypeVar

from numpy import float32

from tidegate.catalog.inputs import WITHDRAWN

Key = TypeVar("Key", bound=Hashable)


def single(value: float) -> float:
    """Return a 32-bit float as it was meant: 230.1, and not 230.10000610351562."""
    return float(str(float32(value)))


def as_json(value: object) -> str:
    if type(value) is int or (type(value) is float and math.isfinite(value)):
        return repr(value)
    return _ENCODER.encode(value)


def value_or_text(value: object) -> str:
    """Return a member: `value` for a number or a truth, and `text` for all else."""
    if type(value) is float and math.isfinite(value):
        return f'"value":{value!r}'
    if isinstance(value, int | float):
        return f'"value":{as_json(+value)}'
    text = as_json(value)
    return f'"text":{json.dumps(text) if text[0] in "[{" else text}'


def side_by_side(changes: Iterable[tuple[Key, str, object]]) -> list[tuple[Key, str]]:
    """Return the members of rows. Changes of one key share a row, unless they are of one column.

    Each change has its key, its column's name in quotes, and its value.
    """
    rows: list[tuple[Key, dict[str, str], list[str]]] = []
    growing: dict[Key, tuple[Key, dict[str, str], list[str]]] = {}
    for key, column, value in changes:
        if (row := growing.get(key)) is None or column in row[1]:
            row = growing[key] = key, {}, []
            rows.append(row)
        row[1][column] = f"{column}:{as_json(value)}"
        if value is None:
            row[2].append(json.loads(column))
    return [(key, ",".join(members.values()) + withdrawal(gone)) for key, members, gone in rows]


def withdrawal(columns: Collection[str]) -> str:
    """Return a member after a comma, since NULL alone would say that a value has not changed."""
    return f',"{WITHDRAWN}":{json.dumps(",".join(columns))}' if columns else ""


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else str(value)


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_as_text)

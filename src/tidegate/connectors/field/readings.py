"""The values of a field protocol, as parts of the JSON that the journal keeps."""

import json
import math
from base64 import b64encode
from collections.abc import Hashable, Iterable
from datetime import datetime
from typing import TypeVar

from numpy import float32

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
    rows: list[tuple[Key, dict[str, str]]] = []
    growing: dict[Key, dict[str, str]] = {}
    for key, column, value in changes:
        if (members := growing.get(key)) is None or column in members:
            members = growing[key] = {}
            rows.append((key, members))
        members[column] = f"{column}:{as_json(value)}"
    return [(key, ",".join(members.values())) for key, members in rows]


def _as_text(value: object) -> str:
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return value.isoformat() if isinstance(value, datetime) else str(value)


_ENCODER = json.JSONEncoder(separators=(",", ":"), default=_as_text)

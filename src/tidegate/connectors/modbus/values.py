"""A register's number as JSON, and a value as the words to write."""

import json
import math
import struct
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from numpy import float32

from tidegate.connectors.field.members import UnfitError, truth
from tidegate.connectors.modbus.registers import BIT_TABLES, Register

Speller = Callable[[Any], str]


def speller(register: Register) -> Speller:
    """Return what turns its unpacked value into JSON."""
    if register.kind == "bool":
        mask = 0xFFFF if register.bit is None else 1 << register.bit
        return lambda raw: "true" if raw & mask else "false"
    if register.kind == "string":
        return lambda raw: json.dumps(raw.partition(b"\0")[0].decode(errors="replace").strip())
    number = _scaled(register) if register.is_scaled else _DIGITS.get(register.kind, str)
    if register.missing is None:
        return number
    (missing,) = struct.unpack(f">{register.code}", _packed(register, register.missing))
    return lambda raw: "null" if raw == missing else number(raw)


def words_of(register: Register, value: object) -> list[int]:
    """Return what to write. A number is rounded to the register's step, and never cut to fit."""
    if register.kind == "bool":
        raw: object = int(truth(value)) << (register.bit or 0)
        if register.table in BIT_TABLES:
            return [truth(value)]
    elif register.length:
        raw = _text(value, 2 * register.length)
    else:
        raw = _unscaled(register, value)
    packed = _packed(register, raw)
    on_the_wire = bytes(packed[place] for place in register.byte_places)
    return list(struct.unpack(f">{register.size}H", on_the_wire))


def _packed(register: Register, raw: object) -> bytes:
    return struct.pack(f">{register.code}", raw)


def _single(raw: float) -> str:
    """With the fewest digits that tell it apart: 230.1, and not 230.10000610351562."""
    return str(float32(raw)) if math.isfinite(raw) else "null"


def _double(raw: float) -> str:
    return repr(raw) if math.isfinite(raw) else "null"


_DIGITS: dict[str, Speller] = {"float32": _single, "float64": _double}


def _scaled(register: Register) -> Speller:
    """In decimal, so that 3 at a scale of 0.1 is 0.3."""
    scale, offset = _decimal(register.scale), _decimal(register.offset)
    if digits := _DIGITS.get(register.kind):
        return lambda raw: (
            str(Decimal(digits(raw)) * scale + offset) if math.isfinite(raw) else "null"
        )
    if scale == int(scale) and offset == int(offset):
        times, plus = int(scale), int(offset)
        return lambda raw: str(raw * times + plus)
    return lambda raw: str(raw * scale + offset)


def _decimal(number: float) -> Decimal:
    return Decimal(repr(number))


def _text(value: object, most: int) -> bytes:
    if not isinstance(value, str) or len(value.encode()) > most:
        raise UnfitError(f"{json.dumps(value)} is not a text of at most {most} bytes")
    return value.encode()


def _unscaled(register: Register, value: object) -> float:
    if not isinstance(value, int | float) or not _decimal(value + 0).is_finite():
        raise UnfitError(f"{json.dumps(value)} is not a number")
    raw = (_decimal(value + 0) - _decimal(register.offset)) / _decimal(register.scale)
    try:
        number = float(raw) if register.kind in _DIGITS else round(raw)
        _packed(register, number)
    except (struct.error, OverflowError):
        raise UnfitError(f"{value} does not fit a {register.kind} at this scale") from None
    return number

"""Values on their way between columns and the classes of a generated module."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import cache, lru_cache
from types import ModuleType
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from tidegate.framework.failures import MisfitError
from tidegate.framework.interface import Rows
from tidegate.framework.shapes import Choice, Many, Maybe, Record, Shape, annotation, stored_as
from tidegate.functions.python.values import WrongResultError, result_checker
from tidegate.plan import types
from tidegate.plan.behaviour import VALUE
from tidegate.plan.polars_types import polars_type

Convert = Callable[[Any], Any]

_PLAIN: dict[Shape, type] = {
    types.BOOLEAN: bool,
    types.BIGINT: int,
    types.DOUBLE: float,
    types.STRING: str,
}
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 120
brief = _brief.repr


class Values:
    def __init__(self, module: ModuleType, zone: str) -> None:
        self.classes, self.zone = vars(module), ZoneInfo(zone)
        self.reader = cache(self._reader)
        self.writer = cache(self._writer)

    def local(self, time: datetime) -> datetime:
        """Give it a fixed offset: within a zone, Python compares times by the wall clock."""
        return time.astimezone(timezone(time.astimezone(self.zone).utcoffset() or timedelta()))

    def objects(self, column: pl.Series, shape: Shape) -> list[Any]:
        read = self.reader(shape)
        return list(map(read, column.to_list())) if read else column.to_list()

    def rows(self, frame: pl.DataFrame, rows: Rows) -> list[Any]:
        if not rows.whole:
            return self.objects(frame.get_column(VALUE), rows.row)
        assert isinstance(rows.row, Record)
        fields = (self.objects(frame.get_column(s.column), s.shape) for s in rows.row.slots)
        return list(map(self.classes[rows.row.name], *fields))

    def column(self, name: str, objects: Sequence[Any], shape: Shape, role: str) -> pl.Series:
        """Raise `MisfitError` for the first that is not of the shape. `role` says what they are."""
        if set(map(type, objects)) == {_PLAIN.get(shape)}:
            with suppress(TypeError, OverflowError, UnicodeError):
                return series(name, objects, shape)
        return series(name, list(map(self.writer(shape, role), objects)), shape)

    def conformed(self, column: pl.Series, shape: Shape, role: str) -> pl.Series:
        """Like `column`, for one that the user made. Only one that needs it is read row by row."""
        wanted = _dtype(shape)
        if column.dtype != wanted and column.dtype.is_numeric() and wanted.is_numeric():
            cast = column.cast(wanted, strict=False)
            if wanted.is_float() or column.dtype.is_integer():
                column = cast if cast.null_count() == column.null_count() else column
        if column.dtype == wanted and _is_complete(column, shape):
            return column
        return self.column(column.name, column.to_list(), shape, role)

    def _reader(self, shape: Shape) -> Convert | None:
        """Return what makes an object of an item of `Series.to_list()`; None if it is one."""
        match shape:
            case Maybe():
                return self.reader(shape.present)
            case Choice():
                return {member.value: member for member in self.classes[shape.name]}.get
            case Many() if each := self.reader(shape.element):
                return lambda items: items and list(map(each, items))
            case Record():
                make = self.classes[shape.name]
                slots = [(slot.column, self.reader(slot.shape)) for slot in shape.slots]
                return lambda v: v and make(*[read(v[c]) if read else v[c] for c, read in slots])
            case types.TIMESTAMP if self.zone.key != "UTC":
                return lambda time: time and self.local(time)
        return None

    def _writer(self, shape: Shape, role: str) -> Convert:
        """Return what checks an object, and makes it fit for `series`."""
        if isinstance(shape, Maybe):
            present = self.writer(shape.present, role)
            return lambda value: None if value is None else present(value)
        convert = self._converter(shape, role)

        def write(value: Any) -> Any:
            try:
                converted = convert(value)
            except WrongResultError:
                converted = None
            if converted is not None:
                return converted
            hint = annotation(shape).replace("dt.", "")
            raise MisfitError(f"gave {brief(value)} as {role}, where the design has `{hint}`")

        return write

    def _converter(self, shape: Shape, role: str) -> Convert:
        """Return what gives None for an object that does not fit."""
        match shape:
            case Choice():
                spellings = {value: value for _, value in shape.members}
                return lambda value: spellings.get(value) if isinstance(value, str) else None
            case Many():
                each = self.writer(shape.element, f"an element of {role}")
                return lambda v: list(map(each, v)) if isinstance(v, list | tuple) else None
            case Record():
                return self._fields_converter(shape)
            case types.STRING | types.JSON:
                check = result_checker(types.STRING, self.zone.key)
                return lambda value: str.__str__(value) if check(value) is not None else None
        return result_checker(stored_as(shape), self.zone.key)

    def _fields_converter(self, record: Record) -> Convert:
        kind, columns = self.classes[record.name], {slot.column for slot in record.slots}
        slots = [
            (slot.column, slot.name, self.writer(slot.shape, f"`{record.name}.{slot.name}`"))
            for slot in record.slots
        ]

        def convert(value: Any) -> dict[str, Any] | None:
            if isinstance(value, kind):
                return {column: write(getattr(value, name)) for column, name, write in slots}
            if isinstance(value, Mapping) and value.keys() == columns:  # From a Polars struct.
                return {column: write(value[column]) for column, _, write in slots}
            return None

        return convert


def series(name: str, written: Sequence[Any], shape: Shape) -> pl.Series:
    return pl.Series(name, written, _dtype(shape))


@lru_cache(maxsize=1024)
def _dtype(shape: Shape) -> pl.DataType:
    return polars_type(stored_as(shape))


def _is_complete(column: pl.Series, shape: Shape) -> bool:
    """Whether a column of the right type has no NULL, and only values of its enumerations."""
    if isinstance(shape, Maybe):
        return _is_complete(column.drop_nulls() if column.has_nulls() else column, shape.present)
    if column.has_nulls():
        return False
    match shape:
        case Choice():
            return bool(column.is_in([value for _, value in shape.members]).all())
        case Many():
            return _is_complete(column.explode(empty_as_null=False), shape.element)
        case Record():
            return all(_is_complete(column.struct[s.column], s.shape) for s in shape.slots)
    return True

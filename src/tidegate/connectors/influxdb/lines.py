"""Rows as line protocol. No value can end a tag, a field or a line."""

import logging
import re
import time

import polars as pl

from tidegate.connectors.influxdb.settings import InfluxOutput
from tidegate.connectors.live import Site
from tidegate.diagnostics import Mistakes, did_you_mean, mistake
from tidegate.formats.inference import LABEL_NAME
from tidegate.formats.templates import TextTemplate, placeholders
from tidegate.functions import spelling
from tidegate.functions.times import instants
from tidegate.plan import types
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import Field, Schema

log = logging.getLogger("tidegate")

_USUAL_TIMES = ("ts", "time", "window_start")
_TIMES = (types.TIMESTAMP, types.DATE)
_WHOLE = (types.INT, types.BIGINT)
_UNSPEAKABLE = r"\n|\\(?:[, =]|$)"
"""The protocol has no escape for a line break, nor for a backslash that looks like one."""
_NO_ESCAPE = "has a line break, or a backslash at its end or before a comma, a space or `=`"
_LAST_MICROSECOND = 2**63 // 1000


class LineWriter:
    def __init__(self, settings: InfluxOutput, schema: Schema, site: Site) -> None:
        self._name, self._zone = site.name, site.zone
        self._time, self._tags, self._fields = _roles(settings, schema)
        measurement = settings.measurement or site.stream
        self._measurement = TextTemplate(measurement, schema, site.zone).text
        self._has_warned = False

    def lines(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return each row's `line`, and as `refusal` why it can have none."""
        tags = (_key(f.name, ",") + _escaped(self._tag(f), ", =") for f in self._tags)
        fields = (_key(f.name) + self._value(f) for f in self._fields)
        parts = {
            "series": pl.concat_str(_escaped(self._measurement, ", "), *tags, ignore_nulls=True),
            "fields": pl.concat_str(fields, separator=",", ignore_nulls=True),
            "stamp": self._stamp(),
            "refusal": self._refusal(),
        }
        points = rows.select(**parts)
        self._warn_of_overwriting(points)
        is_empty = pl.when(pl.col("fields") == "").then(pl.lit("every field is NULL"))
        return points.select(
            line=pl.concat_str("series", "fields", "stamp", separator=" "),
            refusal=pl.coalesce("refusal", is_empty),
        )

    def _text(self, column: Field) -> pl.Expr:
        return spelling.as_text(pl.col(column.name), polars_type(column.type), self._zone)

    def _tag(self, column: Field) -> pl.Expr:
        return pl.when(self._text(column) != "").then(self._text(column))

    def _value(self, column: Field) -> pl.Expr:
        value = pl.col(column.name)
        if column.type in _WHOLE:
            return value.cast(pl.String) + "i"
        if types.is_numeric(column.type):
            number = value.cast(pl.Float64)
            return pl.when(number.is_finite()).then(number.cast(pl.String))
        if column.type == types.BOOLEAN:
            return value.cast(pl.String)
        return '"' + _escaped(self._text(column), '"\\') + '"'

    def _micros(self, column: Field) -> pl.Expr:
        value = pl.col(column.name)
        if column.type == types.DATE:
            value = instants.localize(value.cast(pl.Datetime("us")), self._zone)
        return value.to_physical()

    def _stamp(self) -> pl.Expr:
        if self._time is None:
            # Left to the server, the rows of a request would share a time, and only one stay.
            return pl.int_range(pl.len()) + time.time_ns()
        return self._micros(self._time) * 1000

    def _refusal(self) -> pl.Expr:
        faults = {
            "the measurement is empty, or starts with `#` or a tab": (
                self._measurement.str.contains("^(?:[#\t]|$)")
            ),
            f"the measurement {_NO_ESCAPE}": self._measurement.str.contains(_UNSPEAKABLE),
        }
        for tag in self._tags:
            faults[f"the tag `{tag.name}` {_NO_ESCAPE}"] = self._tag(tag).str.contains(_UNSPEAKABLE)
        if self._time:
            is_beyond = (self._micros(self._time).abs() >= _LAST_MICROSECOND).fill_null(True)
            faults[f"`{self._time.name}` is NULL, or not between 1678 and 2262"] = is_beyond
        return pl.coalesce(pl.when(holds).then(pl.lit(fault)) for fault, holds in faults.items())

    def _warn_of_overwriting(self, points: pl.DataFrame) -> None:
        sound = points.filter(pl.col("refusal").is_null())
        if not self._has_warned and sound.select("series", "stamp").is_duplicated().any():
            self._has_warned = True
            message = "%s: rows have the same tags and time, so InfluxDB keeps the last; set `tags`"
            log.warning(message, self._name)


def _roles(settings: InfluxOutput, schema: Schema) -> tuple[Field | None, list[Field], list[Field]]:
    """Return the time, the tags and the fields."""
    mistakes = Mistakes()
    times, tags, fields = (
        _named(names or (), schema, setting, mistakes)
        for setting, names in [
            ("time", (settings.time,) if settings.time else None),
            ("tags", settings.tags),
            ("fields", settings.fields),
        ]
    )
    mistakes.raise_any()
    if times and times[0].type not in _TIMES:
        message = f"`time` names `{times[0].name}`, which is {times[0].type}"
        raise mistake("bad-setting", message, hint="name a TIMESTAMP or a DATE")
    candidates = (*times, *filter(None, map(schema.find, _USUAL_TIMES)), *schema)
    time_column = next((each for each in candidates if each.type in _TIMES), None)
    taken = [time_column, *tags, *fields, *map(schema.find, placeholders(settings.measurement))]
    others = [each for each in schema if each not in taken]
    if settings.tags is None:
        tags = list(filter(_is_a_label, others))
    fields = fields or [each for each in others if each not in tags]
    if not fields:
        hint = "name the columns of values in `fields`, or leave some out of `tags`"
        raise mistake("bad-setting", "InfluxDB needs a field, and every column is a tag", hint=hint)
    for each in (*tags, *fields):
        if each.name == "time" or re.search(_UNSPEAKABLE, each.name):
            message = f"InfluxDB can have no tag or field that is called `{each.name}`"
            raise mistake("bad-setting", message, hint="rename the column with AS")
    return time_column, sorted(tags, key=lambda each: each.name), fields


def _named(names: tuple[str, ...], schema: Schema, setting: str, mistakes: Mistakes) -> list[Field]:
    for name in names:
        with mistakes.gathered():
            if schema.find(name) is None:
                hint = did_you_mean(name, schema.names) or f"there are: {', '.join(schema.names)}"
                raise mistake("unknown-column", f"`{setting}` names no column `{name}`", hint=hint)
    return list(filter(None, map(schema.find, names)))


def _is_a_label(column: Field) -> bool:
    is_id = column.type in _WHOLE and LABEL_NAME.search(column.name) is not None
    return column.type == types.STRING or is_id


def _key(name: str, before: str = "") -> pl.Expr:
    return pl.lit(before + re.sub("[, =]", r"\\\g<0>", name) + "=")


def _escaped(text: pl.Expr, marks: str) -> pl.Expr:
    return text.str.replace_many(list(marks), [f"\\{mark}" for mark in marks])

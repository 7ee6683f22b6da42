"""Values put into a template."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tidegate.diagnostics import mistake
from tidegate.functions.conversions import as_sql_text, conversion
from tidegate.functions.definition import define
from tidegate.functions.forms import ANY, Constant, Form, Many, Site, constant
from tidegate.functions.lazy import pl
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.functions.sql.texts import spelt
from tidegate.plan.expressions import Expression
from tidegate.plan.types import (
    MAX_DECIMAL_DIGITS,
    NULL,
    STRING,
    DataType,
    DecimalType,
    is_integer,
    is_numeric,
)

_LAYOUT = r"(?P<flags>[-+0]*)(?P<width>[0-9]{0,3})(?:\.(?P<places>[12]?[0-9]))?"
_PERCENT = re.compile(rf"%%|%{_LAYOUT}(?P<kind>[sdif])|(?P<wrong>%.?)")
_BRACES = re.compile(rf"{{{{|}}}}|{{(?::{_LAYOUT}(?P<kind>[sdf]?))?}}|(?P<wrong>{{[^{{}}]*}}?)")
_TAKES: dict[str, Callable[[DataType], bool]] = {"d": is_integer, "i": is_integer, "f": is_numeric}


class _Place(NamedTuple):
    flags: str
    width: str
    places: str
    kind: str


def _pieces(written: Expression) -> Iterator[str | _Place]:
    template, done = constant(written), 0
    style = _BRACES if re.search(r"\{[}:0-9]", template) else _PERCENT
    for found in style.finditer(template):
        if found["wrong"]:
            hint = "write %s, %d, %5.1f or %%; or else {}, {:d} or {:5.1f}"
            raise mistake("bad-format", f"`{found[0]}` is no place for a value", written.span, hint)
        yield template[done : found.start()]
        doubled = found[0] in ("%%", "{{", "}}")
        yield found[0][0] if doubled else _Place(*found.groups("")[:4])
        done = found.end()
    yield template[done:]


def _check(template: Expression, *values: Expression) -> None:
    places = [piece for piece in _pieces(template) if isinstance(piece, _Place)]
    if len(places) != len(values):
        message = f"the template has {len(places)} places for values, and is given {len(values)}"
        raise mistake("bad-format", message, template.span, "give one value for each place")
    for place, value in zip(places, values, strict=True):
        if place.kind in _TAKES and value.type != NULL and not _TAKES[place.kind](value.type):
            message = f"a `{place.kind}` place cannot take {value.type}"
            hint = "use `d` for integers, `f` for any number, and `s` for any value"
            raise mistake("bad-format", message, value.span, hint)


def _filled(site: Site, place: _Place, value: pl.Expr, type_: DataType) -> pl.Expr:
    text, width = as_sql_text(value, type_, site.zone), int(place.width or 0)
    if place.kind == "f":
        fixed = conversion(type_, DecimalType(MAX_DECIMAL_DIGITS, int(place.places or 6)))
        assert fixed is not None
        text = fixed.polars(value, site.zone).cast(pl.String).fill_null(text)
    elif place.places and not is_numeric(type_):
        text = text.str.head(int(place.places))
    if "+" in place.flags and is_numeric(type_):
        text = ("+" + text).str.replace("+-", "-", literal=True)
    if "-" in place.flags:
        return text.str.pad_end(width)
    return text.str.zfill(width) if "0" in place.flags else text.str.pad_start(width)


def _format(site: Site, _: pl.Expr, *values: pl.Expr) -> pl.Expr:
    given = ((site.share(value), site.type_of(n)) for n, value in enumerate(values, start=1))
    return pl.concat_str(
        _filled(site, piece, *next(given)) if isinstance(piece, _Place) else pl.lit(piece)
        for piece in _pieces(site.call.arguments[0])
    )


def _format_in_sql(site: SqlSite, _: str, *values: str) -> str | None:
    """Only for places with no flags, width or digits."""
    given = (spelt(site, value, site.type_of(n)) for n, value in enumerate(values, start=1))
    parts = []
    for piece in filter(None, _pieces(site.call.arguments[0])):
        if isinstance(piece, str):
            parts.append(site.text(piece))
        elif any(piece[:3]) or piece.kind == "f" or (text := next(given)) is None:
            return None
        else:
            parts.append(text)
    return " || ".join(parts) or "''"


FUNCTIONS = (
    define(
        "format(template, x, ...)",
        "Fills the places of `'%s: %5.1f'` or `'{}: {:5.1f}'`. The kinds are `s`, `d` and `f`, "
        "and the flags `-`, `+` and `0`.",
        Form([Constant(STRING), Many(ANY)], STRING, _format, check=_check, sql=Sql(_format_in_sql)),
        also="printf format_string",
    ),
)

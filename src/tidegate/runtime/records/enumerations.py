"""Holding the columns of a design to its enumerations."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from tidegate.catalog.design_types import (
    DesignType,
    Enumeration,
    ListOf,
    Structure,
    has_enumeration,
)
from tidegate.columnar.frames import first_cause
from tidegate.connectors import Chunk

_LISTED_VALUES = 8
_LONGEST_SHOWN = 40


def enumerated(chunk: Chunk, types: Mapping[str, DesignType]) -> Chunk:
    """Spell each value as it is declared, and give a cause to each row with any other."""
    for name, type_ in types.items():
        values = chunk.rows[name]
        if isinstance(type_, Enumeration) and values.is_in(type_.values).all():
            continue
        value = pl.col(name)
        if isinstance(type_, Enumeration):  # A CSV file that quotes every field spells a gap so.
            value = pl.when(value != "").then(value)
        stray = chunk.rows.select(f"`{name}`: " + _stray(value, type_)).to_series()
        chunk = replace(
            chunk,
            rows=chunk.rows.with_columns(_respelt(pl.col(name), type_).alias(name)),
            causes=first_cause([chunk.causes, stray if stray.is_not_null().any() else None]),
        )
    return chunk


def _respelt(value: pl.Expr, type_: DesignType) -> pl.Expr:
    match type_:
        case Enumeration():
            spellings = {each.lower(): each for each in type_.values}
            return _plain(value).replace_strict(spellings, default=None, return_dtype=pl.String)
        case ListOf():
            return value.list.eval(_respelt(pl.element(), type_.element))
        case Structure():
            fields = (
                _respelt(value.struct.field(each.name), each.type).alias(each.name)
                for each in type_.members
            )
            return pl.when(value.is_not_null()).then(pl.struct(*fields))
    return value


def _stray(value: pl.Expr, type_: DesignType) -> pl.Expr:
    """Return what is wrong with each value, or NULL."""
    if isinstance(type_, ListOf):
        return value.list.eval(_stray(pl.element(), type_.element)).list.drop_nulls().list.first()
    if isinstance(type_, Structure):
        inner = (each for each in type_.members if has_enumeration(each.type))
        return pl.coalesce(_stray(value.struct.field(each.name), each.type) for each in inner)
    assert isinstance(type_, Enumeration)
    known = type_.values
    listed = ", ".join(known[:_LISTED_VALUES]) + (", ..." if known[_LISTED_VALUES:] else "")
    is_stray = ~_plain(value).is_in([each.lower() for each in known])
    return pl.when(is_stray).then("'" + value.str.head(_LONGEST_SHOWN) + f"' is none of {listed}")


def _plain(value: pl.Expr) -> pl.Expr:
    return value.str.strip_chars().str.to_lowercase()

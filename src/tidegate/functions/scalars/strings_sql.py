"""The longer SQL forms of the functions of text."""

from __future__ import annotations

import re

from tidegate.functions.scalars.nested_sql import element
from tidegate.functions.sql.templates import Sql, SqlSite, clipped


def trim(name: str) -> Sql:
    where = {"trim": "BOTH", "ltrim": "LEADING", "rtrim": "TRAILING"}[name]

    def sql(site: SqlSite, s: str, characters: str) -> str | None:
        if site.constant(1) == " ":
            return f"{name.upper()}({s})"
        if site.on_spark:
            return f"TRIM({where} {characters} FROM {s})"
        return f"{'BTRIM' if name == 'trim' else name.upper()}({s}, {characters})"

    return Sql(sql)


def substring(site: SqlSite, s: str, _: str, *count: str) -> str:
    start, length = clipped(site, 1), count and clipped(site, 2, 0)
    if not site.on_spark and (site.constant(1) is None or site.constant(1) < 0):
        # Flink gives nothing for a start that is before the text's.
        before = f"CASE WHEN {start} < 0 THEN LEAST(CHAR_LENGTH({s}) + {start}, 0) ELSE 0 END"
        length = length and f"GREATEST({length} + {before}, 0)"
        start = f"GREATEST({start}, -CHAR_LENGTH({s}))"
    return f"SUBSTRING({s}, {start}, {length})" if count else f"SUBSTRING({s}, {start})"


def end(name: str) -> Sql:
    def sql(site: SqlSite, s: str, _: str) -> str:
        n = clipped(site, 1)
        if site.constant(1) is None or site.constant(1) < 0:
            n = f"CASE WHEN {n} < 0 THEN CHAR_LENGTH({s}) + {n} ELSE {n} END"
        taken = f"{name}({s}, {n})"
        return (
            taken
            if site.constant(1) is not None
            else f"CASE WHEN {{1}} IS NOT NULL THEN {taken} END"
        )

    return Sql(sql)


def position(site: SqlSite, part: str, s: str, _: str) -> str | None:
    return f"POSITION({part} IN {s})" if site.constant(2) == 1 else None


def replace(most_characters: int) -> Sql:
    def sql(site: SqlSite, s: str, old: str, new: str) -> str:
        replaced = "REPLACE({all})"
        if not (site.on_spark or site.constant(1)):
            replaced = f"CASE WHEN {old} = '' AND {new} IS NOT NULL THEN {s} ELSE {replaced} END"
        if not site.call.fallible:
            return replaced
        own, lost, gained = (f"CAST(CHAR_LENGTH({each}) AS BIGINT)" for each in (s, old, new))
        found = f"{own} - CHAR_LENGTH(REPLACE({s}, {old}, ''))"
        room = f"GREATEST({most_characters} - {own}, 0)"
        return f"CASE WHEN ({found}) * ({gained} - {lost}) <= {room} * {lost} THEN {replaced} END"

    return Sql(sql)


def translate(site: SqlSite, *_: str) -> str | None:
    """Spark marks the characters to drop with this one."""
    return None if "\0" in site.constant(2) else "TRANSLATE({all})"


def overlay(site: SqlSite, s: str, new: str, _: str, *count: str) -> str:
    start, length = clipped(site, 2, 1), clipped(site, 3, 0) if count else f"CHAR_LENGTH({new})"
    return f"SUBSTRING({s}, 1, {start} - 1) || {new} || SUBSTRING({s}, {start} + {length})"


def pad(name: str) -> Sql:
    def sql(site: SqlSite, s: str, _: str, filler: str) -> str | None:
        if site.call.fallible or site.constant(1) is None or not site.constant(2):
            return None
        width = clipped(site, 1, 0)
        if site.on_spark:
            return f"{name}({s}, {width}, {filler})"
        # Flink's own would count an emoji as two characters.
        parts = [
            f"LEFT(REPEAT({filler}, {width}), {width} - CHAR_LENGTH({s}))",
            f"LEFT({s}, {width})",
        ]
        return " || ".join(parts if name == "lpad" else parts[::-1])

    return Sql(sql)


def repeat(most_characters: int) -> Sql:
    def sql(site: SqlSite, s: str, _: str) -> str:
        n = clipped(site, 1, 0, most_characters + 1)
        fits = f"CAST(CHAR_LENGTH({s}) AS BIGINT) * {n} <= {most_characters}"
        return f"REPEAT({s}, CASE WHEN {fits} THEN {n} END)"

    return Sql(sql)


def split(site: SqlSite, s: str, separator: str, *_: str) -> str | None:
    if not site.constant(1):
        return None
    if site.on_spark:
        pattern = re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", site.constant(1))
        return f"split({s}, {site.text(pattern)})"
    return f"(CASE WHEN {s} = '' THEN ARRAY[{s}] ELSE SPLIT({s}, {separator}) END)"


def split_part(site: SqlSite, s: str, separator: str, n: str) -> str | None:
    if (parts := split(site, s, separator)) is None:
        return None
    known = f"{s} IS NOT NULL" + f" AND {n} IS NOT NULL" * (site.constant(2) is None)
    return f"CASE WHEN {known} THEN COALESCE({element(site, parts, 2)}, '') END"


def split_index(site: SqlSite, s: str, separator: str, _: str) -> str | None:
    if (parts := split(site, s, separator)) is None:
        return None
    n = clipped(site, 2, -1)
    return f"get({parts}, {n})" if site.on_spark else f"{parts}[NULLIF({n}, -1) + 1]"

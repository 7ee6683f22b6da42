"""Reading values from text and spelling them, in Spark's SQL and in Flink's.

Their own casts take more spellings than ours, or fewer, so a pattern picks out the value first.
"""

from __future__ import annotations

from tidegate.functions.lazy import pl
from tidegate.functions.literals import BOOLEAN_WORDS
from tidegate.functions.sql.templates import SqlSite
from tidegate.functions.times.instants import read_instants
from tidegate.plan.expressions import Literal
from tidegate.plan.types import (
    BOOLEAN,
    DATE,
    DOUBLE,
    JSON,
    STRING,
    TIME,
    TIMESTAMP,
    DataType,
    DecimalType,
    is_integer,
)

NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


def _picked(site: SqlSite, text: str, pattern: str) -> str:
    return "REGEXP_EXTRACT({}, {}, 1)".format(text, site.text(rf"(?U)^\s*{pattern}\s*$"))


def read(site: SqlSite, text: str, type_: DataType) -> str | None:
    """Return the value that a text spells, or NULL."""
    if is_integer(type_):
        whole = _picked(site, text, r"([-+]?[0-9]+)(?:\.0*)?")
        return f"TRY_CAST({whole} AS {type_})"
    if type_ == DOUBLE:
        # Flink raises for `nan` and `inf` in small letters, which keeps them out of its rows.
        number = _picked(
            site, f"LOWER({text})", f"(?:[-+](?=nan))?({NUMBER}|[-+]?inf(?:inity)?|nan)"
        )
        return f"{'TRY_CAST' if site.on_spark else 'CAST'}({number} AS DOUBLE)"
    if isinstance(type_, DecimalType):
        return f"TRY_CAST({_picked(site, text, f'({NUMBER})')} AS {type_})"
    if type_ == BOOLEAN:
        word = _picked(site, f"LOWER({text})", "([a-z01]+)")
        yes, no = (
            ", ".join(f"'{each}'" for each, means in BOOLEAN_WORDS.items() if means is truth)
            for truth in (True, False)
        )
        return f"CASE WHEN {word} IN ({yes}) THEN TRUE WHEN {word} IN ({no}) THEN FALSE END"
    return None


def read_constant_time(site: SqlSite) -> str | None:
    if (text := site.constant(0)) is None:
        return None
    time = site.of(Literal(read_instants(pl.Series([text]), site.zone).item(), TIMESTAMP))
    return f"CAST({time} AS DATE)" if site.call.type == DATE else time


def spelt(site: SqlSite, x: str, type_: DataType) -> str | None:
    """A DOUBLE has none: Java's digits are not always the shortest."""
    if type_ in (STRING, JSON):
        return x
    if is_integer(type_) or isinstance(type_, DecimalType) or type_ == DATE:
        return f"CAST({x} AS STRING)"
    if type_ == BOOLEAN:
        return f"LOWER(CAST({x} AS STRING))"
    if type_ == TIMESTAMP and site.on_spark:
        text = f"date_format({x}, 'yyyy-MM-dd HH:mm:ss.SSSSSS')"
        return f"regexp_replace({text}, '([.]000)?000$', '')"
    if type_ == TIMESTAMP:
        return f"REGEXP_REPLACE(CAST({x} AS STRING), '[.]0+$', '')"
    if type_ == TIME and not site.on_spark:
        return f"REGEXP_REPLACE(RPAD(CAST({x} AS STRING), 12, '0'), '[.]0+$', '')"
    return None

"""The SQL forms of the functions of regular expressions."""

from __future__ import annotations

import re
from collections.abc import Callable

from tidegate.functions.lazy import pl
from tidegate.functions.sql.java_patterns import java_pattern
from tidegate.functions.sql.templates import Sql, SqlSite


def search(site: SqlSite, s: str, regex: str, flags: str = "") -> str | None:
    if (pattern := java_pattern(regex, flags)) is None:
        return None
    if site.on_spark:
        return f"{s} RLIKE {site.text(pattern)}"
    # Flink finds an empty pattern nowhere.
    return f"REGEXP({s}, {site.text(pattern or '^')})"


def each_match(template: Callable[..., str | None]) -> Sql:
    """Java finds more empty matches, so the pattern must have none."""

    def sql(site: SqlSite, s: str, *_: str) -> str | None:
        regex = site.constant(1)
        flags = site.constant(3).replace("g", "") if len(site.call.arguments) > 3 else ""
        if r"\b" in regex or pl.Series([""]).str.contains(regex).item():
            return None
        pattern = java_pattern(regex, flags.replace("c", ""))
        return pattern and template(site, s, site.text(pattern))

    return Sql(sql)


def extract_in_sql(site: SqlSite, s: str, *_: str) -> str | None:
    """Spark gives an empty text for a group that took no part in the match."""
    pattern, group = java_pattern(site.constant(1)), site.constant(2)
    if pattern is None or (site.on_spark and group and re.search(r"\||\)\?", pattern)):
        return None
    found = f"REGEXP_EXTRACT({s}, {site.text(pattern)}, {group})"
    return f"CASE WHEN {s} RLIKE {site.text(pattern)} THEN {found} END" if site.on_spark else found


def replace_in_sql(site: SqlSite, s: str, pattern: str) -> str | None:
    """Flink takes the new text as it stands, and Spark reads `$1` in it."""
    new = site.constant(2)
    if "g" not in site.constant(3) or not re.fullmatch(r"(?:[^\\$]|[$\\]\d(?!\d))*", new):
        return None
    if not site.on_spark and re.search(r"[\\$]", new):
        return None
    with_dollars = new.replace("\\", "$")
    return f"REGEXP_REPLACE({s}, {pattern}, {site.text(with_dollars)})"

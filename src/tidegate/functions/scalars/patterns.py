"""Regular expressions. Matching takes time linear in the text."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from tidegate.diagnostics import mistake
from tidegate.functions.definition import define
from tidegate.functions.forms import Constant, Default, Failure, Form, Site, constant
from tidegate.functions.lazy import pl
from tidegate.functions.scalars.patterns_sql import (
    each_match,
    extract_in_sql,
    replace_in_sql,
    search,
)
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import BIGINT, BOOLEAN, STRING, ArrayType

PATTERN = Constant(STRING)
OPTION = Default(PATTERN, "")
_BAD_PATTERN = Failure(
    "the pattern is not valid", possible=lambda _, p, *__: not isinstance(p, Literal)
)


def group_count(regex: str, written: Expression) -> int:
    """Return how many groups a regular expression has, or raise why it is not one."""
    try:
        pl.Series([""]).str.contains(regex)
    except pl.exceptions.ComputeError as error:
        found = re.search(r"^error: (.*)", str(error), re.MULTILINE)
        reason = found[1] if found else str(error).partition("\n")[0]
        hint = (
            "the syntax is that of RE2: put `\\` before a `(`, `[`, `*` or `+` that is plain text"
        )
        raise mistake(
            "bad-pattern", f"this pattern is not valid: {reason}", written.span, hint
        ) from None
    groups = pl.Series([""]).str.extract_groups(f"(){regex}")
    return len(groups.struct.fields) - 1


def _flags(flags: Expression) -> str:
    if not set(constant(flags)) <= set("gcims"):
        hint = "use i (any letter case), m (^ and $ at each line), s (. takes a newline) or g (all)"
        raise mistake("bad-pattern", f"'{constant(flags)}' are not valid flags", flags.span, hint)
    inline = "".join(sorted(set(constant(flags)) & set("ims")))
    return f"(?{inline})" if inline else ""


def _check_regex(_: Expression, pattern: Expression, flags: Expression | None = None) -> None:
    prefix = _flags(flags) if flags else ""
    if constant(pattern) is not None:
        group_count(prefix + constant(pattern), pattern)


def _check_group(pattern: Expression, group: int, written: Expression) -> None:
    count = group_count(constant(pattern), pattern)
    if not 0 <= group <= count:
        hint = f"it has {count}; they count from 1, and 0 is the whole match"
        raise mistake("bad-pattern", f"the pattern has no group {group}", written.span, hint)


_REFERENCE = r"\\(\d)|\$(\d)|\$\{(\w+)\}|\\(.)|(\$)"


def _check_replace(s: Expression, pattern: Expression, new: Expression, flags: Expression) -> None:
    _check_regex(s, pattern, flags)
    for backslash, dollar, *_ in re.findall(_REFERENCE, constant(new)):
        if backslash or dollar:
            _check_group(pattern, int(backslash or dollar), new)


def _replace(site: Site, s: pl.Expr, *_: pl.Expr) -> pl.Expr:
    def for_polars(found: re.Match[str]) -> str:
        group = found[1] or found[2] or found[3]
        return f"${{{group}}}" if group else (found[4] or found[5]).replace("$", "$$")

    # The group keeps Polars from taking a pattern with no operators, and its `$0`, as plain text.
    regex = f"{_flags(site.call.arguments[3])}(?:{site.constant(1)})"
    new = re.sub(_REFERENCE, for_polars, site.constant(2))
    return s.str.replace_all(regex, new) if "g" in site.constant(3) else s.str.replace(regex, new)


def _extract_all(site: Site, s: pl.Expr, *_: pl.Expr) -> pl.Expr:
    matches = s.str.extract_all(site.constant(1))
    if not site.constant(2):
        return matches
    return matches.list.eval(pl.element().str.extract(site.constant(1), site.constant(2)))


def _matcher(wrap: Callable[[Any], Any]) -> Form:
    def matches(site: Site, s: pl.Expr, pattern: pl.Expr, _: pl.Expr) -> pl.Expr:
        return s.str.contains(_flags(site.call.arguments[2]) + wrap(pattern), strict=False)

    def sql(site: SqlSite, s: str, *_: str) -> str | None:
        regex, flags = site.constant(1), _flags(site.call.arguments[2]).strip("(?)")
        return None if regex is None else search(site, s, wrap(regex), flags)

    return Form(
        [STRING, STRING, OPTION], BOOLEAN, matches, [_BAD_PATTERN], _check_regex, sql=Sql(sql)
    )


def _with_group(result: ArrayType | None, polars: Callable[..., pl.Expr], sql: Sql) -> Form:
    return Form(
        [STRING, PATTERN, Default(Constant(BIGINT), 0)],
        result or STRING,
        polars,
        check=lambda _, pattern, group: _check_group(pattern, constant(group), group),
        sql=sql,
    )


FUNCTIONS = (
    define(
        "regexp_like(s, pattern[, flags])",
        "Whether the pattern matches anywhere. The flags are `i`, `m` and `s`.",
        _matcher(lambda pattern: pattern),
        also="regexp regexp_matches rlike",
    ),
    define(
        "regexp_full_match(s, pattern[, flags])",
        "Whether the pattern matches the whole text.",
        _matcher(lambda pattern: r"\A(?:" + pattern + r")\z"),
    ),
    define(
        "regexp_extract(s, pattern[, group])",
        "The first match, or a group of it. NULL if there is none.",
        _with_group(
            None,
            lambda site, s, *_: s.str.extract(site.constant(1), site.constant(2)),
            Sql(extract_in_sql),
        ),
        also="regexp_substr",
    ),
    define(
        "regexp_extract_all(s, pattern[, group])",
        "The array of all matches, or of a group of each.",
        _with_group(
            ArrayType(STRING),
            _extract_all,
            each_match(
                lambda site, s, pattern: (
                    None if site.constant(2) else f"REGEXP_EXTRACT_ALL({s}, {pattern}, 0)"
                )
            ),
        ),
    ),
    define(
        "regexp_replace(s, pattern, new[, flags])",
        r"Replaces every match; `$1` or `\1` is a group. With flags that lack `g`, only the first.",
        Form(
            [STRING, PATTERN, PATTERN, Default(PATTERN, "g")],
            STRING,
            _replace,
            check=_check_replace,
            sql=each_match(replace_in_sql),
        ),
    ),
    define(
        "regexp_count(s, pattern)",
        "The number of matches.",
        Form(
            [STRING, PATTERN],
            BIGINT,
            lambda _, s, pattern: s.str.count_matches(pattern).cast(pl.Int64),
            check=_check_regex,
            sql=each_match(lambda _, s, pattern: f"CAST(REGEXP_COUNT({s}, {pattern}) AS BIGINT)"),
        ),
    ),
    define(
        "regexp_split(s, pattern)",
        "The array of the parts between matches.",
        Form(
            [STRING, PATTERN],
            ArrayType(STRING),
            lambda _, s, pattern: s.str.split(pattern, literal=False),
            check=_check_regex,
            sql=each_match(lambda site, s, by: f"split({s}, {by})" if site.on_spark else None),
        ),
        also="regexp_split_to_array string_split_regex",
    ),
)

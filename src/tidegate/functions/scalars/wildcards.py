"""LIKE and SIMILAR TO, as regular expressions."""

from __future__ import annotations

import re

from tidegate.diagnostics import mistake
from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import Form, Site, constant
from tidegate.functions.lazy import pl
from tidegate.functions.scalars.patterns import OPTION, PATTERN, group_count
from tidegate.functions.scalars.patterns_sql import (
    search,
)
from tidegate.functions.sql.templates import Sql, SqlSite
from tidegate.plan.expressions import Expression
from tidegate.plan.types import BOOLEAN, STRING

_SPECIAL = set(r"\.+*?()|[]{}^$#&-~")


def _quoted(character: str) -> str:
    return "\\" + character if character in _SPECIAL else character


def _like_tokens(pattern: Expression, escape: Expression) -> list[tuple[str, bool]]:
    """Return each character of a constant pattern, and whether it was escaped."""
    mark = constant(escape)
    if len(mark) > 1:
        hint = "write ESCAPE '!', and then `!%` for a percent sign"
        raise mistake("bad-pattern", "the escape must be one character", escape.span, hint)
    tokens, characters = [], iter(constant(pattern) or "")
    for character in characters:
        if character != mark:
            tokens.append((character, False))
        elif (escaped := next(characters, None)) is not None:
            tokens.append((escaped, True))
        else:
            message = "the pattern ends with its escape character"
            raise mistake("bad-pattern", message, pattern.span, "double it to match it")
    return tokens


def _wildcards(pattern: Expression, escape: Expression, operators: str = "") -> str:
    """Return the regular expression for a LIKE pattern, in which `operators` keep their meaning."""
    meanings = {"%": ".*", "_": ".", **{operator: operator for operator in operators}}
    parts, in_class = [], False
    for character, escaped in _like_tokens(pattern, escape):
        if escaped:
            parts.append(_quoted(character))
        else:
            parts.append(character if in_class else meanings.get(character, _quoted(character)))
            in_class = character != "]" if in_class else character == "[" and bool(operators)
    return f"(?s)^(?:{''.join(parts)})$"


def _varying_wildcards(pattern: pl.Expr, escape: str) -> pl.Expr:
    meanings = {**{c: _quoted(c) for c in _SPECIAL}, "%": ".*", "_": "."}
    if escape:
        meanings = {escape + c: _quoted(c) for c in {*meanings, escape}} | meanings | {escape: ""}
    return "(?s)^" + pattern.str.replace_many(meanings, leftmost=True) + "$"


def _like(name: str, summary: str, flags: str) -> ScalarFunction:
    def like(site: Site, s: pl.Expr, pattern: pl.Expr, _: pl.Expr) -> pl.Expr:
        written, escape = site.constant(1), site.constant(2)
        if written is None:
            return s.str.contains(flags + _varying_wildcards(pattern, escape), strict=False)
        if not flags and not escape and (plain := re.fullmatch("(%?)([^%_]*)(%?)", written)):
            before, part, after = plain.groups()
            if before and after:
                return s.str.contains(part, literal=True)
            return (
                s.str.ends_with(part) if before else s.str.starts_with(part) if after else s == part
            )
        return s.str.contains(
            flags + _wildcards(site.call.arguments[1], site.call.arguments[2]), strict=False
        )

    def like_in_sql(site: SqlSite, s: str, pattern: str, _: str) -> str | None:
        written, escape = site.constant(1), site.constant(2)
        if written is None:
            return None
        if flags or escape or re.search(r"[\\_]", written):
            return search(site, s, _wildcards(*site.call.arguments[1:]), flags.strip("(?)"))
        return f"{s} LIKE {pattern}"

    form = Form(
        [STRING, STRING, OPTION],
        BOOLEAN,
        like,
        check=lambda _, *rest: _like_tokens(*rest),
        sql=Sql(like_in_sql),
    )
    return define(f"{name}(s, pattern[, escape])", summary, form)


def _similar(pattern: Expression, escape: Expression) -> str:
    return _wildcards(pattern, escape, "|*+?{}()[]")


FUNCTIONS = (
    _like("like", "`s LIKE pattern`: `%` is any text, and `_` any one character.", ""),
    _like("ilike", "`s ILIKE pattern`: the same, in any letter case.", "(?i)"),
    define(
        "similar_to(s, pattern[, escape])",
        "`s SIMILAR TO pattern`: LIKE with alternatives, repetition, groups and classes.",
        Form(
            [STRING, PATTERN, OPTION],
            BOOLEAN,
            lambda site, s, *_: s.str.contains(_similar(*site.call.arguments[1:])),
            check=lambda _, pattern, escape: group_count(_similar(pattern, escape), pattern),
            sql=Sql(lambda site, s, *_: search(site, s, _similar(*site.call.arguments[1:]))),
        ),
    ),
)

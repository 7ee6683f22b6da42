"""Functions of text. Positions count characters, from 1."""

from __future__ import annotations

from collections.abc import Callable

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import (
    ARRAY,
    TEXT,
    Constant,
    Default,
    Failure,
    Form,
    Many,
    Rewrite,
    Site,
    unless_constant,
)
from tidegate.functions.lazy import pl
from tidegate.functions.scalars import strings_sql as in_sql
from tidegate.functions.scalars.nested import ARRAY_CONCAT, CARDINALITY, FAR
from tidegate.functions.sql.templates import NO_SQL, Sql
from tidegate.plan.types import BIGINT, BLOB, BOOLEAN, STRING


def _unary(
    name: str, summary: str, method: str, also: str = "", sql: Sql = NO_SQL
) -> ScalarFunction:
    form = Form([STRING], STRING, lambda _, s: getattr(s.str, method)(), inline=True, sql=sql)
    return define(f"{name}(s)", summary, form, also=also)


def _trim(name: str, where: str, method: str, also: str = "") -> ScalarFunction:
    def strip(_: Site, s: pl.Expr, characters: pl.Expr) -> pl.Expr:
        return pl.when(characters.is_not_null()).then(getattr(s.str, method)(characters))

    summary = f"Removes spaces, or any of the characters, from {where}."
    form = Form([STRING, Default(STRING, " ")], STRING, strip, sql=in_sql.trim(name))
    return define(f"{name}(s[, characters])", summary, form, also=also)


def _test(
    name: str, summary: str, test: Callable[..., pl.Expr], sql: Sql, also: str = ""
) -> ScalarFunction:
    return define(
        f"{name}(s, part)", summary, Form([STRING, STRING], BOOLEAN, test, sql=sql), also=also
    )


def length(s: pl.Expr) -> pl.Expr:
    return s.str.len_chars().cast(pl.Int64)


def _substring(s: pl.Expr, start: pl.Expr, count: pl.Expr | None = None) -> pl.Expr:
    offset = start.clip(-FAR, FAR) - (start > 0).cast(pl.Int64)
    if count is None:
        return s.str.slice(offset)
    return pl.when(count.is_not_null()).then(s.str.slice(offset, count.clip(0, FAR)))


def _position(site: Site, part: pl.Expr, s: pl.Expr, start: pl.Expr) -> pl.Expr:
    skipped = start.clip(1, FAR) - 1
    rest = site.share(s.str.slice(skipped))
    before = pl.when(part == "").then(0).otherwise(length(rest.str.split(part).list.first()))
    found = rest.str.contains(part, literal=True) & (start > 0) & (skipped <= length(s))
    known = part.is_not_null() & rest.is_not_null()
    return pl.when(known).then(pl.when(found).then(skipped + before + 1).otherwise(0))


def _overlay(_: Site, s: pl.Expr, new: pl.Expr, start: pl.Expr, *count: pl.Expr) -> pl.Expr:
    kept = start.clip(1, FAR) - 1
    return (
        s.str.head(kept)
        + new
        + s.str.slice(kept + (count[0] if count else length(new)).clip(0, FAR))
    )


def _translate(site: Site, s: pl.Expr, *_: pl.Expr) -> pl.Expr:
    old, new = site.constant(1), site.constant(2)
    mapping = {character: new[old.index(character) :][:1] for character in old}
    return s.str.replace_many(mapping) if mapping else s


def _concat_with(_: Site, separator: pl.Expr, *parts: pl.Expr) -> pl.Expr:
    joined = pl.concat_str([separator + part for part in parts], ignore_nulls=True)
    return joined.str.strip_prefix(separator)


_NEGATIVE_COUNT = Failure(
    "the length is negative",
    lambda site, *operands: (operands[-1] < 0) & site.result.is_not_null(),
    unless_constant(-1, lambda count: count >= 0),
    Sql(lambda _, *operands: f"{operands[-1]} < 0 AND {{result}} IS NOT NULL"),
)
_POSITION = define(
    "position(part, s[, start])",
    "Where `part` first occurs, or 0. Also `POSITION(part IN s)`.",
    Form(
        [STRING, STRING, Default(BIGINT, 1)],
        BIGINT,
        _position,
        sql=Sql(in_sql.position, gives_int=True),
    ),
    also="locate",
)
_JOINED = Sql(lambda _, *parts: " || ".join(parts))
_BYTES = Sql(spark="octet_length({0})", gives_int=True)
_PART = Sql(in_sql.substring)
_JOINS = (
    Rewrite([ARRAY, ARRAY], lambda *arrays: ARRAY_CONCAT.call(arrays)),
    Form([BLOB, BLOB], BLOB, lambda _, x, y: x + y, inline=True, sql=Sql(spark="{0} || {1}")),
)

FUNCTIONS = (
    define(
        "x || y",
        "Joins texts, BLOBs or arrays. Other values are cast to text.",
        Form([STRING, STRING], STRING, lambda _, x, y: x + y, inline=True, sql=_JOINED),
        *_JOINS,
        Form([TEXT, TEXT], STRING, lambda _, x, y: x + y, inline=True, sql=_JOINED),
    ),
    define(
        "concat(x, ...)",
        "Joins values as text. NULL if any is NULL.",
        Form(
            [TEXT, Many(TEXT)],
            STRING,
            lambda _, *parts: pl.concat_str(parts),
            inline=True,
            sql=_JOINED,
        ),
    ),
    define(
        "concat_ws(separator, x, ...)",
        "Joins the values that are not NULL, with a separator.",
        Form([STRING, TEXT, Many(TEXT)], STRING, _concat_with, sql=Sql("CONCAT_WS({all})")),
    ),
    define(
        "length(s)",
        "The number of characters, of a BLOB's bytes, or of an array's elements.",
        Form(
            [STRING],
            BIGINT,
            lambda _, s: length(s),
            inline=True,
            sql=Sql("CHAR_LENGTH({0})", gives_int=True),
        ),
        Form(
            [BLOB], BIGINT, lambda _, blob: blob.bin.size().cast(pl.Int64), inline=True, sql=_BYTES
        ),
        *CARDINALITY.forms,
        also="len char_length character_length",
    ),
    define(
        "octet_length(s)",
        "The number of bytes, in UTF-8.",
        *(
            Form(
                [type_],
                BIGINT,
                lambda _, x: x.cast(pl.Binary).bin.size().cast(pl.Int64),
                sql=_BYTES,
            )
            for type_ in (STRING, BLOB)
        ),
    ),
    _unary("upper", "In capitals.", "to_uppercase", "ucase", Sql("UPPER({0})")),
    _unary("lower", "In small letters.", "to_lowercase", "lcase", Sql("LOWER({0})")),
    _unary("initcap", "With a capital at the start of each word only.", "to_titlecase"),
    _unary("reverse", "Backwards.", "reverse"),
    _trim("trim", "both ends", "strip_chars", "btrim"),
    _trim("ltrim", "the start", "strip_chars_start"),
    _trim("rtrim", "the end", "strip_chars_end"),
    define(
        "substring(s, start[, length])",
        "A part of a text or a BLOB. A negative `start` counts from the end, and 0 is taken as 1.",
        Form([STRING, BIGINT], STRING, lambda _, *xs: _substring(*xs), sql=_PART),
        Form(
            [STRING, BIGINT, BIGINT],
            STRING,
            lambda _, *xs: _substring(*xs),
            [_NEGATIVE_COUNT],
            sql=_PART,
        ),
        Form(
            [BLOB, BIGINT, Default(BIGINT, FAR)],
            BLOB,
            lambda _, blob, start, count: pl.when(count.is_not_null()).then(
                blob.bin.slice(
                    start.clip(-FAR, FAR) - (start > 0).cast(pl.Int64), count.clip(0, FAR)
                )
            ),
            [_NEGATIVE_COUNT],
            sql=Sql(spark=in_sql.substring),
        ),
        also="substr",
    ),
    define(
        "left(s, n)",
        "The first `n` characters, or all but the last `-n`.",
        Form(
            [STRING, BIGINT],
            STRING,
            lambda _, s, n: s.str.head(n.clip(-FAR, FAR)),
            sql=in_sql.end("LEFT"),
        ),
    ),
    define(
        "right(s, n)",
        "The last `n` characters, or all but the first `-n`.",
        Form(
            [STRING, BIGINT],
            STRING,
            lambda _, s, n: s.str.tail(n.clip(-FAR, FAR)),
            sql=in_sql.end("RIGHT"),
        ),
    ),
    _POSITION,
    define(
        "strpos(s, part)",
        "`position(part, s)`.",
        Rewrite([STRING, STRING], lambda s, part: _POSITION.call([part, s])),
        also="instr",
    ),
    _test(
        "contains",
        "Whether `part` occurs.",
        lambda _, s, p: s.str.contains(p, literal=True),
        Sql("POSITION({1} IN {0}) > 0", spark="contains({all})"),
    ),
    _test(
        "starts_with",
        "Whether it starts so.",
        lambda _, s, p: s.str.starts_with(p),
        Sql("STARTSWITH({all})"),
        "startswith",
    ),
    _test(
        "ends_with",
        "Whether it ends so.",
        lambda _, s, p: s.str.ends_with(p),
        Sql("ENDSWITH({all})"),
        "endswith",
    ),
    define(
        "translate(s, from, to)",
        "Replaces each character of `from` by the one at its place in `to`, or by nothing.",
        Form(
            [STRING, Constant(STRING), Constant(STRING)],
            STRING,
            _translate,
            sql=Sql(in_sql.translate),
        ),
    ),
    define(
        "overlay(s, new, start[, length])",
        "`OVERLAY(s PLACING new FROM start FOR length)`: writes `new` over a part.",
        Form([STRING, STRING, BIGINT], STRING, _overlay, sql=Sql(in_sql.overlay)),
        Form(
            [STRING, STRING, BIGINT, BIGINT],
            STRING,
            _overlay,
            [_NEGATIVE_COUNT],
            sql=Sql(in_sql.overlay),
        ),
    ),
)

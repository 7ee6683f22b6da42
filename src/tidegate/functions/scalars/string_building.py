"""Functions that pad, repeat, replace and split text, and those of code points."""

from __future__ import annotations

from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import (
    TEXT,
    Default,
    Failure,
    Form,
    Site,
    unless_constant,
)
from tidegate.functions.lazy import pl
from tidegate.functions.scalars import strings_sql as in_sql
from tidegate.functions.scalars.nested import FAR, element
from tidegate.functions.scalars.strings import length
from tidegate.functions.sql.templates import Sql
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import BIGINT, STRING, ArrayType

MAX_MADE_CHARACTERS = 1_000_000
"""The longest text that `repeat`, `replace` and padding make."""
_TOO_LONG = f"the text would be longer than the limit of {MAX_MADE_CHARACTERS:,} characters"


def _repeated(s: pl.Expr, times: pl.Expr) -> pl.Expr:
    return pl.when(s.is_not_null()).then(s.repeat_by(times).list.join(""))


def _repeat(site: Site, s: pl.Expr, times: pl.Expr) -> pl.Expr:
    times = times.clip(0, MAX_MADE_CHARACTERS + 1) * length(s).sign()
    return _repeated(s, site.share(pl.when(times * length(s) <= MAX_MADE_CHARACTERS).then(times)))


def _pad(name: str, side: str) -> ScalarFunction:
    def pad(site: Site, s: pl.Expr, width: pl.Expr, filler: pl.Expr) -> pl.Expr:
        width = pl.when(width <= MAX_MADE_CHARACTERS).then(width.clip(0))
        if len(site.constant(2) or "") == 1:
            fill = s.str.pad_start if side == "left" else s.str.pad_end
            return fill(width.fill_null(0), site.constant(2)).str.head(width)
        missing = site.share((width - length(s)).clip(0))
        padding = _repeated(site.share(filler), missing // length(filler).clip(1) + 1)
        parts = [padding.str.head(missing), s.str.head(width)]
        return pl.concat_str(parts if side == "left" else parts[::-1])

    too_long = Failure(_TOO_LONG, possible=unless_constant(1, lambda n: n <= MAX_MADE_CHARACTERS))
    return define(
        f"{name}(s, width[, filler])",
        f"Pads on the {side} to `width` characters, or cuts to them.",
        Form([TEXT, BIGINT, Default(STRING, " ")], STRING, pad, [too_long], sql=in_sql.pad(name)),
    )


def _replace(site: Site, s: pl.Expr, old: pl.Expr, new: pl.Expr) -> pl.Expr:
    def replaced(text: pl.Expr, by: pl.Expr, known: str | None) -> pl.Expr:
        if site.constant(1) and known is not None:
            return text.str.replace_many([site.constant(1)], [known])
        return pl.when(old == "").then(text).otherwise(text.str.split(old).list.join(by))

    if _may_lengthen(*site.call.arguments):
        count = (length(s) - length(replaced(s, pl.lit(""), ""))) // length(old).clip(1)
        room = (MAX_MADE_CHARACTERS - length(s)).clip(0)
        s = site.share(pl.when(count * (length(new) - length(old)) <= room).then(s))
    return replaced(s, new, site.constant(2))


def _may_lengthen(_: Expression, old: Expression, new: Expression) -> bool:
    if not isinstance(new, Literal) or not isinstance(new.value, str):
        return True
    return len(new.value) > (len(str(old.value)) if isinstance(old, Literal) else 1)


def _code_point(site: Site, s: pl.Expr) -> pl.Expr:
    first = site.share(s.str.head(1))
    utf_8 = site.share(first.str.encode("hex").str.to_integer(base=16, strict=False))
    size = first.str.len_bytes()
    low, second, third = utf_8 % 64, utf_8 // 2**8 % 64 * 2**6, utf_8 // 2**16 % 64 * 2**12
    wide = (
        low
        + second
        + third % 2**16
        + (size == 4) * (third - third % 2**16 + utf_8 // 2**24 % 8 * 2**18)
    )
    return pl.when(size == 0).then(0).when(size == 1).then(utf_8).otherwise(wide)


def _character(_: Site, code: pl.Expr) -> pl.Expr:
    valid = code.is_between(0, 0x10FFFF) & ~code.is_between(0xD800, 0xDFFF)
    return pl.when(valid).then(code).cast(pl.UInt32).str.from_code_point()


FUNCTIONS = (
    _pad("lpad", "left"),
    _pad("rpad", "right"),
    define(
        "repeat(s, n)",
        f"`s`, `n` times. The result has at most {MAX_MADE_CHARACTERS:,} characters.",
        Form(
            [STRING, BIGINT],
            STRING,
            _repeat,
            [Failure(_TOO_LONG)],
            sql=in_sql.repeat(MAX_MADE_CHARACTERS),
        ),
    ),
    define(
        "replace(s, old[, new])",
        f"Replaces every `old`. It lengthens no text beyond {MAX_MADE_CHARACTERS:,} characters.",
        Form(
            [STRING, STRING, Default(STRING, "")],
            STRING,
            _replace,
            [Failure(_TOO_LONG, possible=_may_lengthen)],
            sql=in_sql.replace(MAX_MADE_CHARACTERS),
        ),
    ),
    define(
        "split(s, separator)",
        "The array of the parts between separators. The separator is plain text.",
        Form(
            [STRING, STRING],
            ArrayType(STRING),
            lambda _, s, by: s.str.split(by),
            sql=Sql(in_sql.split),
        ),
        also="string_split str_split string_to_array",
    ),
    define(
        "split_part(s, separator, n)",
        "Part `n`, from 1, or from the end if negative. Empty if there is none.",
        Form(
            [STRING, STRING, BIGINT],
            STRING,
            lambda _, s, by, n: pl.when(s.is_not_null() & by.is_not_null() & n.is_not_null()).then(
                element(s.str.split(by), n).fill_null("")
            ),
            sql=Sql(in_sql.split_part),
        ),
    ),
    define(
        "split_index(s, separator, n)",
        "Part `n`, from 0. NULL if there is none.",
        Form(
            [STRING, STRING, BIGINT],
            STRING,
            lambda _, s, by, n: element(s.str.split(by), n.clip(-1, FAR) + 1),
            sql=Sql(in_sql.split_index),
        ),
    ),
    define(
        "ascii(s)",
        "The code point of the first character, or 0.",
        Form([STRING], BIGINT, _code_point, sql=Sql(spark="ascii({0})", gives_int=True)),
        also="unicode",
    ),
    define(
        "chr(n)",
        "The character with a code point.",
        Form([BIGINT], STRING, _character, [Failure("there is no such character")]),
        also="char",
    ),
)

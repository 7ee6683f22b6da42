"""Numbers and truth values from text. What cannot be read comes back null."""

import re

import polars as pl

from tidegate.formats.conversion.style import Notation
from tidegate.formats.series import VALUE, evaluate
from tidegate.functions.literals import BOOLEAN_WORDS
from tidegate.plan.types import MAX_DECIMAL_DIGITS

AMBIGUOUS = r"^\s*[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}\s*$"
"""A number whose one mark may be a decimal mark or a thousands separator."""

_GUARD_DIGITS = 18


def read_booleans(text: pl.Series) -> pl.Series:
    true = text == "true"
    if (true | (text == "false")).all():
        return true
    words = text.str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    return words.replace_strict(BOOLEAN_WORDS, default=None, return_dtype=pl.Boolean)


def read_doubles(text: pl.Series, notation: Notation) -> pl.Series:
    if notation.decimal != ",":
        values = text.cast(pl.Float64, strict=False)
        if values.null_count() == text.null_count():
            return values
    return plain(text, notation).cast(pl.Float64, strict=False)


def read_integers(text: pl.Series, dtype: pl.DataType, notation: Notation) -> pl.Series:
    values = text.cast(dtype, strict=False)
    if values.null_count() == text.null_count():
        return values
    rest = (values.is_null() & text.is_not_null()).arg_true()
    exact = plain(text.gather(rest), notation).cast(
        pl.Decimal(MAX_DECIMAL_DIGITS, _GUARD_DIGITS), strict=False
    )
    whole = pl.when(VALUE % 10**_GUARD_DIGITS == 0).then(VALUE // 10**_GUARD_DIGITS)
    return values.scatter(rest, evaluate(exact.to_physical(), whole).cast(dtype, strict=False))


def plain(text: pl.Series, notation: Notation) -> pl.Series:
    """Rewrite numbers with a decimal point and no grouping. An ambiguous one becomes null."""
    text = text.str.strip_chars()
    if not notation.localized:
        return text
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    if notation.thousands:
        text = _ungrouped(text, re.escape(notation.thousands), r"(?:[.,][0-9]*)?")
    if text.str.contains(r"[0-9][\s'.,][0-9]{3}(?:[\s'.,][0-9]|$)").any():
        text = _ungrouped(text, r"[\s']", r"(?:[.,][0-9]*)?")
        text = _ungrouped(text, ",", r"(?:,[0-9]{3}|\.[0-9]*)")
        text = _ungrouped(text, r"\.", r",[0-9]*")
        decided = VALUE.str.contains(notation.decimal or ".", literal=True)
        text = evaluate(text, pl.when(decided | ~VALUE.str.contains(AMBIGUOUS)).then(VALUE))
    return text.str.replace(",", ".", literal=True)


def _ungrouped(text: pl.Series, mark: str, ending: str) -> pl.Series:
    grouped = VALUE.str.contains(rf"^[-+]?[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+{ending}$")
    return evaluate(text, pl.when(grouped).then(VALUE.str.replace_all(mark, "")).otherwise(VALUE))

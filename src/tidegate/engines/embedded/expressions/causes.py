"""Decides which failures count for a row, and puts the first of them into words."""

import re
from collections.abc import Sequence

import polars as pl

from tidegate.columnar.frames import nulls
from tidegate.engines.embedded.expressions.choices import first_true
from tidegate.engines.embedded.expressions.stages import Stages
from tidegate.engines.embedded.expressions.values import Check, Values
from tidegate.functions.conversions import as_sql_text
from tidegate.functions.definition import form_of
from tidegate.plan.expressions import And, Call, Case, Connective, Expression
from tidegate.plan.types import BLOB, STRING

MAX_QUOTED_CHARACTERS = 60
_NONE = pl.lit(None, pl.UInt32)


class Causes:
    """Reads the hidden columns of `Values`, on just the rows where some check fired.

    Each part that can fail gets a column with the number of the check that counts, or NULL.
    """

    def __init__(self, roots: Sequence[Expression], values: Values, zone: str) -> None:
        self._values = values
        self._zone = zone
        self._stages = Stages("cause")
        self._checks: list[Check] = []
        self._numbers: dict[Expression, pl.Expr] = {}
        for part in values.parts:
            if part in values.checks or (
                part in values and any(operand in self._numbers for operand in part.operands)
            ):
                self._numbers[part] = self._stages.column(self._number(part))
        self._first = self._stages.column(self._first_of(roots)).meta.output_name()

    def __call__(self, rows: pl.DataFrame, suspect: pl.Series) -> pl.Series | None:
        suspects = self._stages.run(rows.filter(suspect))
        numbers = suspects[self._first]
        if numbers.null_count() == len(numbers):
            return None
        places = suspect.arg_true()
        causes = nulls(rows.height, name="cause")
        for number in numbers.drop_nulls().unique():
            failed = numbers == number
            words = self._words(self._checks[number]).alias("\x1fwords")
            causes.scatter(
                places.filter(failed), suspects.filter(failed).with_columns(words)[:, -1]
            )
        return causes

    def _of(self, expression: Expression) -> pl.Expr:
        return self._numbers.get(expression, _NONE)

    def _first_of(self, expressions: Sequence[Expression], *more: pl.Expr) -> pl.Expr:
        return pl.coalesce(*(self._numbers[x] for x in expressions if x in self._numbers), *more)

    def _number(self, part: Expression) -> pl.Expr:
        if isinstance(part, Connective):
            decisive = not isinstance(part, And)
            hidden = pl.any_horizontal(
                self._values[term].eq_missing(decisive) & self._of(term).is_null()
                for term in part.terms
            )
            return pl.when(~hidden).then(self._first_of(part.terms))
        if isinstance(part, Case):
            ends = [(test, self._values[test], result) for test, result in part.branches]
            return self._until(ends, part.otherwise)
        assert isinstance(part, Call)
        if form_of(part).stops_at_value:
            *tried, last = part.arguments
            return self._until([(x, self._values[x].is_not_null(), x) for x in tried], last)
        own = []
        for check in self._values.checks.get(part, ()):
            own.append(pl.when(check.failed).then(pl.lit(len(self._checks), pl.UInt32)))
            self._checks.append(check)
        return self._first_of(part.arguments, *own)

    def _until(
        self, ends: Sequence[tuple[Expression, pl.Expr, Expression]], otherwise: Expression
    ) -> pl.Expr:
        """Go through tests in order, to the first that fails or that selects its result."""
        branches = [
            (self._of(test).is_not_null() | selects, self._of(test).fill_null(self._of(result)))
            for test, selects, result in ends
        ]
        return first_true(branches, self._of(otherwise), self._stages)

    def _words(self, check: Check) -> pl.Expr:
        name, reason = check.call.function.name, check.reason
        if not isinstance(reason, str):
            return reason
        if "{0}" not in reason:
            places = [f"{{{index}}}" for index in range(len(check.operands))]
            shown = (
                f"{name}({', '.join(places)})" if name.isidentifier() else f" {name} ".join(places)
            )
            reason = f"{reason}: {shown}"
        pieces = re.split(r"\{(\d+)\}", reason)
        return pl.concat_str(
            self._quoted(check, int(piece)) if position % 2 else pl.lit(piece)
            for position, piece in enumerate(pieces)
        )

    def _quoted(self, check: Check, index: int) -> pl.Expr:
        type_ = check.call.arguments[index].type
        value = check.operands[index]
        text = value.bin.encode("hex") if type_ == BLOB else as_sql_text(value, type_, self._zone)
        long = text.str.len_chars() > MAX_QUOTED_CHARACTERS
        text = pl.when(long).then(text.str.head(MAX_QUOTED_CHARACTERS) + "...").otherwise(text)
        if type_ in (STRING, BLOB):
            text = ("X'" if type_ == BLOB else "'") + text + "'"
        return text.fill_null("NULL")

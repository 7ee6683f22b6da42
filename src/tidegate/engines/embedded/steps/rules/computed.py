"""Expressions of many rules, computed together, of which each fails on its own."""

import polars as pl

from tidegate.columnar.frames import filtered, nulls
from tidegate.engines.embedded.expressions import Evaluator
from tidegate.frozen import cached_property, frozen
from tidegate.plan.expressions import Column, Expression, Literal
from tidegate.plan.polars_types import polars_type


@frozen
class Results:
    """By the number of each expression. Only those that failed on some row have `causes`."""

    values: list[pl.Series]
    causes: dict[int, pl.Series]


class Computed:
    """Takes all of its expressions before its first batch. Equal ones are computed once."""

    def __init__(self, zone: str) -> None:
        self.numbers: dict[Expression, int] = {}
        self.zone = zone

    def add(self, expression: Expression) -> int:
        return self.numbers.setdefault(expression, len(self.numbers))

    def __call__(self, rows: pl.DataFrame) -> Results:
        computed, causes = self._together(rows) if self._together else (rows, None)
        values = [
            (rows if is_read else computed).get_column(source)
            if isinstance(source, str)
            else source.new_from_index(0, rows.height)
            for source, is_read in self._sources
        ]
        return Results(values, {} if causes is None else self._apart(rows, causes))

    @cached_property
    def _sources(self) -> list[tuple[str | pl.Series, bool]]:
        """For each: its constant or its column, and whether that column is one of the input's."""
        sources: list[tuple[str | pl.Series, bool]] = []
        for each, number in self.numbers.items():
            if isinstance(each, Literal):
                sources.append((pl.Series([each.value], dtype=polars_type(each.type)), False))
            else:
                sources.append(
                    (each.name, True) if isinstance(each, Column) else (str(number), False)
                )
        return sources

    @cached_property
    def _together(self) -> Evaluator | None:
        named = [
            (str(n), x) for x, n in self.numbers.items() if not isinstance(x, Column | Literal)
        ]
        return Evaluator(named, self.zone) if named else None

    @cached_property
    def _fallible(self) -> dict[int, Evaluator]:
        fallible = ((n, each) for each, n in self.numbers.items() if each.can_fail)
        return {number: Evaluator([("value", each)], self.zone) for number, each in fallible}

    def _apart(self, rows: pl.DataFrame, causes: pl.Series) -> dict[int, pl.Series]:
        """Find out which expressions failed, on just the rows where one did."""
        if len(self._fallible) == 1:
            return dict.fromkeys(self._fallible, causes)
        failed = causes.is_not_null()
        suspects, places = filtered(rows, failed), failed.arg_true()
        found = {number: evaluator(suspects)[1] for number, evaluator in self._fallible.items()}
        return {
            number: nulls(rows.height, name="cause").scatter(places, own)
            for number, own in found.items()
            if own is not None
        }

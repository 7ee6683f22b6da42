"""Computes named expressions for a batch of rows."""

from collections.abc import Sequence

import polars as pl

from tidegate.columnar.frames import framed, named
from tidegate.engines.embedded.expressions.causes import Causes
from tidegate.engines.embedded.expressions.values import Values
from tidegate.frozen import cached_property
from tidegate.plan.expressions import Column, Expression
from tidegate.plan.polars_types import polars_type


class Evaluator:
    """Compiled once, and called for each batch. It never raises for a row's values."""

    def __init__(
        self, columns: Sequence[tuple[str, Expression]], zone: str, keep: Sequence[str] = ()
    ) -> None:
        self._zone = zone
        self._computed = [value for _, value in columns if not isinstance(value, Column)]
        self._values = Values(self._computed, zone)
        self._sources = {name: name for name in keep} | {
            name: value.name if isinstance(value, Column) else self._result(value)
            for name, value in columns
        }
        self._failed = [
            check.failed.meta.output_name()
            for checks in self._values.checks.values()
            for check in checks
        ]

    def __call__(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.Series | None]:
        """Return the kept and computed columns, and each row's cause of failure if any has one."""
        rows = self._values.stages.run(rows)
        columns = [named(rows, source, name) for name, source in self._sources.items()]
        frame = framed(columns) if columns else pl.DataFrame(height=rows.height)
        fired = [failed for failed in map(rows.get_column, self._failed) if failed.any()]
        if not fired:
            return frame, None
        return frame, self._causes(rows, pl.DataFrame(fired).max_horizontal().fill_null(False))

    def _result(self, expression: Expression) -> str:
        value = self._values[expression]
        if not value.meta.is_column():
            value = value.cast(polars_type(expression.type))
        return self._values.stages.column(value).meta.output_name()

    @cached_property
    def _causes(self) -> Causes:
        return Causes(self._computed, self._values, self._zone)

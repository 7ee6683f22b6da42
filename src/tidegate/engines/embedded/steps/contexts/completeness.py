"""Keeping from a user's class the readings that lack a part which its type hints promise."""

from collections.abc import Collection, Iterator

import polars as pl

from tidegate.columnar.frames import filtered
from tidegate.engines.embedded.steps.base import Step
from tidegate.engines.embedded.steps.contexts.publications import with_value
from tidegate.plan.behaviour import VALUE
from tidegate.plan.contracts import WITHDRAWS, Channel
from tidegate.plan.types import ArrayType, DataType, StructType

_HAS_VALUE = pl.col(VALUE).is_not_null()


class Complete:
    """Gives those rows of a channel that have or withdraw a value. It rejects incomplete ones."""

    def __init__(self, step: Step, channel: Channel) -> None:
        self._step = step
        types = channel.rows.schema.types
        self._gaps = [
            gap
            for name in channel.complete
            for gap in _gaps(
                pl.col(name), types[name], "" if name == VALUE else name, channel.optional
            )
        ]
        self._cause = pl.lit(f"{channel.name} has no ")

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        if WITHDRAWS in rows.columns:
            rows = filtered(rows, rows[VALUE].is_not_null() | rows[WITHDRAWS])
        else:
            rows = with_value(rows)
        if not (self._gaps and rows.height):
            return rows
        causes = rows.select(pl.when(_HAS_VALUE).then(self._cause + pl.coalesce(self._gaps)))[:, 0]
        return self._step.passing(rows, causes if causes.count() else None)


def _gaps(
    value: pl.Expr, type_: DataType, path: str, optional: Collection[str]
) -> Iterator[pl.Expr]:
    """Yield for each part, outermost first, what names it where it is NULL."""
    inner = _inner_gaps(value, type_, path, optional)
    if path in optional:
        yield from (pl.when(value.is_not_null()).then(gap) for gap in inner)
    else:
        yield pl.when(value.is_null()).then(pl.lit(f"`{path}`"))
        yield from inner


def _inner_gaps(
    value: pl.Expr, type_: DataType, path: str, optional: Collection[str]
) -> Iterator[pl.Expr]:
    if isinstance(type_, StructType):
        for field in type_.fields:
            inner = f"{path}.{field.name}" if path else field.name
            yield from _gaps(value.struct[field.name], field.type, inner, optional)
    elif isinstance(type_, ArrayType):
        each = pl.coalesce(_gaps(pl.element(), type_.element, f"{path}[]", optional))
        yield value.list.eval(each).list.drop_nulls().list.first()

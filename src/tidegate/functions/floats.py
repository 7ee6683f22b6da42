"""Operations on DOUBLEs for which Polars' own are off in the last digit."""

from __future__ import annotations

from collections.abc import Sequence

from tidegate.functions.lazy import pl


def divided(x: pl.Expr, y: pl.Expr) -> pl.Expr:
    """Polars multiplies by the inverse of a constant, so the divisor is made a column."""
    return x / (y + x.is_null().cast(pl.Float64))


def by_numpy(name: str, *operands: pl.Expr) -> pl.Expr:
    """Apply a function of NumPy's. Polars has log10(1000) under 3, and an inexact remainder."""

    def apply(columns: Sequence[pl.Series]) -> pl.Series:
        import numpy as np

        with np.errstate(all="ignore"):
            return pl.Series(getattr(np, name)(*(column.to_numpy() for column in columns)))

    known = pl.all_horizontal(operand.is_not_null() for operand in operands)
    return pl.when(known).then(pl.map_batches(operands, apply, pl.Float64, is_elementwise=True))

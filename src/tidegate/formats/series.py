"""Builds single columns: nested ones, and those of causes, where None stands for all nulls."""

from collections.abc import Mapping, Sequence

import nanoarrow as na  # type: ignore[import-untyped]
import numpy as np
import polars as pl

from tidegate.columnar.frames import nulls

VALUE = pl.col("value")


def cause_where(mask: pl.Series, cause: str) -> pl.Series | None:
    return pl.select(pl.when(mask).then(pl.lit(cause))).to_series() if mask.any() else None


def causes_at(height: int, causes: Mapping[int, str]) -> pl.Series | None:
    if not causes:
        return None
    return nulls(height).scatter(list(causes), pl.Series(list(causes.values()), dtype=pl.String))


def evaluate(values: pl.Series, expression: pl.Expr) -> pl.Series:
    """Evaluate an expression in which `VALUE` stands for the values."""
    return values.to_frame("value").select(expression).to_series()


def items_of(lists: pl.Series) -> pl.Series:
    return lists.explode(empty_as_null=False, keep_nulls=False)


def lists_of(items: pl.Series, lengths: pl.Series) -> pl.Series:
    """Cut items into consecutive lists. A null length gives a null list."""
    offsets = np.append(0, np.cumsum(lengths.fill_null(0).to_numpy(), dtype=np.int64))
    child = na.c_array(next(iter(na.c_array_stream(items.rechunk()))))
    lists = pl.Series(
        na.c_array_from_buffers(
            na.large_list(child.schema),
            len(lengths),
            [None, offsets],
            children=[child],
            validation_level="none",
        )
    )
    return only_where(lengths.is_not_null(), lists)


def lists_across(columns: Sequence[pl.Series]) -> pl.Series:
    """Return, for each row, the list of what the columns have in it."""
    width, height = len(columns), len(columns[0])
    by_row = np.arange(height * width).reshape(width, height).T.ravel()
    return lists_of(pl.concat(columns).gather(by_row), pl.repeat(width, height, eager=True))


def structs_of(fields: Sequence[pl.Series], present: pl.Series) -> pl.Series:
    return only_where(present, pl.DataFrame(fields).to_struct())


def only_where(present: pl.Series, values: pl.Series) -> pl.Series:
    """Return the values, with nulls in the other places."""
    return values if present.all() else evaluate(values, pl.when(present).then(VALUE))

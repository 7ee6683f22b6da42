"""Builds columns of causes, where None stands for a column of nulls, and nested columns."""

from collections.abc import Iterable, Mapping, Sequence

import polars as pl

VALUE = pl.col("value")


def nulls(height: int, dtype: pl.DataType | type[pl.DataType] = pl.String) -> pl.Series:
    return pl.Series(dtype=dtype).clear(height)


def first_cause(causes: Iterable[pl.Series | None]) -> pl.Series | None:
    present = [cause for cause in causes if cause is not None]
    if len(present) < 2:
        return next(iter(present), None)
    return pl.select(pl.coalesce(present)).to_series()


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
    rows = pl.int_range(len(lengths), eager=True)
    owners = items_of(rows.repeat_by(lengths.fill_null(0)))
    filled = pl.DataFrame({"row": owners.set_sorted(), "value": items})
    lists = filled.group_by("row", maintain_order=True).agg(VALUE)["value"]
    empty = pl.Series([[]], dtype=lists.dtype)
    places = pl.when(VALUE > 0).then((VALUE > 0).cum_sum()).when(VALUE == 0).then(0)
    return pl.concat([empty, lists]).gather(evaluate(lengths, places))


def structs_of(fields: Sequence[pl.Series], present: pl.Series) -> pl.Series:
    return pl.select(pl.when(present).then(pl.DataFrame(fields).to_struct())).to_series()

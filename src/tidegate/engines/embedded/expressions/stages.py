"""Hidden columns, each computed once, in as few passes as their dependencies allow."""

from collections.abc import Hashable

import polars as pl

MAX_INLINE_DEPTH = 12
"""Polars walks an expression by recursion, so deeper ones are cut into hidden columns."""

_WORTH_THREADS = 4096

# Planning costs more than it saves here: the compiler has already shared and ordered the work.
_AS_WRITTEN = pl.QueryOptFlags.none()


class Stages:
    def __init__(self, prefix: str) -> None:
        self._prefix = f"\x1f{prefix}"
        self._passes: list[list[pl.Expr]] = []
        self._pass_of: dict[str, int] = {}
        self._by_key: dict[Hashable, pl.Expr] = {}

    def column(self, expression: pl.Expr, key: Hashable = None) -> pl.Expr:
        """Return a column that holds the expression, or an earlier one with the same key."""
        if key is not None:
            if key not in self._by_key:
                self._by_key[key] = self.column(expression)
            return self._by_key[key]
        if expression.meta.is_column():
            return expression
        number = 1 + max(
            (self._pass_of.get(n, -1) for n in expression.meta.root_names()), default=-1
        )
        name = f"{self._prefix}{len(self._pass_of)}"
        self._pass_of[name] = number
        if number == len(self._passes):
            self._passes.append([])
        self._passes[number].append(expression.alias(name))
        return pl.col(name)

    def run(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Return the rows with every hidden column."""
        if not self._passes:
            return rows
        query = rows.lazy()
        for expressions in self._passes:
            add = query.with_columns if rows.height >= _WORTH_THREADS else query.with_columns_seq
            query = add(expressions)
        return query.collect(engine="in-memory", optimizations=_AS_WRITTEN)

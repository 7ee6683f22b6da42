"""When an expression may take the place of the column that holds its value."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import islice

from tidegate.plan.expressions import Column, Computation, Expression

MAX_INLINED_TERMS = 100
"""Keeps a long chain of projections from becoming one expression that is too deep to evaluate."""


def can_inline(columns: Mapping[str, Expression], readers: Iterable[Computation]) -> bool:
    """Whether each reader stays small when it computes the columns that it reads by itself."""
    computed = {name for name, value in columns.items() if value.operands}
    return not any(
        any(islice(_terms(reader, columns), MAX_INLINED_TERMS, None))
        for reader in readers
        if not computed.isdisjoint(reader.columns)
    )


def any_can_fail(columns: Iterable[tuple[str, Computation]]) -> bool:
    return any(value.can_fail for _, value in columns)


def _terms(root: Computation, columns: Mapping[str, Expression]) -> Iterator[Computation]:
    """Yield the terms that `root` would have, lazily: they can be exponentially many."""
    yield root
    if isinstance(root, Column) and root.name in columns:
        yield from _terms(columns[root.name], {})
    for operand in root.operands:
        yield from _terms(operand, columns)

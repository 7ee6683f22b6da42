"""The Polars forms of CASE."""

from collections.abc import Sequence

import polars as pl

from tidegate.engines.embedded.expressions.stages import MAX_INLINE_DEPTH, Stages
from tidegate.plan.expressions import Call, Case, Expression, Literal
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import BIGINT, INT, STRING, Primitive

Branches = Sequence[tuple[pl.Expr, pl.Expr]]


def first_true(branches: Branches, otherwise: pl.Expr, stages: Stages) -> pl.Expr:
    """Return the result of the first branch whose condition is true."""
    chosen = otherwise
    for depth, (condition, result) in enumerate(reversed(branches), start=1):
        chosen = pl.when(condition).then(result).otherwise(chosen)
        if depth % MAX_INLINE_DEPTH == 0:
            chosen = stages.column(chosen)
    return chosen


def as_table(case: Case) -> tuple[Expression, pl.Series, pl.Series] | None:
    """Return the subject, keys and results of a long CASE that maps constants to constants."""
    if (
        len(case.branches) < MAX_INLINE_DEPTH
        or case.can_fail
        or not isinstance(case.type, Primitive)
    ):
        return None
    subjects, table = set(), {}
    for branch in reversed(case.branches):
        match branch:
            case Call(function, (subject, Literal(key))), Literal(result) if function.name == "=":
                subjects.add(subject)
                table[key] = result
            case _:
                return None
    subject = subjects.pop()
    if subjects or None in table or subject.type not in (INT, BIGINT, STRING):
        return None
    keys = pl.Series(list(table), dtype=polars_type(subject.type))
    return subject, keys, pl.Series(list(table.values()), dtype=polars_type(case.type))

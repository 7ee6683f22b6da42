"""Functions of a row's place in its partition."""

from __future__ import annotations

from functools import partial

from tidegate.functions.aggregates import folds
from tidegate.functions.aggregates.definition import AggregateFunction, Typed, constant
from tidegate.functions.aggregates.folds import Fold
from tidegate.functions.aggregates.forms import Folded, Operands
from tidegate.functions.aggregates.orders import by_position
from tidegate.functions.aggregates.sums import count_of_rows
from tidegate.functions.casts import unify
from tidegate.functions.lazy import pl
from tidegate.functions.sql.templates import AggregateSite, Sql
from tidegate.functions.sql.times import flink_utc_clock, from_flink_utc_clock
from tidegate.plan.expressions import Expression, Literal
from tidegate.plan.types import BIGINT, BLOB, DOUBLE, NULL, TIMESTAMP, ArrayType, StructType
from tidegate.plan.windows import Frame

SO_FAR = Frame("rows", None, 0)
_PARTITION = Frame("rows", None, None)
_FARTHEST = 1_000_000_000


def _check_neighbour(
    direction: int,
    x: Expression,
    distance: Expression | None = None,
    default: Expression | None = None,
    *,
    ignore_nulls: bool,
) -> Typed:
    rows = 1
    if distance is not None and ignore_nulls:
        constant(distance, int, lambda n: n == 1, "1 with IGNORE NULLS")
    elif distance is not None:
        rows = constant(distance, int, lambda n: abs(n) <= _FARTHEST, "a number of rows")
    offset = direction * rows
    frame = Frame("rows", offset, offset)
    if ignore_nulls:
        frame = Frame("rows", None, offset) if direction < 0 else Frame("rows", offset, None)
    arguments = unify([x, default or Literal(None, NULL)], x.span)
    return Typed(arguments, arguments[0].type, {"ignore_nulls": ignore_nulls}, frame=frame)


def _neighbour(fold: Fold, of: Operands) -> Folded:
    def finish(position: pl.Expr, value: pl.Expr) -> pl.Expr:
        return pl.when(position.is_not_null()).then(value).otherwise(of[1])

    return Folded(by_position(fold, of).parts, finish, counts_rows=True)


def _neighbour_in_sql(site: AggregateSite, x: str, default: str) -> str | None:
    assert site.frame
    start, end = site.frame.start, site.frame.end
    if start is None or end is None:
        nearest = "last_value" if start is None else "first_value"
        return f"COALESCE(@{nearest}({x}, true), {default})" if site.on_spark else None
    if start == 0:
        return x
    type_ = site.call.type
    has_default = site.call.arguments[1] != Literal(None, type_)
    # Given a default, Flink holds that the result is never NULL.
    if not site.on_spark and (
        has_default or type_ == BLOB or isinstance(type_, ArrayType | StructType)
    ):
        return None
    # In a batch job, it takes only times that have no zone.
    is_moved = type_ == TIMESTAMP and not site.on_spark
    rest = f", {abs(start)}, {default}" if has_default else f", {abs(start)}" * (abs(start) != 1)
    found = f"@{'LAG' if start < 0 else 'LEAD'}({flink_utc_clock(x) if is_moved else x}{rest})"
    return from_flink_utc_clock(found) if is_moved else found


def _dense_rank(of: Operands) -> Folded:
    return Folded([(folds.SUM, (of.column("peer_index") == 0).cast(pl.Int64))], lambda rank: rank)


def _percent_rank(of: Operands) -> Folded:
    ahead = of.column("index") - of.column("peer_index")
    return count_of_rows(of, lambda count: ahead / (count - 1).clip(lower_bound=1))


def _check_tiles(tiles: Expression) -> Typed:
    count = constant(tiles, int, lambda n: 0 < n <= _FARTHEST, "a number of groups")
    return Typed([], BIGINT, {"tiles": count}, frame=_PARTITION)


def _tile(of: Operands) -> Folded:
    def finish(count: pl.Expr) -> pl.Expr:
        index, size, larger = of.column("index"), count // tiles, count % tiles
        in_larger = index < larger * (size + 1)
        return 1 + pl.when(in_larger).then(index // (size + 1)).otherwise((index - larger) // size)

    tiles = of.option("tiles")
    return count_of_rows(of, finish)


_ROW_NUMBER = AggregateFunction(
    "row_number",
    "row_number()",
    "The row's number in its partition, from 1.",
    (0, 0),
    lambda: Typed([], BIGINT, frame=SO_FAR),
    lambda of: count_of_rows(of, lambda count: count),
    where_used="over",
    sql=Sql(spark="CAST(@row_number() AS BIGINT)", flink="@COUNT(*)"),
)
_LAG = AggregateFunction(
    "lag",
    "lag(x[, rows[, default]])",
    "`x` in the row before, or that many rows before.",
    (1, 3),
    partial(_check_neighbour, -1),
    partial(_neighbour, folds.LAST),
    sql=Sql(_neighbour_in_sql),
    where_used="over",
    depends_on_order=True,
    can_ignore_nulls=True,
)

FUNCTIONS = (
    _ROW_NUMBER,
    _ROW_NUMBER.renamed(
        "rank",
        "rank()",
        "The number of the first row that ties with this one.",
        form=lambda of: count_of_rows(of, lambda count: count - of.column("peer_index")),
        sql=Sql("CAST(@RANK() AS BIGINT)"),
    ),
    _ROW_NUMBER.renamed(
        "dense_rank",
        "dense_rank()",
        "The rank, with no gaps.",
        form=_dense_rank,
        sql=Sql("CAST(@DENSE_RANK() AS BIGINT)"),
    ),
    _ROW_NUMBER.renamed(
        "percent_rank",
        "percent_rank()",
        "The rank, scaled to run from 0 to 1.",
        check=lambda: Typed([], DOUBLE, frame=_PARTITION),
        form=_percent_rank,
        sql=Sql(spark="@percent_rank()"),
    ),
    _ROW_NUMBER.renamed(
        "ntile",
        "ntile(n)",
        "Which of `n` nearly equal parts of its partition the row is in.",
        arity=(1, 1),
        check=_check_tiles,
        form=_tile,
        sql=Sql(spark=lambda site: f"CAST(@ntile({site.option('tiles')}) AS BIGINT)"),
    ),
    _LAG,
    _LAG.renamed(
        "lead",
        "lead(x[, rows[, default]])",
        "`x` in the row after, or that many rows after.",
        check=partial(_check_neighbour, 1),
        form=partial(_neighbour, folds.FIRST),
        sql=Sql(_neighbour_in_sql),
    ),
)

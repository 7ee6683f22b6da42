"""Arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tidegate.functions.casts import cast, unify
from tidegate.functions.conversions import as_sql_text
from tidegate.functions.definition import ScalarFunction, define
from tidegate.functions.forms import (
    ANY,
    ARRAY,
    SAME,
    STRUCT,
    Constant,
    Form,
    Many,
    Rewrite,
    Site,
    first_type,
)
from tidegate.functions.lazy import pl
from tidegate.functions.scalars import nested_sql as in_sql
from tidegate.functions.scalars.comparisons import require_order
from tidegate.functions.scalars.structures import FIELD
from tidegate.functions.sql.templates import Sql
from tidegate.plan.expressions import Column, Expression, Literal
from tidegate.plan.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    NULL,
    STRING,
    ArrayType,
    DataType,
)

FAR = 2**31 - 1


def element(array: pl.Expr, position: pl.Expr) -> pl.Expr:
    """Return the element at a position from 1, or from the end if negative. NULL if none."""
    index = pl.when(position != 0).then(position.clip(-FAR, FAR) - (position > 0).cast(pl.Int64))
    return array.list.get(index, null_on_oob=True)


def _element_type(array: Expression, *_: Expression) -> DataType:
    assert isinstance(array.type, ArrayType)
    return array.type.element


def _require_ordered_elements(array: Expression) -> None:
    require_order(Column("", _element_type(array), span=array.span))


def _with_element(
    signature: str,
    summary: str,
    result: DataType | Callable[..., DataType],
    polars: Callable[..., pl.Expr],
    also: str,
    sql: Sql,
) -> ScalarFunction:
    """Define a function of an array and a value, which meet in one element type."""
    form = Form([], result, polars, name=signature.partition("(")[0], sql=sql)

    def convert(array: Expression, value: Expression) -> Expression:
        member, value = unify([Column("", _element_type(array)), value])
        return form.build([cast(array, ArrayType(member.type)), value], None)

    return define(signature, summary, Rewrite([ARRAY, ANY], convert), also=also)


def _position(site: Site, array: pl.Expr, value: pl.Expr) -> pl.Expr:
    def positions(columns: Sequence[pl.Series]) -> pl.Series:
        arrays, values = columns
        counts = arrays.list.len().fill_null(0)
        items = pl.select(row=pl.int_range(len(arrays)), at=pl.int_ranges(1, pl.lit(counts) + 1))
        items = items.explode("at", empty_as_null=False)
        each = arrays.explode(empty_as_null=False, keep_nulls=False)
        first = items.filter(each == values.gather(items["row"])).unique("row", keep="first")
        return pl.zeros(len(arrays), pl.Int64, eager=True).scatter(first["row"], first["at"])

    found = pl.map_batches([array, site.share(value)], positions, pl.Int64)
    return pl.when(array.is_not_null() & value.is_not_null()).then(found)


def _slice(site: Site, array: pl.Expr, first: pl.Expr, last: pl.Expr) -> pl.Expr:
    size = array.list.len().cast(pl.Int64)
    first, last = (
        site.share(pl.when(end < 0).then(size + end + 1).otherwise(end).clip(0, FAR))
        for end in (first, last)
    )
    start = first.clip(1) - 1
    part = array.list.slice(start.fill_null(0), (last - start).clip(0).fill_null(0))
    return pl.when(first.is_not_null() & last.is_not_null()).then(part)


def _joined(site: Site, array: pl.Expr, separator: pl.Expr) -> pl.Expr:
    texts = array.list.eval(
        as_sql_text(pl.element(), _element_type(site.call.arguments[0]), site.zone)
    )
    return texts.list.join(separator, ignore_nulls=True)


def _of_numbers(
    name: str, summary: str, polars: Callable[[pl.Expr], pl.Expr], also: str, on_spark: str
) -> ScalarFunction:
    form = Form(
        [ArrayType(DOUBLE)], DOUBLE, lambda _, array: polars(array), sql=Sql(spark=on_spark)
    )
    return define(f"{name}(array)", summary, form, also=also)


def _extreme(name: str, summary: str, *, descending: bool, also: str) -> ScalarFunction:
    def extreme(_: Site, array: pl.Expr) -> pl.Expr:
        return array.list.sort(descending=descending, nulls_last=True).list.first()

    form = Form(
        [ARRAY],
        _element_type,
        extreme,
        check=_require_ordered_elements,
        sql=in_sql.of_simple_elements(f"{name.upper()}({{0}})"),
    )
    return define(f"{name}(array)", summary, form, also=also)


CARDINALITY = define(
    "cardinality(array)",
    "The number of elements.",
    Form(
        [ARRAY],
        BIGINT,
        lambda _, array: array.list.len().cast(pl.Int64),
        inline=True,
        sql=Sql("CARDINALITY({0})", gives_int=True),
    ),
    also="array_length array_size size",
)
_CONCAT = Form(
    [],
    first_type,
    lambda _, *arrays: pl.concat_list(arrays),
    name="array_concat",
    sql=Sql(spark="concat({all})", flink="ARRAY_CONCAT({all})"),
)
ARRAY_CONCAT = define(
    "array_concat(array, ...)",
    "The elements of each in turn. NULL if any array is NULL.",
    Rewrite([ARRAY, Many(ARRAY)], lambda *arrays: _CONCAT.build(unify(arrays), None)),
    also="array_cat list_concat",
)

FUNCTIONS = (
    define(
        "array(x, ...)",
        "`ARRAY[x, ...]`.",
        Rewrite([], lambda: Literal([], ArrayType(NULL))),
        Form(
            [SAME, Many(SAME)],
            lambda x, *_: ArrayType(x.type),
            lambda _, *xs: pl.list(*xs),
            sql=Sql(spark="array({all})", flink="CAST(ARRAY[{all}] AS {type})"),
        ),
        also="list_value",
    ),
    CARDINALITY,
    define(
        "element_at(array, n)",
        "`array[n]`: element `n`, from 1, or from the end if negative. NULL if there is none.",
        Form(
            [ARRAY, BIGINT],
            _element_type,
            lambda _, array, n: element(array, n),
            sql=Sql(lambda site, array, _: in_sql.element(site, array, 1)),
        ),
        Rewrite([STRUCT, Constant(STRING)], lambda *arguments: FIELD.call(arguments)),
        also="list_extract array_extract",
    ),
    _with_element(
        "array_contains(array, x)",
        "Whether an element equals `x`.",
        BOOLEAN,
        lambda _, array, x: pl.when(x.is_not_null()).then(array.list.contains(x)),
        "list_contains array_has",
        in_sql.of_simple_elements("ARRAY_POSITION({all}) > 0"),
    ),
    _with_element(
        "array_position(array, x)",
        "Where `x` first occurs, or 0.",
        BIGINT,
        _position,
        "list_position",
        in_sql.of_simple_elements("CAST(ARRAY_POSITION({all}) AS BIGINT)"),
    ),
    _with_element(
        "array_append(array, x)",
        "With `x` at the end.",
        first_type,
        lambda _, array, x: pl.concat_list(array, pl.list(x)),
        "list_append",
        in_sql.of_simple_elements("ARRAY_APPEND({all})"),
    ),
    ARRAY_CONCAT,
    define(
        "array_slice(array, first, last)",
        "The elements from `first` to `last`, both included. Negative ones count from the end.",
        Form([ARRAY, BIGINT, BIGINT], first_type, _slice, sql=Sql(spark=in_sql.part)),
        also="list_slice",
    ),
    define(
        "array_distinct(array)",
        "Without repeats, in the order of first occurrence.",
        Form(
            [ARRAY],
            first_type,
            lambda _, array: array.list.unique(maintain_order=True),
            sql=in_sql.of_simple_elements("ARRAY_DISTINCT({0})"),
        ),
        also="list_distinct",
    ),
    define(
        "array_sort(array)",
        "In ascending order, with NULLs last.",
        Form(
            [ARRAY],
            first_type,
            lambda _, array: array.list.eval(pl.element().sort(nulls_last=True)),
            check=_require_ordered_elements,
            sql=Sql(spark="array_sort({0})", flink="ARRAY_SORT({0}, TRUE, FALSE)"),
        ),
        also="sort_array list_sort",
    ),
    define(
        "array_reverse(array)",
        "Backwards.",
        Form(
            [ARRAY],
            first_type,
            lambda _, array: array.list.reverse(),
            sql=Sql(spark="reverse({0})", flink="ARRAY_REVERSE({0})"),
        ),
        also="list_reverse",
    ),
    define(
        "array_join(array, separator)",
        "The elements that are not NULL, as one text.",
        Form([ARRAY, STRING], STRING, _joined, sql=Sql(in_sql.joined)),
        also="array_to_string",
    ),
    _extreme("array_min", "The least element.", descending=False, also="list_min"),
    _extreme("array_max", "The greatest element.", descending=True, also="list_max"),
    _of_numbers(
        "array_sum",
        "The sum, as a DOUBLE. NULL if no element has a value.",
        lambda array: pl.when(array.list.drop_nulls().list.len() > 0).then(array.list.sum()),
        "list_sum",
        in_sql.SUM,
    ),
    _of_numbers("array_avg", "The mean.", lambda array: array.list.mean(), "list_avg", in_sql.MEAN),
)

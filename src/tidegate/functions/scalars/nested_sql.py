"""The longer SQL forms of the functions of arrays and structures."""

from __future__ import annotations

from tidegate.functions.sql.templates import Sql, SqlSite, clipped
from tidegate.plan.types import BIGINT, INT, STRING, ArrayType, Primitive

_KNOWN = "array_compact({0})"
SUM = f"CASE WHEN size({_KNOWN}) > 0 THEN aggregate({_KNOWN}, 0D, (total, x) -> total + x) END"
MEAN = f"try_divide({SUM}, size({_KNOWN}))"


def of_simple_elements(template: str) -> Sql:
    def on_flink(site: SqlSite, *_: str) -> str | None:
        array = site.type_of(0)
        return (
            template
            if isinstance(array, ArrayType) and isinstance(array.element, Primitive)
            else None
        )

    return Sql(template, flink=on_flink)


def element(site: SqlSite, array: str, index: int) -> str:
    """Return the element at the position that the operand `index` gives."""
    n, is_positive = clipped(site, index), (site.constant(index) or 0) > 0
    if site.on_spark:
        return f"try_element_at({array}, {n if is_positive else f'NULLIF({n}, 0)'})"
    if is_positive:
        return f"{array}[{n}]"
    size = f"CARDINALITY({array})"
    return f"{array}[CASE WHEN {n} > 0 THEN {n} WHEN {n} < 0 THEN {size} + {n} + 1 END]"


def part(site: SqlSite, array: str, *_: str) -> str:
    first, last = (
        f"CASE WHEN {end} < 0 THEN size({array}) + {end} + 1 ELSE {end} END"
        for end in (clipped(site, 1), clipped(site, 2))
    )
    start = f"greatest({first}, 1)"
    items = f"slice({array}, {start}, greatest({last} - {start} + 1, 0))"
    return f"CASE WHEN {{1}} IS NOT NULL AND {{2}} IS NOT NULL THEN {items} END"


def joined(site: SqlSite, array: str, separator: str) -> str | None:
    if site.type_of(0) in (ArrayType(INT), ArrayType(BIGINT)):
        array = f"CAST({array} AS ARRAY<STRING>)"
    elif site.type_of(0) != ArrayType(STRING):
        return None
    return f"ARRAY_JOIN({array}, {separator})"


def row(_: SqlSite, *operands: str) -> str:
    return f"CAST(ROW({', '.join(operands[1::2])}) AS {{type}})"

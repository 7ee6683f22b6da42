"""Generated expressions on generated rows give DuckDB's values, and fail where it does."""

import os
from datetime import datetime

import duckdb
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.functions.evaluating import Fails, apply, frame, outcomes
from tests.functions.strategies import seeded, values
from tidegate.functions.casts import cast
from tidegate.plan.expressions import Column, Literal
from tidegate.plan.types import BIGINT, BOOLEAN, DOUBLE, STRING, TIMESTAMP, DecimalType

EXAMPLES = int(os.environ.get("TIDEGATE_EXAMPLES", "10"))
MONEY = DecimalType(19, 3)
SQL_TYPES = {BIGINT: "BIGINT", DOUBLE: "DOUBLE", STRING: "TEXT", BOOLEAN: "BOOL", MONEY: str(MONEY)}
SQL_TYPES[TIMESTAMP] = "TIMESTAMP"
N, X, S, B, T, M = BIGINT, DOUBLE, STRING, BOOLEAN, TIMESTAMP, MONEY


def nonzero(sql):
    """DuckDB gives NULL or an infinity for a divisor of zero."""
    return f"CASE WHEN {{1}} = 0 AND {{0}} IS NOT NULL THEN error('zero') ELSE {sql} END"


# The result's type, the function, its arguments (a type or a constant), and DuckDB's spelling.
OPERATIONS = [
    *((t, op, [t, t], f"{{0}} {op} {{1}}") for op in "+-*" for t in (N, X, M)),
    *((B, op, [t, t], f"{{0}} {op} {{1}}") for op in ("=", "<", ">=") for t in SQL_TYPES),
    *(
        (t, f, [t, t], f"{f}({{0}}, {{1}})")
        for f in ("greatest", "least", "nullif")
        for t in SQL_TYPES
    ),
    *((B, "in", [t, t, t], "{0} IN ({1}, {2})") for t in SQL_TYPES),
    *((t, f, [t], f"{f}({{0}})") for f in ("abs", "floor", "ceil", "round") for t in (X, M)),
    *((t, "round", [t, n], "round({0}, {1})") for n in (1, -1) for t in (X, M)),
    *((t, "%", [t, t], nonzero("{0} % {1}")) for t in (X, M)),
    (N, "%", [N, N], nonzero("({0}::HUGEINT % {1})::BIGINT")),
    (N, "div", [N, N], nonzero("{0} // {1}")),
    *((X, "/", [t, t], nonzero("{0} / {1}")) for t in (N, X)),
    (N, "neg", [N], "-{0}"),
    (N, "abs", [N], "abs({0})"),
    (N, "bitand", [N, N], "{0} & {1}"),
    (N, "bitxor", [N, N], "xor({0}, {1})"),
    (N, "shiftright", [N, 3], "{0} >> {1}"),
    (S, "hex", [N], "hex({0})"),
    (X, "sqrt", [X], "CASE WHEN {0} < 0 THEN error('negative') ELSE sqrt({0}) END"),
    (B, "not", [B], "NOT {0}"),
    (B, "is_distinct_from", [S, S], "{0} IS DISTINCT FROM {1}"),
    (B, "like", [S, S], "{0} LIKE {1}"),
    (B, "contains", [S, S], "contains({0}, {1})"),
    (B, "ends_with", [S, S], "ends_with({0}, {1})"),
    (B, "regexp_like", [S, "^a|b.$"], "regexp_matches({0}, {1})"),
    (S, "||", [S, S], "{0} || {1}"),
    (S, "concat_ws", [S, S, N], "concat_ws({0}, {1}, {2})"),
    (S, "replace", [S, S, S], "replace({0}, {1}, {2})"),
    (S, "trim", [S, S], "trim({0}, {1})"),
    (S, "substring", [S, 2, 2], "substring({0}, {1}, {2})"),
    (S, "right", [S, -1], "right({0}, {1})"),
    (S, "lpad", [S, 5, "xy"], "lpad({0}, {1}, {2})"),
    (S, "split_part", [S, ",", 2], "CASE WHEN {0} IS NOT NULL THEN split_part({0}, {1}, {2}) END"),
    (S, "md5", [S], "md5({0})"),
    (S, "to_base64", [S], "to_base64(encode({0}))"),
    (N, "length", [S], "length({0})"),
    (N, "ascii", [S], "ascii({0})"),
    (N, "strpos", [S, S], "strpos({0}, {1})"),
    *(
        (N, "extract", [u, T], "date_part({0}, {1})")
        for u in ("isoyear", "week", "doy", "dow", "second")
    ),
    *(
        (T, "date_trunc", [u, T], "date_trunc({0}, {1})::TIMESTAMP")
        for u in ("minute", "week", "quarter")
    ),
    *((N, "date_diff", [u, T, T], "date_diff({0}, {1}, {2})") for u in ("day", "month", "year")),
    (N, "timestampdiff", ["hour", T, T], "date_sub({0}, {1}, {2})"),
    (T, "add_months", [T, 13], "{0} + to_months({1})"),
    (S, "strftime", [T, "%d %b %H:%M:%S.%f"], "strftime({0}, {1})"),
]
HEIGHT = 5
DEPTH = 2


class Builder:
    """Draws an expression, along with DuckDB's spelling of it and the columns that it reads.

    DuckDB is asked for every part as a column of its own, so that it can skip no failure.
    """

    def __init__(self, draw):
        self.draw, self.columns, self.parts = draw, {}, []

    def operation(self, operation, depth):
        type_, name, parameters, spelling = operation
        arguments, spellings = zip(*(self.operand(p, depth) for p in parameters), strict=True)
        expression, sql = apply(name, *arguments), f"({spelling.format(*spellings)})"
        if type_ == MONEY and depth < DEPTH:
            expression, sql = cast(expression, MONEY), f"{sql}::{MONEY}"
        self.parts.append(sql)
        return expression, sql

    def operand(self, type_, depth):
        if type_ not in SQL_TYPES:
            return type_, repr(type_)
        choice = self.draw(st.integers(0, 3))
        if choice == 3 and depth:
            fitting = [operation for operation in OPERATIONS if operation[0] == type_]
            return self.operation(self.draw(st.sampled_from(fitting)), depth - 1)
        column = Column(f"c{len(self.columns)}", type_)
        if choice == 2:
            self.columns[column] = [self.draw(values(type_))] * HEIGHT
            return Literal(self.columns[column][0], type_), column.name
        self.columns[column] = [self.draw(values(type_)) for _ in range(HEIGHT)]
        return column, column.name

    def expected(self, database, row):
        names = ", ".join(f"?::TEXT::{SQL_TYPES[c.type]} AS {c.name}" for c in self.columns)
        given_values = [None if v[row] is None else str(v[row]) for v in self.columns.values()]
        database.execute(f"CREATE OR REPLACE TABLE t AS SELECT {names}", given_values)
        try:
            return database.execute(f"SELECT {', '.join(self.parts)} FROM t").fetchone()[-1]
        except (duckdb.DataError, duckdb.InvalidInputException):
            return Fails()


def agree(expected, found):
    if isinstance(expected, float):
        return found == pytest.approx(expected, rel=1e-15, abs=0, nan_ok=True)
    return expected == (found.replace(tzinfo=None) if isinstance(found, datetime) else found)


@pytest.fixture(scope="module")
def database():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield connection


@pytest.mark.parametrize("type_", SQL_TYPES, ids=str)
@seeded(EXAMPLES * 8)
@given(data=st.data())
def test_expressions_agree(database, type_, data):
    builder = Builder(data.draw)
    operation = data.draw(st.sampled_from([each for each in OPERATIONS if each[0] == type_]))
    expression, sql = builder.operation(operation, DEPTH)
    for row, found in enumerate(outcomes(expression, frame(builder.columns))):
        expected = builder.expected(database, row)
        inputs = {column.name: cells[row] for column, cells in builder.columns.items()}
        assert agree(expected, found), (sql, inputs)

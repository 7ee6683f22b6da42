"""What is known of a call before any row arrives: its type, whether it can fail, its mistakes."""

from datetime import timedelta
from decimal import Decimal

import pytest

from tests.functions.evaluating import Fails, apply, column, literal, outcomes, utc
from tidegate.diagnostics import ProgramError, Source, Span
from tidegate.functions.calls import call
from tidegate.functions.casts import cast, coerce, unify
from tidegate.plan.expressions import Column, Literal
from tidegate.plan.types import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    INT,
    STRING,
    TIMESTAMP,
    ArrayType,
    DecimalType,
)

SMALL, BIG, REAL = Column("i", INT), Column("n", BIGINT), Column("x", DOUBLE)
PRICE, TEXT, TS = Column("p", DecimalType(10, 2)), Column("s", STRING), Column("ts", TIMESTAMP)


@pytest.mark.parametrize(
    ("expression", "type_", "can_fail"),
    [
        (apply("+", SMALL, SMALL), BIGINT, False),
        (apply("+", apply("*", SMALL, SMALL), 1), BIGINT, False),
        (apply("*", apply("*", SMALL, SMALL), SMALL), BIGINT, True),
        (apply("+", BIG, 1), BIGINT, True),
        (apply("neg", SMALL), BIGINT, False),
        (apply("/", BIG, 2), DOUBLE, False),
        (apply("/", 2, BIG), DOUBLE, True),
        (apply("%", BIG, -10), BIGINT, False),
        (apply("*", REAL, REAL), DOUBLE, False),
        (apply("*", PRICE, 1.2), DecimalType(12, 3), False),
        (apply("+", PRICE, SMALL), DecimalType(13, 2), False),
        (apply("+", PRICE, REAL), DOUBLE, False),
        (apply("round", PRICE, 1), DecimalType(10, 1), False),
        (apply("coalesce", PRICE, 0.125), DecimalType(11, 3), False),
        (apply("+", TS, timedelta(hours=1)), TIMESTAMP, False),
        (apply(">", TS, "2024-01-01"), BOOLEAN, False),
        (apply("substring", TEXT, BIG, 2), STRING, False),
        (apply("regexp_like", TEXT, "a"), BOOLEAN, False),
        (apply("regexp_like", TEXT, TEXT), BOOLEAN, True),
        (cast(SMALL, BIGINT), BIGINT, False),
        (cast(BIG, INT), INT, True),
        (cast(TEXT, INT, safe=True), INT, False),
    ],
)
def test_type_and_fallibility(expression, type_, can_fail):
    assert (expression.type, expression.can_fail) == (type_, can_fail)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("sqrt",), "does not take 0 arguments"),
        (("sqrt", TEXT), "cannot be applied to STRING"),
        (("=", TEXT, BIG), "cannot be applied to STRING and BIGINT"),
        ((">", TS, "yesterday"), "'yesterday' cannot be read as TIMESTAMP"),
        ((">", TS, "2023-02-29"), "cannot be read as TIMESTAMP"),
        ((">", REAL, "high"), "'high' cannot be read as DOUBLE"),
        (("<", [1], [2]), "have no order"),
        (("regexp_like", TEXT, "(a"), "unclosed group"),
        (("regexp_like", TEXT, "(?=a)"), "look-around"),
        (("regexp_like", TEXT, "a", "z"), "not valid flags"),
        (("regexp_extract", TEXT, "(a)", 2), "no group 2"),
        (("regexp_replace", TEXT, "a", "$1"), "no group 1"),
        (("regexp_extract", TEXT, TEXT), "must be a constant"),
        (("like", TEXT, "a!", "!"), "ends with its escape"),
        (("date_format", TS, "yyyy-bb"), "`bb` is not a field"),
        (("date_format", TS, "%Y %Q"), "`%Q` is not a field"),
        (("to_timestamp", TEXT, "HH:mm"), "needs a year"),
        (("date_trunc", "huor", TS), "did you mean `hour`"),
        (("at_time_zone", TS, "Europe/Berln"), "did you mean `Europe/Berlin`"),
        (("time_bucket", timedelta(0), TS), "longer than zero"),
        (("json_value", TEXT, "$.a[*]"), "not valid at `[*]`"),
        (("json_object", "a"), "key before each value"),
        (("field", apply("named_struct", "temp", 1), "tmp"), "did you mean `temp`"),
    ],
)
def test_a_mistake_has_a_place_and_a_hint(arguments, words):
    name, *rest = arguments
    span = Span(Source("rule.sql", "f(x)"), 0, 4)
    with pytest.raises(ProgramError) as raised:
        call(name, *map(literal, rest), span=span)
    [diagnostic] = raised.value.diagnostics
    assert words in f"{diagnostic.message} {diagnostic.hint}"
    assert diagnostic.hint
    assert diagnostic.span == span


def test_conversions_that_need_a_cast_are_refused():
    with pytest.raises(ProgramError, match=r"CAST\(x AS BIGINT\)"):
        coerce(REAL, BIGINT)
    with pytest.raises(ProgramError, match="no type in common"):
        unify([TEXT, REAL])
    with pytest.raises(ProgramError, match="to_timestamp"):
        cast(BIG, TIMESTAMP)


def test_a_literal_keeps_the_digits_that_were_written():
    written = "0.12345678901234567891"
    number = Literal(float(written), DOUBLE, span=Span(Source("q", written), 0, len(written)))
    assert cast(number, DecimalType(21, 20)).value == Decimal(written)


@pytest.mark.parametrize(
    ("source", "target", "cases"),
    [
        (STRING, INT, [(" 21 ", 21), ("21.0", 21), ("21.5", Fails("cannot cast '21.5' to INT"))]),
        (STRING, BIGINT, [("", Fails()), ("9" * 100, Fails("9...' to BIGINT"))]),
        (STRING, BOOLEAN, [("ON", True), ("f", False), ("maybe", Fails())]),
        (STRING, DecimalType(3, 1), [("1.25", Decimal("1.3")), ("-99.95", Fails())]),
        (DOUBLE, INT, [(-2.7, -2), (3e9, Fails()), (float("nan"), Fails())]),
        (DOUBLE, DecimalType(3, 1), [(0.25, Decimal("0.3")), (1e90, Fails()), (99.99, Fails())]),
        (DecimalType(3, 2), DecimalType(2, 1), [(Decimal("-1.25"), Decimal("-1.3"))]),
        (TIMESTAMP, STRING, [(utc("2024-01-02 03:04:05.5"), "2024-01-02 03:04:05.500")]),
        (ArrayType(STRING), ArrayType(INT), [(["1", None], [1, None]), (["1", "x"], Fails())]),
    ],
)
def test_casts(source, target, cases):
    x, rows = column(source, [given for given, _ in cases])
    assert [expected for _, expected in cases] == outcomes(cast(x, target), rows)

"""Expressions over rows of awkward values, on which another engine must agree with ours."""

import math
import random
import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import product

import pytest

from tests.cases.harness import compile_sql
from tests.functions.evaluating import Fails, apply, frame, outcomes, utc
from tests.functions.test_examples import EXAMPLES
from tidegate.diagnostics import ProgramError
from tidegate.dialects.expressions import Printer
from tidegate.functions.casts import cast
from tidegate.functions.conversions import conversion
from tidegate.functions.forms import ARRAY, DECIMAL, STRUCT, Constant, Default, Kind, Many
from tidegate.functions.scalars import sections
from tidegate.functions.times.units import UNITS
from tidegate.plan import types
from tidegate.plan.expressions import Column, Literal

HEIGHT = 120
_LAST_YEAR_OF_SUMMER_TIME = 2099
"""In Polars. Java goes on changing the clocks."""
MONEY, WIDE = types.DecimalType(5, 2), types.DecimalType(38, 4)
POINT = types.StructType(types.Schema.of([("a", types.BIGINT), ("b c", types.STRING)]))
NUMBERS, WORDS, REALS = map(types.ArrayType, (types.BIGINT, types.STRING, types.DOUBLE))

_TEXTS = (
    "| a |a|ab|abab|a,b,|,|%|_b|\\|$1|é|É|日本語|😀x|a\nb|a\n|straße|ΠΩΣ|12| 21.0 |+7|-0|1.5|.5|5."
    "|1e3|1.005|-2.675|0x1f|1d|1_0|\u00a012|٣|9223372036854775808|2147483648|true| No|ff|F"
    "|${env:HOME}|it's"
)
_TIMES = """1971-01-01 00:00:00|2024-03-31 00:59:59.999|2024-03-31 01:00:00|2024-03-30 01:30:00
|2024-10-27 00:30:00.123|2024-10-27 01:30:00|2024-10-26 00:30:00|2024-02-29 23:30:01.5
|2024-01-31 12:00:00|2024-03-01 11:00:00|2021-01-03 05:06:07|2000-12-31 23:59:59
|1969-12-31 23:59:58.5"""
VALUES = {
    types.BOOLEAN: [True, False],
    types.INT: [0, 1, -1, 2, 7, 2**31 - 1, -(2**31)],
    types.BIGINT: [0, 1, -1, 2, -2, 3, 5, -7, 12, 63, 64, 2024, 2**32, 2**63 - 1, -(2**63)],
    types.DOUBLE: [
        0.0,
        -0.0,
        1.0,
        -1.0,
        0.5,
        -2.5,
        1.005,
        2.675,
        0.29,
        3.0,
        91.0,
        1e3,
        2.0**63,
        1e-7,
    ],
    types.STRING: _TEXTS.split("|"),
    types.BLOB: [b"", b"a", b"\xff\x00", "é".encode(), b"abc" * 30],
    types.TIMESTAMP: [utc(text.strip()) for text in _TIMES.split("|")],
    types.DATE: [date(2024, 2, 29), date(2024, 3, 31), date(1969, 12, 31), date(2021, 1, 3)],
    types.TIME: [time(0), time(8, 30), time(23, 59, 59, 500_000)],
    types.INTERVAL: [timedelta(0, s) for s in (0, 1.5, -90, 3600, 86400, -200_000.25, 4e11)],
    MONEY: [Decimal(text) for text in ("0.00", "1.25", "-1.25", "0.50", "999.99", "-2.49")],
    WIDE: [Decimal(text) for text in ("0.0000", "1.0050", "9" * 34 + ".9999", "-" + "1" * 33)],
    NUMBERS: [[], [1], [3, None, 1, 3], [None], [2, 0, -1]],
    WORDS: [[], ["a"], ["b", None, "", "a"]],
    REALS: [[], [0.5, None, 2.0], [None]],
    POINT: [{"a": 1, "b c": "x"}, {"a": None, "b c": "x"}, {"a": 1, "b c": None}],
}
NOT_ON_FLINK = {
    types.DOUBLE: [math.nan, math.inf, -math.inf, 1.7e308, 5e-324],
    types.STRING: ["NaN", "-inf", "Infinity", "-nan", "1e999"],
    types.TIMESTAMP: [utc("2024-06-01 10:00:00.000001")],
    types.INTERVAL: [timedelta(0, 0, 7)],
}
_FIELDS = ["century", "isoyear", "doy", "dow", "isodow", "dayofweek", "epoch"]
_FORMATS = ["yyyy-MM-dd'T'HH:mm:ss.SSS", "%-d.%-m.%y %I o'clock #%j", "EEEE d MMM h a XXX"]
_PATTERNS = ["(a)|b", r"^\s*(\d+)", "b$", "a.b", r"[^\w,]+", "(?i)é", "b*", "a%", "%b", "_", "a\\%"]
_CONSTANTS = {
    "Parts of a time": [*UNITS, *_FIELDS],
    "Time arithmetic": UNITS,
    "Time conversions": _FORMATS,
    "zones": ["Asia/Kolkata", "-03:30", "Europe/Berlin"],
    "Patterns": [*_PATTERNS, "", "i", "g", "<$1>", "!"],
    "other": ["a", "ab", "b c", "%s: %d", "%5.1f", "hour", ""],
}
_WRITTEN = {
    types.BIGINT: [2, -1, 0, 9],
    types.DOUBLE: [2.5, -1.0],
    types.STRING: ["a", ",", "", "it's \\ ${x}\n"],
    types.INTERVAL: [timedelta(0, 900), timedelta(1), timedelta(7), timedelta(0, -7200.5)],
}
_QUERY = """
    SELECT
        bigint_0 / bigint_1 > 1 AND bigint_1 <> 0,
        bigint_1 = 0 OR bigint_0 % bigint_1 = 1 OR CAST(string_0 AS INT) > 3,
        NOT (double_0 / double_1 < 1 AND bigint_0 + 1 > 0),
        CASE WHEN bigint_1 = 0 THEN 0 WHEN 1 / bigint_0 > 0 THEN 1 / bigint_1 ELSE 2 / int_0 END,
        CASE WHEN boolean_0 THEN 'a' WHEN boolean_1 THEN 'abc' END || '.',
        COALESCE(double_0, 1 / bigint_0, CAST(string_0 AS DOUBLE)),
        -(-int_0) - (int_1 - (int_2 - 1)) * -2,
        (int_0 > 1) = (int_1 IS NULL), (NOT boolean_0) IS NULL,
        (boolean_0 OR boolean_1) AND boolean_2,
        double_0 / (double_1 * 3), int_0 / 2, 7 / 2, 1 / (2 + 3), -7 % int_0, 1 / 0 > 1 AND FALSE,
        int_0 IN (1, NULL), string_0 NOT IN ('a', 'ab ', 'é'), double_0 BETWEEN 0.5 AND 3,
        timestamp_0 > '2024-03-31 02:30:00', date_0 = '2024-02-29', CAST('2024-W09-4' AS DATE),
        timestamp_0 - timestamp_1 > INTERVAL '1' DAY, HOUR(timestamp_0) IN (1, 2),
        timestamp_0 + '1 h' - (timestamp_1 - '1 s'),
        HOUR(timestamp_0) * 1000000000 + LENGTH(string_0), decimal_0 * 1.5 + 1 > 2,
        CASE WHEN boolean_0 THEN decimal_0 ELSE 0 END, CASE WHEN boolean_0 THEN 1 ELSE 2.5 END
    FROM t
"""


def _columns(type_):
    name = re.match("[a-z]+", str(type_).lower())[0]
    name = {WIDE: "wide", WORDS: "words", REALS: "reals"}.get(type_, name)
    return [Column(f"{name}_{n}", type_) for n in range(4)]


def rows(dialect):
    """Return each column's values. A dialect gets only those that it claims to hold."""
    columns = {Column("place", types.INT): list(range(HEIGHT))}
    for type_, usual in VALUES.items():
        pool = [*usual, None, *(NOT_ON_FLINK.get(type_, []) if dialect.name == "spark" else [])]
        with suppress(ProgramError):
            dialect.type(type_)
            for column in _columns(type_):
                columns[column] = (pool * HEIGHT)[:HEIGHT]
                random.Random(column.name).shuffle(columns[column])
    return columns


def _choices(parameter, index, section):
    """Return the columns, and the literals, to give a parameter."""
    type_ = parameter.type if isinstance(parameter, Constant) else parameter
    written = _WRITTEN.get(type_, [])
    if type_ == types.STRING and (isinstance(parameter, Constant) or section == "Patterns"):
        written = _CONSTANTS.get(section, _CONSTANTS["other"])
    literals = [Literal(value, type_) for value in written]
    return [] if isinstance(parameter, Constant) else [_columns(type_)[index % 4]], literals


def _calls(function, section):
    for form in function.forms:
        singles = [
            each.each
            if isinstance(each, Many)
            else each.parameter
            if isinstance(each, Default)
            else each
            for each in form.parameters
        ]
        kinds = [each for each in singles if isinstance(each, Kind)]
        narrow = {DECIMAL: [MONEY, WIDE], ARRAY: [NUMBERS, WORDS], STRUCT: [POINT]}
        for usual in narrow.get(kinds[0], VALUES) if kinds else [None]:
            given = [usual if isinstance(each, Kind) else each for each in singles]
            if kinds[:1] == [ARRAY]:
                given = [
                    usual.element if a is not ARRAY and isinstance(a, Kind) else b
                    for a, b in zip(singles, given, strict=True)
                ]
            choices = [_choices(each, index, section) for index, each in enumerate(given)]
            yield from product(*(columns or literals for columns, literals in choices))
            subject = next((n for n, (columns, _) in enumerate(choices) if columns), 0)
            others = [
                columns if n == subject and columns else literals or columns
                for n, (columns, literals) in enumerate(choices)
            ]
            yield from product(*others)
            yield from product(*others[:-1])


@cache
def calls():
    """Return for each function the arguments that it takes, and the expression of each."""
    found = {}
    for section, functions in sections().items():
        for function in functions:
            topic = "zones" if re.search(r"zone|tz\(ts", function.signature) else section
            found[function.name] = {}
            for arguments in _calls(function, topic):
                with suppress(ProgramError):
                    found[function.name][arguments] = function.call(arguments)
    return found


def casts():
    pairs = product(VALUES, [*VALUES, types.DecimalType(9, 3)])
    return [cast(_columns(a)[0], b) for a, b in pairs if a != b and conversion(a, b)]


@cache
def expressions():
    found = [*(each for made in calls().values() for each in made.values()), *casts()]
    found += [apply(name, *arguments) for name, *arguments, _ in EXAMPLES]
    found += [Literal(value, type_) for type_ in VALUES for value in VALUES[type_][-3:]]
    declared = ", ".join(
        f"{c.name} {c.type}" for type_ in VALUES if type_ != POINT for c in _columns(type_)
    )
    query = compile_sql(f"CREATE TABLE t ({declared}); {_QUERY}").queries[-1]
    return list(dict.fromkeys([*found, *(value for _, value in query.columns)]))


def printed(dialect, zone, everything):
    """Return (expression, value, cause) for those with a form: all, or a few of each template."""
    printer, found, counts = Printer(dialect, zone), [], {}
    for expression in expressions() if zone == "UTC" else filter(_reads_time, expressions()):
        with suppress(ProgramError):
            value, cause = printer.value(expression), printer.cause(expression)
            dialect.type(expression.type)
            shape = re.sub(r"'(?:[^']|'')*'|\w+_\d|-?\d+", "", value)
            counts[shape] = counts.get(shape, 0) + 1
            if everything or counts[shape] == 1:
                found.append((expression, value, cause))
    return found


def _reads_time(expression):
    return expression.type == types.TIMESTAMP or any(map(_reads_time, expression.operands))


def is_close(a, b):
    """Libraries differ in the last digits of a sine, and so of what is made of one."""
    if isinstance(a, float) and isinstance(b, float):
        return (a != a and b != b) or math.isclose(a, b, rel_tol=1e-12)
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(is_close, a, b))
    if isinstance(a, dict) and isinstance(b, dict):
        return list(a) == list(b) and is_close(list(a.values()), list(b.values()))
    if isinstance(a, datetime) and isinstance(b, datetime) and a.year > _LAST_YEAR_OF_SUMMER_TIME:
        return abs(a - b) <= timedelta(hours=1)
    return a == b


def differences(probe, columns, zone, values, causes, wrong_type=None):
    """Return the first rows on which an engine's values and causes are not ours."""
    expression, sql, _ = probe
    found = [f"{sql[:300]}\n    is {wrong_type}, not {expression.type}"] if wrong_type else []
    for row, ours in enumerate(
        outcomes(
            expression,
            frame({c: columns[c] for c in columns if c.name in {*expression.columns, "place"}}),
            zone,
        )
    ):
        if isinstance(ours, Fails):
            agrees = causes[row] and all(x in ours.cause for x in causes[row].split()[:2])
        else:
            agrees = not causes[row] and is_close(ours, values[row])
        if not agrees:
            given = {c.name: columns[c][row] for c in columns if c.name in expression.columns}
            found.append(f"{sql[:300]}\n    {given}: {values[row]!r}, {causes[row]}; ours {ours!r}")
    return found[:2]


def disagreements(probes, evaluate, columns, zone, at_once):
    """`evaluate` takes probes, and returns the values and the causes of each."""
    found = []
    for start in range(0, len(probes), at_once):
        some = probes[start : start + at_once]
        try:
            results = evaluate(some)
        except Exception as error:
            if len(some) > 1:
                found += disagreements(some, evaluate, columns, zone, -(-len(some) // 4))
            else:
                found.append(f"{some[0][1][:300]}\n    raises {str(error)[:300]!r}")
            continue
        for probe, result in zip(some, results, strict=True):
            found += differences(probe, columns, zone, *result)
    return found


def assert_none(found):
    if found:
        pytest.fail("\n".join(found), pytrace=False)

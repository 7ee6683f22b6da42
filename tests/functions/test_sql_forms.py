"""How expressions are printed. What they mean is tested on the engines, in spark/ and flink/."""

import subprocess
import sys

import pytest

from tests.cases.harness import compile_sql
from tidegate.diagnostics import ProgramError
from tidegate.dialects.dialect import FLINK, SPARK
from tidegate.dialects.expressions import Printer

TABLE = "CREATE TABLE t (i INT, n BIGINT, x DOUBLE, y DOUBLE, s STRING, ts TIMESTAMP, `order` INT);"


def expression(text):
    return compile_sql(f"{TABLE}\nSELECT {text} FROM t").queries[-1].columns[0][1]


@pytest.mark.parametrize(
    ("written", "on_spark", "on_flink"),
    [
        ("x * 1.8 + 32 > y", "x * 1.8 + 32 > y", None),
        ("x - (y - 1) * (x + y)", "x - (y - 1) * (x + y)", None),
        ("(i > 1 OR i < 0) AND NOT x > 1", "(i > 1 OR i < 0) AND NOT (x > 1)", None),
        ("-(-x)", "-(-x)", None),
        ("i / 2", "CAST(i AS DOUBLE) / 2", None),
        ("n + 1", "try_add(n, 1)", "n + 1"),
        ("length(s) >= `order`", "CHAR_LENGTH(s) >= `order`", None),
        ("ts + '90 min'", "ts + INTERVAL '90' MINUTE", None),
        (r"s = 'it''s \ ${HOME}'", r"s = 'it\'s \\ \u0024{HOME}'", r"s = 'it''s \ ${HOME}'"),
    ],
)
def test_everyday_expressions_stay_readable(written, on_spark, on_flink):
    assert Printer(SPARK, "UTC").value(expression(written)) == on_spark
    assert Printer(FLINK, "UTC").value(expression(written)) == (on_flink or on_spark)


def test_what_cannot_fail_has_no_test():
    assert Printer(SPARK, "UTC").fails(expression("i * 2 + x / 3")) is None


def test_each_part_with_no_form_is_refused_at_its_span():
    with pytest.raises(ProgramError) as raised:
        Printer(FLINK, "UTC").value(expression("initcap(s) || reverse(s)"))
    assert [each.span.text for each in raised.value.diagnostics] == ["initcap(s)", "reverse(s)"]


def test_forms_that_repeat_their_operands_do_not_grow_without_limit():
    with pytest.raises(ProgramError, match="50,000 characters"):
        Printer(SPARK, "UTC").value(expression("round(" * 30 + "x" + ", 1)" * 30))


def test_the_deepest_expression_is_printed_or_refused():
    deep = expression("x / y" + " + x" * 240)
    assert Printer(SPARK, "UTC").cause(deep).endswith("THEN 'division by zero' END")


def test_the_dialects_import_no_engine():
    script = """
import sys, tidegate.dialects.flink
print(sorted({"polars", "numpy", "pyspark"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"

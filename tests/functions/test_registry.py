import subprocess
import sys
from collections import Counter

from tests.functions import aggregate_probes
from tidegate.engines.embedded.aggregation.accumulator import Measure
from tidegate.functions import FunctionRegistry
from tidegate.functions.aggregates import BUILT_IN
from tidegate.functions.aggregates.forms import Whole
from tidegate.functions.python.scalar import python_scalar
from tidegate.functions.scalars import sections
from tidegate.plan.nodes import Aggregate, Plan


def test_no_name_is_defined_twice():
    functions = [*BUILT_IN, *(function for section in sections().values() for function in section)]
    counts = Counter(name for f in functions for name in (f.name, *f.aliases))
    assert [name for name, count in counts.items() if count > 1] == []


def test_names_match_in_any_case_and_by_kind():
    registry = FunctionRegistry.built_in()
    assert registry.scalar("UCase") is registry.scalar("upper")
    assert registry.aggregate("SUM").name == "sum"
    assert registry.scalar("sum") is registry.aggregate("upper") is None


def test_an_added_function_stays_in_its_registry():
    def double(x: int) -> int:
        return 2 * x

    registry = FunctionRegistry.built_in()
    registry.add(python_scalar(double))
    assert "double" in registry.names()
    assert "double" not in FunctionRegistry.built_in().names()


def test_hints_for_unknown_names():
    registry = FunctionRegistry.built_in()
    assert registry.hint_for("sqr") == "did you mean `sqrt`?"
    assert "time only from their input" in registry.hint_for("NOW")


def test_checking_a_call_imports_no_engine():
    script = """
import sys
from tidegate.functions import FunctionRegistry
from tidegate.functions.literals import text
from tidegate.plan.expressions import Column
from tidegate.plan.types import TIMESTAMP
registry, ts = FunctionRegistry.built_in(), Column("ts", TIMESTAMP)
registry.scalar(">").call([ts, text("2024-01-01")])
registry.scalar("like").call([registry.scalar("date_format").call([ts, text("HH")]), text("1%")])
print(sorted({"polars", "numpy", "duckdb"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_an_aggregate_says_truly_whether_it_keeps_its_rows():
    checked = set()

    def check(result):
        (groups,) = (node for node in Plan({"": result}).nodes if isinstance(node, Aggregate))
        for name, call in groups.calls:
            assert call.function.keeps_rows == isinstance(Measure(name, call, "UTC").form, Whole)
            checked.add(call.function)

    aggregate_probes.calls(lambda calls: f"SELECT {calls[0]} FROM t", check)
    assert checked == {function for function in BUILT_IN if not function.needs_over}

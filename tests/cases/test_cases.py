from collections import Counter
from pathlib import Path

import pytest

from tests.cases.case_files import read_json_case, read_text_cases, typed_rows
from tests.cases.harness import ALL_ROWS, Query, comparable, compile_sql
from tidegate.diagnostics import ProgramError
from tidegate.optimizer import optimize

HERE = Path(__file__).parent
SHARED = HERE.parents[2] / "shared" / "cases"
CASES = [
    *(case for path in sorted(HERE.glob("*.cases")) for case in read_text_cases(path)),
    *(read_json_case(path) for path in sorted(SHARED.glob("[wojtp]*.json"))),
]


def each(cases):
    return pytest.mark.parametrize("case", [pytest.param(case, id=case.name) for case in cases])


@each(case for case in CASES if not case.refusal)
def test_result(case, tmp_path):
    catalog = compile_sql(case.program, case.zone)
    rows = {
        name: typed_rows(cells, catalog.inputs[name].shape.schema)
        for name, cells in case.inputs.items()
    }
    query = Query(catalog, rows, case.zone)
    optimized = optimize(query.plan)
    schema = optimized.outputs["result"].schema
    assert list(schema.names) == case.columns

    result = query.run(optimized)
    expected = [comparable(row) for row in typed_rows(case.rows, schema)]
    arranged = list if case.in_order else Counter
    assert arranged(result.rows) == arranged(expected)
    assert (result.rejected, result.failed) == (case.rejected, case.failed)
    assert case.late in (None, result.late)

    for size in (1, 7):
        assert query.run(optimized, [size]) == result, f"in batches of {size}"
    for size in (1, 7, ALL_ROWS):
        assert query.run(query.plan, [size]) == result, f"not optimized, in batches of {size}"
    assert query.run(optimized, [1], tmp_path / "state") == result, "restored after every row"


@each(case for case in CASES if case.refusal)
def test_refusal(case):
    with pytest.raises(ProgramError) as raised:
        compile_sql(case.program, case.zone)
    (diagnostic,) = raised.value.diagnostics
    assert case.refusal in diagnostic.message
    assert diagnostic.span
    assert diagnostic.hint

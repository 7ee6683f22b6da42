"""The query cases, each exported and run. `make exports` runs them all, and CI a sample."""

from collections import Counter

import polars as pl
import pytest

from tests.cases.case_files import typed_rows
from tests.cases.harness import compile_sql
from tests.cases.test_cases import CASES
from tests.flink import exports
from tests.flink.running import EVERYTHING
from tidegate.diagnostics import ProgramError
from tidegate.dialects.flink.windows import TIES
from tidegate.formats.rendering import json_objects
from tidegate.plan.polars_types import polars_schema

SAMPLE = {
    "batch": ("session: a row bridges two sessions", "zones: the repeated hour is two windows"),
    "live": ("temporal_and_table_joins: a left join keeps rows from before",),
}
TIED = {
    "batch, top_n: of rows with the same time, the last to arrive is the latest",
    "batch, top_n: the last row of each key and window",
}
ties = pytest.mark.xfail(
    reason="SQL leaves open which of two tied rows comes first, and the script says so",
    raises=AssertionError,
    strict=True,
)


LATE = "live, tumble: a window closes when the watermark reaches its last instant"
late = pytest.mark.xfail(
    reason="Flink counts a row that is level with its watermark, and the script says so",
    raises=AssertionError,
    strict=True,
)


def parameters(case, mode):
    title = f"{mode}, {case.name}"
    return pytest.param(
        case, mode, id=title, marks=(dict.fromkeys(TIED, ties) | {LATE: late}).get(title, ())
    )


def trial_of(case, root, live):
    """Rows are sorted by time where the engines would not agree on which of them are late."""
    catalog = compile_sql(case.program, case.zone)
    files = {"query.sql": case.program, "tidegate.toml": f'timezone = "{case.zone}"\n'}
    for name, cells in case.inputs.items():
        shape, declaration = catalog.inputs[name].shape, catalog.inputs[name].declaration
        schema, time = shape.schema, catalog.stream(name).time
        rows = pl.DataFrame(typed_rows(cells, schema), polars_schema(schema), orient="row")
        if time in schema and (live or declaration.delay is not None):
            rows = rows.sort(time, maintain_order=True)
        files[f"{name}.jsonl"] = "".join(f"{each}\n" for each in json_objects(rows, "UTC", schema))
        files["tidegate.toml"] += f'inputs.{name}.url = "{name}.jsonl"\n'
    topics = [name for name in case.inputs if live and catalog.stream(name).time]
    return exports.trial_of(root, files), topics


@pytest.mark.parametrize(
    ("case", "mode"),
    [
        parameters(case, mode)
        for mode in ("batch", "live")
        for case in CASES
        if not case.refusal and (EVERYTHING or case.name.startswith(SAMPLE[mode]))
    ],
)
def test_an_exported_case_gives_the_embedded_rows(case, mode, flink, tmp_path):
    trial, topics = trial_of(case, tmp_path, mode == "live")
    if mode == "live" and not topics:
        pytest.skip("it reads no stream")
    try:
        script = exports.run(flink, trial, topics)
    except ProgramError as error:
        refusals = error.diagnostics
    else:
        refusals = ()
    if refusals:
        assert EVERYTHING, refusals
        assert all(each.span for each in refusals), refusals
        pytest.skip("; ".join(each.message for each in refusals))
    if f"{mode}, {case.name}" in TIED and TIES not in script:
        pytest.fail("the script does not say that ties are open")
    is_sorted = case.in_order and "ORDER BY" in script.rpartition("STATEMENT SET")[2]
    arranged = list if is_sorted else Counter
    exports.assert_same(trial, arranged=arranged)
    theirs, ours = exports.rejected(trial)
    assert theirs == ours

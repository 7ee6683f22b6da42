"""The query cases, each exported and run. `make exports` runs them all, and CI a sample."""

from collections import Counter

import pytest

from tests.cases.on_files import EVERY_EXPORT, inputs_of, project_of
from tests.cases.test_cases import CASES
from tests.flink import exports
from tidegate.diagnostics import ProgramError
from tidegate.dialects.flink.windows import TIES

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

    def arranged(name, catalog, rows):
        time, has_watermark = (
            catalog.stream(name).time,
            catalog.inputs[name].declaration.delay is not None,
        )
        return (
            rows.sort(time, maintain_order=True)
            if time and time in rows and (live or has_watermark)
            else rows
        )

    topics = [name for name, catalog, _ in inputs_of(case) if live and catalog.stream(name).time]
    return exports.trial_of(root, project_of(case, arranged)), topics


@pytest.mark.parametrize(
    ("case", "mode"),
    [
        parameters(case, mode)
        for mode in ("batch", "live")
        for case in CASES
        if not case.refusal and (EVERY_EXPORT or case.name.startswith(SAMPLE[mode]))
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
        assert EVERY_EXPORT, refusals
        assert all(each.span for each in refusals), refusals
        pytest.skip("; ".join(each.message for each in refusals))
    if f"{mode}, {case.name}" in TIED and TIES not in script:
        pytest.fail("the script does not say that ties are open")
    is_sorted = case.in_order and "ORDER BY" in script.rpartition("STATEMENT SET")[2]
    arranged = list if is_sorted else Counter
    exports.assert_same(trial, arranged=arranged)
    theirs, ours = exports.rejected(trial)
    assert theirs == ours

"""The query cases, each exported and run. `make exports` runs them all, and CI a sample."""

import pytest

from tests.cases.on_files import EVERY_EXPORT, project_of
from tests.cases.test_cases import CASES
from tests.spark.exports import Trial

SAMPLE = (
    "failures: a NULL AND term hides nothing",
    "hop_and_cumulate: a row behind the watermark counts in the cumulating windows",
)
CHOSEN = [c for c in CASES if not c.refusal and (EVERY_EXPORT or c.name.startswith(SAMPLE))]


def trial_of(case, root):
    set_aside = {"rejected.jsonl": case.rejected or case.failed, "late.jsonl": case.late != set()}
    return Trial(root, project_of(case), ["result.jsonl", *filter(set_aside.get, set_aside)])


@pytest.mark.parametrize("case", [pytest.param(case, id=case.name) for case in CHOSEN])
def test_an_exported_case_gives_the_embedded_rows(case, spark, tmp_path):
    trial = trial_of(case, tmp_path)
    trial.run_embedded()
    trial.run_exported(spark)
    rows = trial.rows if case.in_order else trial.bag
    assert rows("spark") == rows("embedded")
    for name in trial.outputs:
        assert len(trial.rows("spark", name)) == len(trial.rows("embedded", name)), name

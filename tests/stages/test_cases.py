"""Every query case gives the same rows and the same account, however it is split."""

import pytest

from tests.cases.on_files import outcome, write_case
from tests.cases.test_cases import CASES, each


@each(case for case in CASES if not case.refusal)
@pytest.mark.parametrize("groups", [3])
def test_result(case, groups, tmp_path, in_process):
    in_process(groups)
    program, files = write_case(case, tmp_path)
    expected = outcome(program, files, case.zone, "embedded")
    assert outcome(program, files, case.zone, "spark") == expected

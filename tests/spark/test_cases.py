"""Every query case gives on Spark what it gives embedded: the rows, and the account of them.

`make exports` runs them all, and CI a sample. tests/stages runs them all with every step hosted.
"""

from collections import Counter

from tests.cases.on_files import EVERY_EXPORT, outcome, write_case
from tests.cases.test_cases import CASES, each

RUNNABLE = [case for case in CASES if not case.refusal]


@each(RUNNABLE if EVERY_EXPORT else RUNNABLE[::4])
def test_result(case, spark, tmp_path):
    program, files = write_case(case, tmp_path)
    expected, found = (outcome(program, files, case.zone, e) for e in ("embedded", "spark"))
    if not case.in_order and "result" in expected:
        expected["result"], found["result"] = Counter(expected["result"]), Counter(found["result"])
    assert found == expected

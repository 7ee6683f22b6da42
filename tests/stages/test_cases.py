"""Every query case gives the same rows and the same account, however it is split."""

from tests.cases.harness import compile_sql
from tests.cases.on_files import outcome, write_case
from tests.cases.test_cases import CASES, each
from tidegate.plan.nodes import Join, Plan
from tidegate.plan.nodes.patterns import Match
from tidegate.plan.nodes.relations import Streamed


@each(case for case in CASES if not case.refusal)
def test_result(case, tmp_path, in_process):
    in_process([1, 3, 3, 7][CASES.index(case) % 4])
    program, files = write_case(case, tmp_path)
    results = [outcome(program, files, case.zone, engine) for engine in ("embedded", "spark")]
    nodes = Plan({"": compile_sql(case.program, case.zone).queries[-1]}).nodes
    if any(isinstance(node, Join | Match | Streamed) for node in nodes):
        # The rows that these release together come key group by key group.
        results = [
            {name: sorted(x, key=repr) if isinstance(x, list) else x for name, x in shown.items()}
            for shown in results
        ]
    assert results[1] == results[0]

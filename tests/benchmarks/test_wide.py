from benchmarks.hard.formats import GIVEN
from benchmarks.hard.operators import OPERATORS
from benchmarks.hard.trials import OURS, PEER, Case, Trial
from benchmarks.runner import Runner


def test_an_operator_and_a_format_agree_with_duckdb(tmp_path):
    runner = Runner(tmp_path)
    broken = next(form for form in GIVEN if form.name == "broken-jsonl")
    for case in (OPERATORS["hop"].case("hot key", 300), broken.case(3000)):
        case.run(runner)
        assert case.result(runner)
        assert case.result(runner, PEER)
    assert not runner.faults


def test_another_answer_is_a_fault(tmp_path):
    runner = Runner(tmp_path)
    trial = Trial({OURS: ["true"]}, "SELECT 1 AS n", "SELECT 2 AS n")
    Case("wrong", 1, lambda *_: trial).run(runner)
    assert "`n` differs" in runner.faults[0]

"""Long runs, the limits on overlap, and what is kept."""

from datetime import timedelta

import pytest

from tests.cases.case_files import ORIGIN
from tests.cases.harness import Query, compile_sql
from tidegate.diagnostics import RunError
from tidegate.engines.embedded import Engine
from tidegate.engines.embedded.steps.patterns import crowds
from tidegate.engines.embedded.steps.patterns.rounds import Round
from tidegate.engines.embedded.steps.patterns.search import Search
from tidegate.optimizer.explain.steps import describe_steps

STREAM = "CREATE STREAM t (ts TIMESTAMP, k INT, v INT, WATERMARK FOR ts AS ts);"


def counting(rules, count, keys=1):
    """Return a query over rows a second apart, whose `v` counts up."""
    sql = f"SELECT n FROM t MATCH_RECOGNIZE (PARTITION BY k MEASURES COUNT(*) AS n PATTERN {rules})"
    rows = [(ORIGIN + timedelta(seconds=n), n % keys, n) for n in range(count)]
    return Query(compile_sql(STREAM + sql), {"t": rows})


@pytest.mark.parametrize(
    ("rules", "lengths"),
    [
        ("((A+)+ B) DEFINE B AS v < 0", []),
        ("((A?){2,} B) DEFINE B AS v < 0", []),
        ("((A+)+ B) DEFINE B AS v = 9999", [10_000]),
        ("((A | C)* B) DEFINE B AS v < 0", []),
        ("((A+)+ B) DEFINE B AS B.v < A.v", []),
        ("((A A)+ $)", [10_000]),
        ("((A+)+ B) WITHIN '1 day' DEFINE B AS v < 0", []),
        ("(A+) WITHIN '1 hour'", [3601, 3601, 2798]),
    ],
)
def test_a_long_run_costs_a_few_steps_a_row(rules, lengths, monkeypatch):
    steps = []
    monkeypatch.setattr(Search, "stepped", lambda _, threads: steps.append(len(threads)))
    query = counting(rules, 10_000)
    for size in (10_000, 999):
        steps.clear()
        assert query.run(query.plan, [size]).rows == [(length,) for length in lengths]
        assert sum(steps) < 20 * 10_000


@pytest.mark.parametrize(
    "rules",
    [
        "(A B+ C) DEFINE C AS v >= 39998",
        "(A B+ C) WITHIN '1 day' DEFINE B AS v > PREV(v), C AS v >= 39998",
        "(A B+ C) DEFINE A AS v < 2, C AS v >= 39998",
    ],
)
def test_an_attempt_that_stays_open_is_not_read_again_for_each_batch(rules, monkeypatch):
    read, search = [], Round.__init__

    def counted(round_, compiled, stretch, *more):
        read.append(len(stretch))
        search(round_, compiled, stretch, *more)

    monkeypatch.setattr(Round, "__init__", counted)
    query = counting(rules, 40_000, keys=2)
    assert query.run(query.plan, [1000]).rows == [(20_000,)] * 2
    assert sum(read) < 3 * 40_000


@pytest.mark.parametrize(("within", "length"), [("", 10_000), ("WITHIN '1 hour'", 3601)])
def test_a_lone_attempt_leaps_over_a_run(within, length, monkeypatch):
    steps = []
    monkeypatch.setattr(Search, "stepped", lambda _, threads: steps.append(len(threads)))
    query = counting(f"(A B+ C) {within} DEFINE A AS v = 0, C AS v IN (3600, 9999)", 10_000)
    assert query.run(query.plan, [10_000]).rows == [(length,)]
    assert len(steps) < 100


def test_a_pattern_with_exponentially_many_futures_is_refused():
    query = counting("((A | C)* B) DEFINE B AS SUM(POWER(2, A.v)) < 0", 40)
    with pytest.raises(RunError, match="the limit is 10,000, with 50,000 ways"):
        query.run(query.plan)


def test_too_many_attempts_that_differ_are_refused(monkeypatch):
    monkeypatch.setattr(crowds, "MAX_ATTEMPTS", 20)
    rules = "(A B+ C) DEFINE B AS v > A.v, C AS v < 0"
    query = counting(rules, 20)
    assert query.run(query.plan).rows == []
    query = counting(rules, 30)
    for size in (1, 30):
        with pytest.raises(RunError, match="too many matches overlap"):
            query.run(query.plan, [size])


def kept_rows(query):
    engine = Engine(query.plan, query.feeds)
    for batch in query.frames["t"].iter_slices(50):
        engine.step({"t": batch})
    return sum(part.height for part in engine.snapshot().values())


@pytest.mark.parametrize(
    ("rules", "unbounded"),
    [
        ("(A)", None),
        ("(A B) WITHIN '5 s' DEFINE B AS v > PREV(v)", None),
        ("(A NOT B) WITHIN '5 s'", None),
        ("(A B)", "unfinished matches, which WITHIN would end"),
        ("(A B) WITHIN '5 s' DEFINE A AS v > PREV(v)", "the latest rows of every key"),
        ("(A) DEFINE A AS MATCH_NUMBER() > 0", "the number of matches of every key"),
    ],
)
def test_state_is_freed_unless_explain_says_that_it_has_no_bound(rules, unbounded):
    query = counting(rules, 500, keys=500)
    (step,) = (each for each in describe_steps(query.plan).values() if each.title == "Match")
    assert step.unbounded_state == unbounded
    assert (kept_rows(query) >= 499) if unbounded else (kept_rows(query) < 40)

"""Patterns on a live stream, whose clock is virtual."""

import pytest

from tests.live.virtual import READINGS, compiled, per_minute, row, seconds, until, virtual, windows
from tidegate.diagnostics import ProgramError
from tidegate.engines.embedded.steps.patterns import crowds


def found(rules):
    return f"""{READINGS} CREATE STREAM found AS SELECT * FROM r MATCH_RECOGNIZE (
        PARTITION BY k ORDER BY ts MEASURES MATCH_ROWTIME() AS at, COUNT(*) AS n
        PATTERN {rules});"""


UNANSWERED = found("(A NOT B) WITHIN INTERVAL '5' MINUTE DEFINE A AS v = 1, B AS v = 0")
EVERYTHING = "SELECT * FROM found;"


def test_absence_fires_by_the_clock():
    with virtual(UNANSWERED + EVERYTHING) as run:
        run.send("r", row(0, "a"))
        run.send("r", row(0, "b"))
        until(run, 100)
        run.send("r", row(100, "b", 0))
        until(run, 304.9)
        assert run.take("result").is_empty()
        until(run, 305.1)
        rows = run.take("result")
        assert (rows["k"].to_list(), seconds(rows["at"])) == (["a"], [300])


def test_a_rule_reads_matches():
    with virtual(UNANSWERED, "alarm Ajar { from found per k when n > 0 }") as run:
        run.send("r", row(0, "door"))
        until(run, 400)
        alarms = run.take("alarms")
        assert alarms.select("key", "state").rows() == [("door", "raised")]
        assert seconds(alarms["time"]) == [300]


def test_a_window_waits_for_a_match_that_could_grow_but_not_for_one_that_is_unfinished():
    with virtual(found("(A B+) DEFINE A AS v = 1, B AS v = 2") + per_minute("found", "at")) as run:
        for key, value in ("idle", 1), ("a", 1), ("a", 2):
            run.send("r", row(0, key, value))
        until(run, 200)
        assert windows(run) == []
        run.send("r", row(200, "a", 0))
        until(run, 210)
        assert windows(run) == [(0, 1)]


def test_a_key_past_the_limit_is_reported_and_the_run_goes_on(monkeypatch):
    monkeypatch.setattr(crowds, "MAX_ATTEMPTS", 5)
    with virtual(found("(A B+ C) DEFINE B AS v >= A.v, C AS v < A.v") + EVERYTHING, at=30) as run:
        for number in range(10):
            run.send("r", row(number, "stuck"))
        for number, value in enumerate([5, 6, 1]):
            run.send("r", row(10 + number, "well", value))
        until(run, 60)
        assert run.take("result")["k"].to_list() == ["well"]
        assert "too many matches overlap" in run.take("rejected")["reason"][0]


@pytest.mark.parametrize(
    ("program", "words"),
    [
        (found("(A $)"), "has no end"),
        (found("(A)").replace("BY ts", "BY ts DESC"), "must be ordered by its time column"),
    ],
)
def test_what_needs_an_end_is_refused(program, words):
    with pytest.raises(ProgramError, match=words):
        compiled(program + EVERYTHING)

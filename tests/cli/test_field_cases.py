"""Time, windows and sensor arithmetic, as they have gone wrong for users of other tools."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.commands import at

MINUTES = "TUMBLE(r, ts, INTERVAL '1' MINUTE)"


@pytest.fixture
def windowed(shell):
    def run(aggregate, window, rows, *flags, delay=None, then=""):
        shell.write("r.jsonl", [{"ts": ts, "v": value} for ts, value in rows])
        watermark = f", WATERMARK FOR ts AS ts - INTERVAL '{delay}' SECOND" if delay else ""
        program = (
            f"CREATE STREAM r (ts TIMESTAMP, v DOUBLE{watermark}) WITH (url = 'r.jsonl'); "
            f"SELECT window_start, {aggregate} AS x FROM {window} "
            f"GROUP BY window_start, window_end {then}"
        )
        return shell("sql", program, "--report=report.json", *flags)

    return run


def ones(*seconds):
    return [(at(second), 1) for second in seconds]


def hourly(start, hours):
    return [((start + timedelta(hours=hour)).isoformat(), hour) for hour in range(hours)]


def test_an_empty_minute_is_filled(windowed):
    assert windowed("COUNT(*)", MINUTES, ones(0, 120), then="FILL(0)").column("x") == [1, 0, 1]


def test_a_time_in_2099_is_rejected_and_makes_no_row_late(windowed, shell):
    rows = [*ones(0), ("2099-01-01T00:00:00Z", 1), *ones(1, 61)]
    assert windowed("COUNT(*)", MINUTES, rows, delay=5).column("x") == [2, 1]
    assert shell.counts("r") == {"read": 4, "accepted": 3, "rejected": 1}


def test_a_time_in_2099_harms_nothing_in_a_sorted_file(windowed):
    rows = [*ones(0), ("2099-01-01T00:00:00Z", 1), *ones(1, 61)]
    assert windowed("COUNT(*)", MINUTES, rows).column("x") == [2, 1, 1]


def test_a_clock_that_is_30_seconds_fast_makes_no_row_of_a_file_late(windowed, shell):
    rows = ones(*(second + fast for second in range(0, 120, 10) for fast in (30, 0)))
    assert windowed("COUNT(*)", MINUTES, rows).column("x") == [9, 12, 3]
    assert shell.counts("r") == {"read": 24, "accepted": 24}


def test_a_slide_need_not_divide_the_size(windowed):
    hop = "HOP(r, ts, INTERVAL '0.3' SECOND, INTERVAL '1' SECOND)"
    assert windowed("COUNT(*)", hop, [(1700000000150, 1)]).column("x") == [1, 1, 1, 1]


def test_a_row_between_two_sessions_joins_them(windowed):
    session = "TABLE(SESSION(TABLE r, DESCRIPTOR(ts), INTERVAL '10' SECOND))"
    assert windowed("COUNT(*)", session, ones(0, 16, 8), delay=20).column("x") == [3]


@pytest.mark.parametrize(
    ("start", "hours", "midnights"),
    [
        ("2024-03-29T23:00Z", 23, ["03-30T00:00:00+01", "03-31T00:00:00+01", "04-01T00:00:00+02"]),
        ("2024-10-25T22:00Z", 25, ["10-26T00:00:00+02", "10-27T00:00:00+02", "10-28T00:00:00+01"]),
    ],
)
def test_days_follow_local_midnight(windowed, shell, start, hours, midnights):
    shell.write("tidegate.toml", 'timezone = "Europe/Berlin"')
    rows = hourly(datetime.fromisoformat(start), 48 + hours)
    done = windowed("COUNT(*)", "TUMBLE(r, ts, INTERVAL '1' DAY)", rows)
    assert done.column("x") == [24, hours, 24]
    assert done.column("window_start") == [f"2024-{midnight}:00" for midnight in midnights]


def test_a_row_behind_the_watermark_is_counted_and_kept(windowed, shell):
    (late,) = windowed("COUNT(*)", MINUTES, ones(0, 70, 5), "--output=late=-", delay=5).rows
    assert (late["input"], late["position"]) == ("r", "r.jsonl:3")
    assert json.loads(late["raw"]) == {"ts": at(5), "v": 1}
    assert shell.counts("r") == {"read": 3, "accepted": 3, "late": 1}


@pytest.mark.parametrize(
    ("aggregate", "readings", "answer"),
    [
        ("time_weighted_avg(v)", {0: 0, 54: 100}, 10),
        ("increase(v)", {0: 100, 1: 110, 2: 3, 3: 8}, 18),
        ("increase(v)", {0: 215.7, 1: 215.6, 2: 215.9}, 0.2),
        ("latest(v)", {9: 2, 7: 1}, 2),
    ],
)
@pytest.mark.parametrize("delay", [None, 5])
def test_sensor_arithmetic(windowed, aggregate, readings, answer, delay):
    rows = [(at(second), value) for second, value in readings.items()]
    assert windowed(aggregate, MINUTES, rows, delay=delay).column("x") == [pytest.approx(answer)]


def test_the_days_of_a_meter_add_up(windowed):
    rows = hourly(datetime(2024, 1, 1, tzinfo=UTC), 72)
    done = windowed("increase(v)", "TUMBLE(r, ts, INTERVAL '1' DAY)", rows)
    assert done.column("x") == [23, 24, 24]

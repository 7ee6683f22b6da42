"""The order in which rows are taken, and starting again."""

import json
import random
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

import tidegate as tg
from tests.commands import at, spawned
from tidegate.runtime.bounded import delivery
from tidegate.runtime.records import sorting

COUNTS = (
    "SELECT COUNT(*) AS n FROM TUMBLE(r, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end"
)


def timed(seconds):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    return pl.DataFrame({"ts": [start + timedelta(seconds=s) for s in seconds]}).with_row_index("v")


@pytest.mark.parametrize("batch_rows", [7, None])
def test_a_large_disordered_input_is_sorted_stably_on_disk(monkeypatch, batch_rows):
    monkeypatch.setattr(sorting, "RUN_BYTES", 2000)
    monkeypatch.setattr(delivery, "GATHERED_BYTES", 100)
    chance = random.Random(1)
    rows = timed([*range(200), *(chance.randrange(200) for _ in range(300))])
    query = "SELECT v, LAG(v) OVER (ORDER BY ts) AS before FROM r"
    expected = rows.sort("ts", "v")["v"].to_list()
    result = tg.sql(query, r=rows, batch_rows=batch_rows)
    assert result.rows() == list(zip(expected, [None, *expected], strict=False))


@pytest.mark.parametrize(
    ("source", "lines"), [("?.jsonl", ["3", "4", "8"]), ("-", ["3", "14", "18"])]
)
def test_sorted_rows_that_fail_are_traced_to_their_lines(shell, source, lines):
    rows = [{"ts": at(90 - n), "v": "x" if n in (2, 13, 17) else "1"} for n in range(20)]
    shell.write("a.jsonl", rows[:10])
    shell.write("b.jsonl", rows[10:])
    query = "SELECT LAG(n) OVER (ORDER BY ts) FROM (SELECT ts, CAST(v AS INT) AS n FROM r)"
    flags = f"--input=r={source}", "--report=report.json"
    piped = shell.read("a.jsonl") + shell.read("b.jsonl")
    assert len(spawned("sql", query, *flags, cwd=shell.folder, stdin=piped).rows) == 17
    causes = json.loads(shell.read("report.json"))["causes"]
    assert [cause["position"].rpartition(":")[2] for cause in causes] == lines


def test_disorder_at_the_end_of_a_glob_writes_nothing_twice(shell):
    shell.write("a.jsonl", [{"ts": at(s)} for s in (0, 60, 120)])
    shell.write("b.jsonl", [{"ts": at(1)}])
    flags = (
        "--input=r=?.jsonl",
        "--output=result=-",
        "--output=result=n.csv",
        "--report=report.json",
    )
    done = shell("sql", COUNTS, *flags)
    assert done.column("n") == [2, 1, 1]
    assert shell.read("n.csv").split() == ["n", "2", "1", "1"]
    assert shell.counts("r") == {"read": 4, "accepted": 4}
    assert "sorted by time" in done.err


def test_disorder_that_cannot_show_is_not_sorted(shell):
    shell.write("r.jsonl", [{"ts": at(s)} for s in (30, 10, 70, 65)])
    done = shell("sql", COUNTS, "--input=r=r.jsonl")
    assert done.column("n") == [2, 2]
    assert "sorted" not in done.err


def test_arrival_order_allows_five_seconds(shell):
    shell.write("r.jsonl", [{"ts": at(s)} for s in (0, 64, 1, 65, 2)])
    done = shell("sql", COUNTS, "--input=r=r.jsonl", "--order=arrival", "--report=report.json")
    assert done.column("n") == [2, 2]
    assert shell.counts("r") == {"read": 5, "accepted": 5, "late": 1}


def test_a_file_that_stands_in_for_a_live_input_is_sorted(shell):
    shell.write("r.jsonl", [{"ts": at(s)} for s in (120, 0)])
    shell.write("p.sql", f"CREATE STREAM r (ts TIMESTAMP, WATERMARK FOR ts AS ts); {COUNTS}")
    shell.write("tidegate.toml", "[inputs.r]\nurl = 'mqtt://localhost/r'\npassword = '${UNSET_}'")
    assert shell("run", ".", "--input=r=r.jsonl").column("n") == [1, 1]


def test_a_type_widens_after_many_rows(shell):
    shell.write("r.jsonl", '{"v": 1}\n' * 600_000 + '{"v": 0.5}\n')
    done = shell("sql", "SELECT SUM(v) AS s FROM r", "--input=r=r.jsonl", "--report=report.json")
    assert done.rows == [{"s": 600_000.5}]
    assert shell.counts("r") == {"read": 600_001, "accepted": 600_001}


@pytest.mark.parametrize("batch_rows", [1, 7, None])
def test_inputs_merge_by_lowest_watermark_then_by_name(batch_rows):
    chance = random.Random(2)
    seconds = {name: [n + chance.randrange(8) for n in range(40)] for name in "ab"}
    queues = {name: list(enumerate(times)) for name, times in seconds.items()}
    latest, expected = dict.fromkeys("ab", -1), []
    while live := [name for name in queues if queues[name]]:
        name = min(live, key=lambda name: (latest[name], name))
        index, second = queues[name].pop(0)
        latest[name] = max(latest[name], second)
        expected.append((name, index))
    result = tg.sql(
        "SELECT 'b' AS name, v, ts FROM b UNION ALL SELECT 'a', v, ts FROM a",
        order="arrival",
        batch_rows=batch_rows,
        **{name: timed(times) for name, times in seconds.items()},
    )
    assert result.drop("ts").rows() == expected

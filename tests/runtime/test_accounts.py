"""Every row is accounted for."""

import json

import pytest

from tests.commands import at

DECLARED = "CREATE STREAM r (ts TIMESTAMP, v INT, WATERMARK FOR ts AS ts) WITH (url = 'r.jsonl');"
COUNTS = (
    "SELECT COUNT(*) AS n FROM TUMBLE(r, ts, INTERVAL '1' MINUTE) "
    "GROUP BY window_start, window_end;"
)


def rows(*pairs):
    return [{"ts": at(second), "v": value} for second, value in pairs]


def test_rejected_rows_keep_their_place_bytes_and_order(shell):
    lines = [json.dumps(row) for row in rows((0, 1), (1, 0), (2, "x"), (3, 0), (4, 2))]
    lines.insert(1, '{"ts": "2024')
    shell.write("r.jsonl", "\n".join(lines))
    program = f"{DECLARED} SELECT 1 / v FROM r; SELECT 2 / v FROM r"
    done = shell("sql", program, "--output=rejected=-", "--report=report.json")
    assert done.column("position") == [f"r.jsonl:{line}" for line in (2, 3, 4, 5)]
    assert done.column("raw") == lines[1:5]
    assert "zero" in done.rows[1]["reason"]
    assert shell.counts("r") == {"read": 6, "accepted": 2, "rejected": 4}
    assert "rejected r.jsonl:2:" in done.err


def test_a_row_keeps_its_place_through_the_sort(shell):
    shell.write("r.jsonl", rows((9, 1), (5, 0), (1, 1)))
    done = shell("sql", "SELECT 1 / v FROM r", "--input=r=r.jsonl", "--output=rejected=-")
    assert done.column("position") == ["r.jsonl:2"]
    assert json.loads(done.rows[0]["raw"]) == {"ts": at(5), "v": 0}


def test_queries_read_rejected_and_late(shell):
    shell.write("r.jsonl", rows((0, 1), (61, "x"), (62, 1), (1, 1), (63, "y")))
    tally = (
        "SELECT input, COUNT(*) AS bad FROM (SELECT * FROM rejected UNION ALL SELECT * FROM late)"
    )
    done = shell("sql", f"{DECLARED} {COUNTS} {tally} GROUP BY input")
    assert done.rows == [{"n": 1}, {"n": 1}, {"input": "r", "bad": 3}]


def test_late_alone_runs_the_streams_that_fill_it(shell):
    shell.write("r.jsonl", rows((0, 1), (62, 1), (1, 1)))
    done = shell("sql", f"{DECLARED} CREATE STREAM c AS {COUNTS}", "--output=late=-")
    assert done.column("position") == ["r.jsonl:3"]


def test_a_query_of_rejected_that_fails_does_not_feed_itself(shell):
    shell.write("r.jsonl", rows((0, 1), (1, "x")))
    query = "SELECT CAST(reason AS INT) FROM rejected"
    done = shell("sql", f"{DECLARED} {query}", "--output=rejected=-")
    assert len(done.rows) == 2


def test_failed_derived_rows_have_a_count_of_their_own(shell):
    shell.write("r.jsonl", rows((0, 0), (60, 1)))
    query = COUNTS.replace("COUNT(*)", "1 / SUM(v)")
    done = shell("sql", DECLARED + query, "--output=rejected=-", "--report=report.json")
    assert done.column("position") == [None]
    assert shell.counts("r") == {"read": 2, "accepted": 2}
    assert json.loads(shell.read("report.json"))["failed"] == 1


def test_where_filters_what_would_not_decode_but_not_a_broken_line(shell):
    messages = [
        {"ts": at(0), "v": 1, "up": {"port": 2}},
        {"ts": "never", "v": "x", "up": {"port": 3}},
        {"join": True},
        {"ts": at(1), "v": "x", "up": {"port": 2}},
    ]
    shell.write("r.jsonl", "".join(f"{json.dumps(each)}\n" for each in messages) + "{broken\n")
    shell.write("tidegate.toml", '[inputs.r]\nwhere = "up.port = 2"')
    assert shell("sql", f"{DECLARED} SELECT * FROM r", "--report=report.json").rows == rows((0, 1))
    assert shell.counts("r") == {"read": 5, "accepted": 1, "rejected": 2, "filtered": 2}


def test_not_null(shell):
    shell.write("r.jsonl", rows((0, 1), (1, None)))
    program = DECLARED.replace("v INT", "v INT NOT NULL") + "SELECT ts FROM r"
    (rejected,) = shell("sql", program, "--output=rejected=-").rows
    assert "NOT NULL" in rejected["reason"]


@pytest.mark.parametrize(("setting", "kept"), [("true", [1, 3, 2]), ('["ts"]', [1, 2])])
def test_duplicates_are_dropped_on_request(shell, setting, kept):
    shell.write("r.jsonl", rows((0, 1), (5, 2), (0, 1), (0, 3), (5, 2)))
    shell.write("tidegate.toml", f"[inputs.r]\nurl = 'r.jsonl'\ndrop_duplicates = {setting}")
    assert shell("sql", "SELECT v FROM r", "--report=report.json").column("v") == kept
    assert shell.counts("r") == {"read": 5, "accepted": len(kept), "duplicate": 5 - len(kept)}


def test_a_file_that_is_nearly_all_rejected_fails_the_run(shell):
    shell.write("r.jsonl", rows((0, 1), *[(1, "warm")] * 19))
    shell.write("out.csv", "earlier")
    flags = "--output=out.csv", "--output=rejected=bad.jsonl", "--report=report.json"
    done = shell("sql", f"{DECLARED} SELECT * FROM r", *flags)
    assert done.status == 1
    assert "19 of the 20 rows" in done.err
    assert "warm" in done.err
    assert shell.read("out.csv") == "earlier"
    assert len(shell.read("bad.jsonl").splitlines()) == shell.counts("r")["rejected"] == 19


def test_a_file_that_is_nearly_all_late_fails_and_names_the_cure(shell):
    shell.write("r.jsonl", rows((600, 1), *[(1, 1)] * 19))
    done = shell("sql", DECLARED + COUNTS)
    assert done.status == 1
    assert "--order time" in done.err
    assert shell("sql", DECLARED + COUNTS, "--order=time").column("n") == [19, 1]

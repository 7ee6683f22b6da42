"""Tables and files beside live inputs."""

import os

import pytest

from tests.live.fake import Running
from tests.live.virtual import READINGS, row, virtual
from tidegate.diagnostics import ProgramError
from tidegate.plan.windows import SECOND

JOINED = """
    CREATE STREAM r (k STRING, v DOUBLE) WITH (url = 'fake://r');
    CREATE TABLE rooms WITH (url = 'rooms.csv');
    CREATE STREAM placed AS SELECT r.k, room FROM r LEFT JOIN rooms ON r.k = rooms.k;
    CREATE SINK out FROM placed WITH (url = 'fake://out');"""


def replace_file(path, text):
    before = path.stat().st_mtime_ns
    path.write_text(text)
    os.utime(path, ns=(before, before + 10**9))


def test_what_is_computed_from_tables_follows_each_of_them():
    sql = f"""{READINGS}
        CREATE TABLE rooms (k STRING, floor INT); CREATE TABLE desks (floor INT, n INT);
        SELECT r.k, total FROM r LEFT JOIN (
          SELECT k, SUM(n) AS total FROM rooms JOIN desks ON rooms.floor = desks.floor GROUP BY k
        ) AS sums ON r.k = sums.k"""
    tables = {"rooms": [{"k": "a", "floor": 1}], "desks": [{"floor": 1, "n": 2}] * 2}
    with virtual(sql, tables=tables, watch=["result"]) as run:
        run.send("r", row(0))
        run.restart()
        run.give("desks", [{"floor": 1, "n": 7}])
        run.send("r", row(1))
        run.give("rooms", [])
        run.send("r", row(2))
        assert run.take("result")["total"].to_list() == [4, 7, None]


def test_a_table_is_read_again_when_it_changes_and_kept_when_it_breaks(
    tmp_path, topics, caplog, monkeypatch
):
    monkeypatch.setattr("tidegate.runtime.live.embedded._TABLE_POLL_SECONDS", 0)
    (tmp_path / "a.sql").write_text(JOINED)
    table = tmp_path / "rooms.csv"
    table.write_text("k,room\na,hall\n")
    caplog.set_level("INFO")

    def room_of_a(running):
        count = len(topics["out"].rows)
        topics["r"].publish({"k": "a"})
        running.until(lambda: len(topics["out"].rows) > count)
        return topics["out"].rows[-1]["room"]

    with Running(tmp_path) as running:
        assert room_of_a(running) == "hall"
        replace_file(table, "k,room\na,attic\n")
        running.until(lambda: "read again" in caplog.text)
        assert room_of_a(running) == "attic"
        table.unlink()
        running.until(lambda: "keeping the rows" in caplog.text)
        assert room_of_a(running) == "attic"
        running.crash()
    table.write_text("k,room\na,attic\n")
    with Running(tmp_path) as running:
        assert room_of_a(running) == "attic"
        assert running.stop().inputs["rooms"].read == 2


def test_a_file_beside_a_live_input_is_sorted_and_read_once(tmp_path, topics):
    (tmp_path / "old.csv").write_text(
        "ts,v\n2024-01-01 00:00:09,2\nnever,0\n2024-01-01 00:00:01,1\n"
    )
    (tmp_path / "a.sql").write_text("""
        CREATE STREAM r (ts TIMESTAMP, v DOUBLE) WITH (url = 'fake://r');
        CREATE STREAM old (ts TIMESTAMP, v DOUBLE) WITH (url = 'old.csv');
        CREATE STREAM both_ AS SELECT * FROM r UNION ALL SELECT * FROM old;
        CREATE SINK out FROM both_ WITH (url = 'fake://out');""")
    for value in 3, 4:
        topics["r"].publish({"ts": "2024-01-02", "v": value})
        with Running(tmp_path) as running:
            report = running.until(lambda: len(topics["out"].rows) == value).stop()  # noqa: B023
    assert [each["v"] for each in topics["out"].rows] == [1, 2, 3, 4]
    assert (report.inputs["old"].read, report.inputs["old"].rejected) == (3, 1)


def test_a_table_cannot_be_live():
    with pytest.raises(ProgramError, match="PRIMARY KEY"):
        virtual("CREATE TABLE t (k STRING) WITH (url = 'mqtt://b/t'); SELECT * FROM t")


def test_the_status_lists_the_keys_that_found_no_row():
    sql = f"{READINGS} CREATE TABLE rooms (k STRING); SELECT v FROM r JOIN rooms ON r.k = rooms.k"
    with virtual(sql, tables={"rooms": [{"k": "a"}]}) as run:
        run.send("r", row(0, "a"), row(0, "b"), row(0, "c"), row(0, "b"))
        run.advance(SECOND)
        run.give("rooms", [{"k": "b"}])
        run.advance(SECOND)
        told = run.take("status").filter(kind="table").select("name", "error").rows()
    assert told == [("rooms", "no row for b, c"), ("rooms", None)]

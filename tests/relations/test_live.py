"""Relations in a live run, on the virtual clock."""

import pytest

from tests.live.virtual import READINGS, compiled, row, seconds, until, virtual
from tidegate.diagnostics import ProgramError

PHONES = """
    CREATE FINITE DYNAMIC RELATION phones { k STRING, number STRING, PRIMARY KEY (k) }
    WITH (url = 'mqtt://broker/phones');"""


def watching(sql, **options):
    return virtual(READINGS + sql, watch=["result"], **options)


def taken(run):
    rows = run.take("result")
    return list(zip(seconds(rows.to_series()), *rows.get_columns()[1:], strict=True))


def play(run, *rows):
    """Each row arrives at its own time."""
    for time, *values in rows:
        until(run, time)
        run.send("r", row(time, *values))


def test_a_group_by_gives_its_changes_once_for_each_instant():
    with watching("SELECT k, SUM(v) AS total FROM r GROUP BY k HAVING SUM(v) < 9") as run:
        play(run, (1, "b", 1), (1, "a", 2), (1, "a", 3), (2, "b", 0), (3, "b", 4))
        run.restart()
        play(run, (4, "a", 5))
        until(run, 20)
        assert taken(run) == [
            (1, "insert", "a", 5),
            (1, "insert", "b", 1),
            (3, "update", "b", 5),
            (4, "delete", "a", 5),
        ]


def test_a_late_row_counts_in_a_group_but_not_in_a_bracket_window():
    sql = "SELECT COUNT(*) AS n STREAMING ON INSERTION FROM r {}"
    for window, counts, late in ("", [1, 2, 3], 0), ("[1 hr]", [1, 2], 1):
        with watching(sql.format(window)) as run:
            play(run, (1,), (60,))
            run.send("r", row(2))
            until(run, 100)
            assert run.take("result")["n"].to_list() == counts
            assert run.report.inputs["r"].late == late


def test_rows_leave_a_window_in_silence():
    with watching("SELECT k STREAMING ON DELETION FROM r [60s]") as run:
        play(run, (1, "a"), (30, "b"))
        until(run, 65)
        assert taken(run) == []
        run.restart()
        until(run, 67)
        assert taken(run) == [(61, "a")]


def test_the_clock_brings_evaluations_at_which_nothing_changed():
    window = "[RANGE 2 TUPLES SYNC 1 TUPLE EVALUATE 1 minute TIME]"
    with watching(f"SELECT SUM(v) AS total FROM r {window}") as run:
        play(run, (1, "a", 1), (2, "a", 2), (3, "a", 4))
        for minutes in 1, 2, 3:
            until(run, 60 * minutes + 6)
            assert taken(run) == [(60 * minutes, 6)]


def test_the_latest_row_of_each_key_and_the_best_two():
    latest = "SELECT k, v FROM r QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1"
    with watching(f"SELECT * FROM ({latest}) ORDER BY v DESC LIMIT 2") as run:
        play(run, (1, "a", 5), (2, "b", 4), (3, "c", 3), (4, "a", 1))
        until(run, 20)
        assert taken(run) == [
            (1, "insert", "a", 5),
            (2, "insert", "b", 4),
            (4, "delete", "a", 5),
            (4, "insert", "c", 3),
        ]


def test_a_join_follows_a_relation_that_is_quiet_or_has_never_spoken():
    sql = """SELECT r.k, number STREAMING ON INSERTION
        FROM r [now] LEFT JOIN phones ON r.k = phones.k"""
    with watching(PHONES + sql) as run:
        play(run, (1,))
        until(run, 100)
        assert taken(run) == [(1, "a", None)]
        run.send("phones", {"k": "a", "number": "12"})
        play(run, (101,), (500,))
        run.restart()
        until(run, 600)
        run.send("phones", {"k": "a", "op": "delete"})
        play(run, (601,))
        until(run, 700)
        assert taken(run) == [(101, "a", "12"), (500, "a", "12"), (601, "a", None)]


def test_retained_messages_fill_a_relation_and_no_window():
    sql = "SELECT r.v, number STREAMING ON INSERTION FROM r [1 hr] JOIN phones ON r.k = phones.k"
    with watching(PHONES + sql) as run:
        run.send("phones", {"k": "a", "number": "12"}, retained=True)
        run.send("r", row(0, "a", 1), retained=True)
        play(run, (5, "a", 2))
        until(run, 100)
        assert taken(run) == [(5, 2, "12")]


@pytest.mark.parametrize(
    ("rows", "numbers"),
    [("INSERTION", ["3"]), ("DELETION", ["2"]), ("EVERY", ["1", "3"])],
)
def test_a_retained_change_is_no_news(rows, numbers):
    with watching(PHONES + f"SELECT number STREAMING ON {rows} FROM phones") as run:
        for key, number in ("a", "0"), ("b", "2"), ("a", "1"):
            until(run, int(number == "1"))
            run.send("phones", {"k": key, "number": number}, retained=True)
        until(run, 10)
        run.send("phones", {"k": "b", "number": "3"})
        until(run, 100)
        assert taken(run) == [(10, number) for number in numbers]


def test_a_table_that_is_read_again_changes_what_is_joined_with_it():
    sql = """CREATE TABLE rooms (k STRING, room STRING);
        SELECT room, COUNT(*) AS n FROM r [ROWS 5] JOIN rooms USING (k) GROUP BY room"""
    with watching(sql, tables={"rooms": [{"k": "a", "room": "hall"}]}) as run:
        play(run, (1,))
        until(run, 20)
        run.restart()
        run.give("rooms", [{"k": "a", "room": "attic"}])
        play(run, (30,))
        until(run, 50)
        assert [each[1:] for each in taken(run)] == [("hall", 1), ("attic", 1), ("attic", 2)]


RULE = "alarm Busy { from counts as c per c.k when c.n > 1 }"


def test_rules_and_windows_read_what_is_streamed():
    sql = """CREATE STREAM counts AS ISTREAM(SELECT k, COUNT(*) AS n FROM r [10s] GROUP BY k);
        SELECT window_start, MAX(n) FROM TUMBLE(counts, ts, INTERVAL '1' MINUTE)
        GROUP BY window_start, window_end"""
    with virtual(READINGS + sql, RULE, watch=["result", "alarms"]) as run:
        play(run, (55,), (59.999,))
        until(run, 200)
        assert taken(run) == [(0, 2), (60, 1)]
        alarms = run.take("alarms")
        assert list(zip(seconds(alarms["time"]), alarms["state"], strict=True)) == [
            (59.999, "raised"),
            (65, "cleared"),
        ]


def test_a_rule_cannot_read_a_relation():
    sql = READINGS + "CREATE STREAM counts AS SELECT k, COUNT(*) AS n FROM r GROUP BY k"
    with pytest.raises(ProgramError) as raised:
        compiled(sql, RULE)
    (diagnostic,) = raised.value.diagnostics
    assert (diagnostic.code, diagnostic.span.source.name) == ("changing-relation", "a.tide")
    assert "STREAMING ON INSERTION" in diagnostic.hint

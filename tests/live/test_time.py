"""How rows, silence and connections move a live stream's time."""

import pytest

from tests.live.virtual import READINGS, compiled, per_minute, row, seconds, until, virtual, windows
from tidegate.diagnostics import ProgramError
from tidegate.plan.windows import DAY, HOUR, SECOND
from tidegate.runtime.live.virtual import VirtualRun

COUNTED = READINGS + per_minute()


def test_a_quiet_topic_closes_its_window_on_time():
    with virtual(COUNTED, at=10) as run:
        run.send("r", row(10))
        until(run, 64.998)
        assert windows(run) == []
        until(run, 65)
        assert windows(run) == [(0, 1)]


def test_silence_fills_gaps_without_another_row():
    query = """SELECT window_start, COUNT(*) AS n FROM TUMBLE(r, ts, INTERVAL '1' MINUTE)
               GROUP BY window_start, window_end FILL(0)"""
    with virtual(READINGS + query) as run:
        run.send("r", row(0))
        until(run, 120)
        run.send("r", row(120))
        until(run, 250)
        assert windows(run) == [(0, 1), (60, 0), (120, 1), (180, 0)]


def test_time_never_jumps_to_the_clock():
    with virtual(COUNTED, at=86_400) as run:
        run.send("r", row(0))
        run.advance(30 * SECOND)
        run.send("r", row(31))
        run.advance(33 * SECOND)
        assert windows(run) == []
        run.advance(SECOND)
        assert windows(run) == [(0, 2)]


def test_a_time_in_2099_is_rejected_and_makes_nothing_late():
    with virtual(COUNTED) as run:
        run.send("r", {"ts": "2099-01-01T00:00:00Z", "k": "mad", "v": 1}, row(0))
        until(run, 65)
        assert windows(run) == [(0, 1)]
        assert run.take("rejected")["reason"].to_list() == [
            "`ts` is over an hour ahead of the clock"
        ]
        assert run.report.total.late == 0


def test_a_fast_clock_counts_and_makes_nothing_late():
    with virtual(COUNTED) as run:
        for second in range(0, 60, 2):
            until(run, second)
            run.send("r", row(second + 30, "fast"), row(second))
        until(run, 125)
        assert windows(run) == [(0, 45), (60, 15)]
        assert run.report.total.late == 0


def test_a_row_behind_the_watermark_is_late_with_its_raw_form():
    with virtual(COUNTED, at=70) as run:
        run.send("r", row(70))
        run.send("r", b'{"ts": "2024-01-01T00:00:10Z"}', route="plant/7")
        (late,) = run.take("late").rows(named=True)
        assert (late["position"], late["raw"]) == ("plant/7", '{"ts": "2024-01-01T00:00:10Z"}')
        assert (run.report.total.accepted, run.report.total.late) == (2, 1)


def test_an_empty_partition_holds_nothing_and_a_backlog_is_not_late():
    with virtual(COUNTED, at=3600, connected=False) as run:
        run.backlog("r", "1", True)
        run.connect("r", ["0", "1", "2"])
        run.send("r", row(3600), partition="0")
        run.advance(20 * SECOND)
        for minute in range(60):
            run.send("r", row(60 * minute), partition="1")
        assert windows(run) == [(60 * minute, 1) for minute in range(58)]
        run.backlog("r", "1", False)
        until(run, 3665)
        assert windows(run) == [(3480, 1), (3540, 1), (3600, 1)]
        assert run.report.total.late == 0


def test_a_partition_that_fell_silent_long_ago_gives_way():
    with virtual(COUNTED, at=86_400, connected=False) as run:
        run.connect("r", ["0", "1"])
        run.send("r", row(0), partition="0")
        run.send("r", row(86_400), partition="1")
        until(run, 86_465)
        assert windows(run) == [(0, 1), (86_400, 1)]


def test_time_stands_still_while_disconnected():
    with virtual(COUNTED) as run:
        run.send("r", row(0))
        until(run, 10)
        run.disconnect("r", "refused")
        run.advance(HOUR)
        assert windows(run) == []
        run.connect("r")
        run.send("r", row(20), row(3000))
        assert windows(run) == [(0, 2)]
        status = run.take("status").select("connected", "error").rows()
        assert status == [(True, None), (False, "refused"), (True, None)]


def test_filtered_traffic_is_silence():
    sql = COUNTED.replace("/r'", "/r', \"where\" = 'v > 0'")
    with VirtualRun(compiled(sql, virtual=False)) as run:
        run.send("r", row(0))
        until(run, 64.5)
        for _ in range(60):
            run.send("r", row(0, v=0))
            run.advance(SECOND // 100)
        assert windows(run) == [(0, 1)]


def test_rows_that_come_thick_and_fast_are_no_silence():
    with virtual(COUNTED.replace("/r'", "/r', delay = '1 s'"), at=3600) as run:
        for _ in range(50):
            run.send("r", row(59.9))
            run.advance(SECOND // 20)
        assert (windows(run), run.report.total.late) == ([], 0)


def test_a_stream_with_no_time_column_has_its_arrival():
    with virtual(
        "CREATE STREAM r (v DOUBLE) WITH (url = 'mqtt://b/r');" + per_minute(), at=5
    ) as run:
        run.send("r", "21.5", {"v": 1, "ts": "uptime 7"})
        assert seconds(run.take("r")["ts"]) == [5, 5]
        until(run, 60.002)
        assert windows(run) == [(0, 2)]


def test_a_computed_time_moves_in_silence_and_is_guarded_too():
    sql = """CREATE STREAM r (day STRING, clock STRING, t AS CAST(day || ' ' || clock AS TIMESTAMP),
             WATERMARK FOR t AS t - INTERVAL '5' SECOND) WITH (url = 'mqtt://b/r');"""
    with virtual(sql + per_minute(time="t")) as run:
        day = {"day": "2024-01-01"}
        run.send("r", {"day": "2099-01-01", "clock": "00:00:00"}, day | {"clock": "00:30:00"})
        run.send("r", day | {"clock": "00:00:00"})
        until(run, 64)
        assert windows(run) == []
        until(run, 65)
        assert windows(run) == [(0, 1)]
        assert run.take("r").columns == ["day", "clock", "t"]
        assert run.report.total.rejected == 1


def test_a_stream_that_never_spoke_does_not_hold_a_union():
    sql = READINGS + READINGS.replace(" r ", " q ") + "CREATE STREAM u AS FROM r UNION ALL FROM q;"
    sql = sql.replace("AS FROM", "AS SELECT * FROM").replace("ALL FROM", "ALL SELECT * FROM")
    with virtual(sql + per_minute("u")) as run:
        run.send("r", row(0))
        until(run, 66)
        assert windows(run) == [(0, 1)]


def test_retained_versions_from_last_week_answer_a_join_at_once():
    sql = f"""{READINGS}
        CREATE STREAM limits (ts TIMESTAMP, k STRING, v DOUBLE, PRIMARY KEY (k)) WITH (url = 'mqtt://b/l');
        SELECT r.v, l.v AS most FROM r JOIN limits FOR SYSTEM_TIME AS OF r.ts AS l ON r.k = l.k"""
    with virtual(sql) as run:
        run.send("limits", row(-7 * 86_400, v=9), retained=True)
        run.send("r", row(0, v=3))
        until(run, 6)
        assert run.take("result").rows() == [(3, 9)]
        assert run.report.total.late == 0


def test_a_retained_message_opens_no_window_and_moves_no_time():
    with virtual(COUNTED) as run:
        run.send("r", row(-86_400), retained=True)
        assert seconds(run.take("r")["ts"]) == [-86_400]
        run.send("r", row(0))
        until(run, 65)
        assert windows(run) == [(0, 1)]


def test_a_retained_message_is_a_state_that_holds_and_counts_for_nothing_else():
    sql = f"""{READINGS}
        SELECT window_start, k, duration_where(v = 1) AS running, COUNT(*) AS n
        FROM TUMBLE(r, ts, INTERVAL '1' MINUTE) GROUP BY window_start, window_end, k"""
    with virtual(sql, at=10) as run:
        run.send("r", row(-400 * 86_400, "a"), row(-5, "b"), retained=True)
        until(run, 20)
        run.send("r", row(20, "b", v=0))
        run.restart()
        until(run, 70)
        run.send("r", row(70, "b"))
        until(run, 90)
        run.send("r", row(-5, "a", v=1), row(-5, "b"), row(80, "c"), retained=True)
        run.send("r", row(90, "b", v=0))
        until(run, 130)
        rows = run.take("result")
        assert seconds(rows["window_start"]) == [0, 0, 60, 60, 60]
        assert rows.drop("window_start").rows() == [
            *[("a", 60, 0), ("b", 20, 1)],
            *[("a", 60, 0), ("b", 20, 2), ("c", 40, 0)],
        ]
        assert run.report.total.late == 0


def test_duplicates_are_dropped_across_a_restart_and_beside_a_fast_clock():
    with virtual(COUNTED.replace("/r'", "/r', drop_duplicates = true")) as run:
        run.send("r", row(0), row(1800, "fast"))
        run.restart()
        run.send("r", row(0), row(0, "b"))
        assert (run.report.total.accepted, run.report.total.duplicate) == (3, 1)


def test_days_pass_in_few_rounds():
    with virtual(COUNTED) as run:
        run.send("r", row(0))
        run.advance(30 * DAY)
        assert windows(run) == [(0, 1)]
        assert run._committer.journal.end < 50


def test_rejected_rows_can_be_queried():
    with virtual(READINGS + "SELECT raw, 1 / (length(raw) - 1) AS x FROM rejected") as run:
        run.send("r", "{{", "{")
        assert run.take("result").rows() == [("{{", 1.0)]
        assert run.take("rejected").height == 3


@pytest.mark.parametrize("query", ["SELECT * FROM r ORDER BY v", "SELECT COUNT(*) FROM status"])
def test_an_answer_that_needs_an_end_is_a_mistake(query):
    with pytest.raises(ProgramError, match="window"):
        virtual(READINGS + query)


def test_silence_goes_on_when_the_clock_is_put_back():
    with virtual(COUNTED, at=DAY // SECOND) as run:
        run.send("r", row(0))
        run._clock._now -= HOUR
        run.advance(SECOND)
        run.advance(65 * SECOND)
        assert windows(run) == [(0, 1)]


@pytest.mark.parametrize("method", ["PREVIOUS", "LINEAR"])
def test_a_clock_that_starts_at_1970_leaves_a_gap_unfilled_and_the_run_going(method):
    sql = f"""
    CREATE STREAM s (ts TIMESTAMP, k STRING, v INT);
    SELECT k, window_start, AVG(v) AS n FROM TUMBLE(s, ts, INTERVAL '10' SECOND)
    GROUP BY k, window_start FILL({method})"""
    with virtual(sql) as run:
        run.send("s", row(-1_500_000_000))
        for second in (0, 20):
            until(run, second)
            run.send("s", row(second))
        until(run, 38)
        assert [start for start, _ in windows(run)][-3:] == [0, 10, 20]
        assert "was not filled; the limit is 20,000,000" in run.take("rejected")["reason"].item()


def test_a_clock_that_starts_at_1970_skips_the_quiet_windows_of_a_state():
    sql = """
    CREATE STREAM s (ts TIMESTAMP, k STRING, v INT);
    SELECT k, window_start, duration_where(v > 0) AS n FROM TUMBLE(s, ts, INTERVAL '10' SECOND)
    GROUP BY k, window_start"""
    with virtual(sql) as run:
        run.send("s", row(-1_500_000_000, v=1))
        run.send("s", row(0, v=1))
        until(run, 24)
        run.send("s", row(24, v=0))
        until(run, 38)
        found = windows(run)
        assert (found[0], found[-3:]) == ((-1_500_000_000, 10), [(0, 10), (10, 10), (20, 4)])
        assert "windows was not reported" in run.take("rejected")["reason"].item()

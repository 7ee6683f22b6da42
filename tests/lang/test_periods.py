"""PERIODS, calendar windows and `duration_where`, from each front end and to each dialect."""

from datetime import UTC, datetime

import pytest

import tidegate as tg
from tests.cases.harness import compile_sql
from tests.flows.drawing import draw, file_in, formulas, node, out
from tidegate.diagnostics import ProgramError, RunError
from tidegate.dialects import spark
from tidegate.plan.calendar import parse_period
from tidegate.plan.nodes import Plan
from tidegate.plan.windows import DAY, HOUR

STATES = [
    {"ts": datetime(2024, 1, 3, hour, tzinfo=UTC), "state": state}
    for hour, state in [(5, "RUN"), (8, "STOP"), (23, "RUN")]
]
SHIFTS = [
    {"name": "day", "days": "Mon-Fri", "start": "06:00", "end": "14:00"},
    {"name": "night", "days": "Mon-Fri", "start": "22:00", "end": "06:00"},
]
RUNNING = "duration_where(state = 'RUN') / 3600"
DECLARED = """CREATE STREAM t (ts TIMESTAMP, state STRING, WATERMARK FOR ts AS ts);
    CREATE TABLE shifts (name STRING, days STRING, start STRING, "end" STRING);"""


@pytest.mark.parametrize(
    ("days", "numbers"),
    [
        ("Sat-Mon", [0, 5, 6]),
        ("mon - tue, Friday", [0, 1, 4]),
        ("Wed;Thu Wed", [2, 3]),
        ("Daily", range(7)),
        (None, range(7)),
    ],
)
def test_the_days_of_a_period(days, numbers):
    assert parse_period(days, "22:00", "6:00:00") == [
        (n * DAY + 22 * HOUR, 8 * HOUR) for n in numbers
    ]


@pytest.mark.parametrize(
    "row", [("Mon-", "1:00", "2:00"), (",", "1:00", "2:00"), ("", "24:00", "2:00"), ("", "6", None)]
)
def test_a_period_that_cannot_be_read(row):
    with pytest.raises(ProgramError):
        parse_period(*row)


def test_a_flow(shell):
    shell.write("shifts.csv", "name,days,start,end\nday,Mon-Fri,06:00,14:00\n")
    shell.write("states.csv", "ts,state\n" + "".join("{ts},{state}\n".format(**x) for x in STATES))
    shell.write("shifts.sql", "CREATE TABLE shifts WITH (url = 'shifts.csv');")
    windows = {
        "shift": {"shape": "periods", "timetable": "shifts"},
        "week": {"size": "1 week"},
        "month": {"size": "1 month"},
    }
    nodes = {"t": file_in("states.csv", "ts TIMESTAMP, state STRING")}
    for name, settings in windows.items():
        nodes[name] = node("window", "t", **settings)
        by = ["name"] * (name == "shift")
        nodes[f"per_{name}"] = node("aggregate", name, by=by, results=formulas(h=RUNNING))
        nodes[f"{name}_out"] = out(f"per_{name}", f"{name}.jsonl")
    draw(shell, **nodes)
    found = [shell("run", ".", "--output", f"per_{name}=-").rows for name in windows]
    assert [(row.get("name"), row["window_end"], row["h"]) for (row,) in found] == [
        ("day", "2024-01-03T14:00:00Z", 2),
        (None, "2024-01-08T00:00:00Z", 4 + 4 * 24),
        (None, "2024-02-01T00:00:00Z", 4 + 28 * 24),
    ]


def test_a_chain():
    states, shifts = tg.streams(states=STATES, shifts=SHIFTS)
    per_shift = states.periods(shifts).group_by("name").aggregate(h=RUNNING).collect()
    assert per_shift.select("name", "h").rows() == [("night", 1), ("day", 2), ("night", 7)]
    for size, hours in [("1 week", 4 + 4 * 24), ("1 month", 4 + 28 * 24), ("7 days", 4)]:
        assert states.tumble(size).aggregate(h=RUNNING).collect()["h"].to_list() == [hours]


def test_too_many_quiet_windows_are_refused_at_once():
    query = f"SELECT {RUNNING} FROM TUMBLE(t, ts, '1 ms') GROUP BY window_end"
    with pytest.raises(RunError, match="the limit is 20,000,000"):
        tg.sql(query, t=STATES)


@pytest.mark.parametrize(
    ("query", "refused"),
    [
        ("SELECT * FROM PERIODS(t, ts, shifts)", "PERIODS"),
        ("SELECT * FROM TUMBLE(t, ts, '1 month')", "calendar months"),
        (f"SELECT {RUNNING} FROM TUMBLE(t, ts, '1 day') GROUP BY window_end", "duration_where"),
        (f"SELECT {RUNNING} FROM t", "duration_where"),
    ],
)
def test_no_dialect_takes_them_for_something_else(query, refused, shell):
    steps = Plan({"": compile_sql(DECLARED + query).queries[-1]}).nodes
    assert any(refused in found.message for each in steps if (found := spark.refusal(each, "UTC")))
    shell.write("q.sql", DECLARED + query)
    shell.write("tidegate.toml", 'inputs.t.url = "t.csv"\ninputs.shifts.url = "shifts.csv"')
    shell.write("t.csv", "ts,state\n")
    shell.write("shifts.csv", "name,days,start,end\n")
    exported = shell("export", ".", "--to", "flink", "--out", "job")
    assert (exported.status, refused in exported.err) == (2, True)

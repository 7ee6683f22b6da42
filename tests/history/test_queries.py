"""`tidegate history`."""

import shutil

import duckdb
import polars as pl
import pytest

from tests.history.plant import (
    RULES,
    SETTINGS,
    contents,
    publish,
    reading,
    run_live,
    until_archived,
    wandering,
    with_small_segments,
)
from tests.live.fake import Running
from tidegate.connectors.messages import Messages
from tidegate.plan.windows import DAY
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.clock import WallClock
from tidegate.runtime.history import past
from tidegate.runtime.history.description import describe
from tidegate.storage.entries import Received
from tidegate.storage.folder import StateFolder
from tidegate.storage.journal import Journal
from tidegate.storage.programs import keep_program

INPUT = """CREATE STREAM r (ts TIMESTAMP, machine STRING, value DOUBLE, f AS value * 1.8 + 32,
           WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH (url = 'fake://r');
           CREATE SINK out FROM r WITH (url = 'fake://out');"""
HOURLY = """CREATE FUNCTION hot(x DOUBLE) AS x > least_hot;
            CREATE STREAM hourly AS SELECT machine, window_start, COUNT(*) AS n
            FROM TUMBLE(r, ts, INTERVAL '1' HOUR) WHERE hot(value)
            GROUP BY machine, window_start, window_end;"""


def journalled(shell, feed, *batches):
    """Leave what a run of the project would, without connecting to its broker."""
    project = Project.load([shell.folder], Options())
    with StateFolder.claim(shell.folder / ".tidegate") as folder, Journal(folder) as journal:
        keep_program(folder, journal.end, describe(project, project.compile()))
        for messages in batches:
            journal.append([Received(feed, feed, messages)], WallClock().now())


def test_every_acknowledged_row_is_there_while_the_program_runs(shell, topics, monkeypatch):
    with_small_segments(monkeypatch)
    shell.write("a.sql", INPUT)
    rows = wandering(0, 100)
    with Running(shell.folder).until_listening() as running:
        for count in range(40, 201, 40):
            publish(running, topics["r"], rows[count - 40 : count])
            found = shell("history", "SELECT value FROM R").column("value")
            assert found == [row["value"] for row in rows[:count]]
        until_archived(running, shell.folder)
        files = shell.folder / ".tidegate/history/r/*/*.parquet"
        stored = pl.read_parquet(files)["value"].to_list()
        assert 100 < len(stored) <= 200
        assert stored == found[: len(stored)]
        running.stop()
    assert pl.read_parquet(files)["value"].to_list() == found


def test_derived_streams_need_no_project_and_no_row_is_late(shell, topics, monkeypatch):
    with_small_segments(monkeypatch)
    shell.write("p/a.sql", INPUT + HOURLY)
    shell.write("p/tidegate.toml", "params = { least_hot = 88 }")
    rows = sorted(wandering(1, 150), key=lambda row: row["machine"])
    assert run_live(shell.folder / "p", topics["r"], rows).inputs["r"].accepted == 300
    shutil.move(shell.folder / "p/.tidegate", shell.folder / "state")
    shutil.rmtree(shell.folder / "p")
    query = "SELECT machine, n FROM hourly ORDER BY machine, window_start"
    frame = pl.DataFrame(rows)  # noqa: F841
    oracle = "SELECT machine, count(*) FROM frame WHERE value > 88 GROUP BY 1, ts // 3600 "
    assert [tuple(row.values()) for row in shell("history", query, "--state", "state").rows] == (
        duckdb.sql(oracle + "ORDER BY 1, min(ts)").fetchall()
    )
    assert shell("history", "SELECT max(f) AS f FROM r", "--state", "state").column("f") == [
        max(row["value"] for row in rows) * 1.8 + 32
    ]


@pytest.mark.parametrize(
    ("condition", "minutes", "read"),
    [
        ("ts >= '2024-01-01 00:07' AND value >= 0", [7, 8, 9], 3),
        ("'2024-01-01 00:02' > ts", [0, 1], 3),
        (
            "ts BETWEEN '2024-01-01 00:03' AND TIMESTAMP '2024-01-01' + INTERVAL '4' MINUTE",
            [3, 4],
            2,
        ),
        ("ts < '2024-01-01 00:01' OR ts > '2024-01-01 00:08'", [0, 9], 10),
        ("ts > now() - INTERVAL '1' DAY", [], 0),
    ],
)
def test_a_condition_on_time_spares_the_other_rows(
    shell, topics, monkeypatch, condition, minutes, read
):
    shell.write("a.sql", INPUT)
    run_live(shell.folder, topics["r"], [reading(minute, minute) for minute in range(10)])
    heights, typed = [], past._typed
    monkeypatch.setattr(
        past, "_typed", lambda *given: heights.append(len(given[0])) or typed(*given)
    )
    assert shell("history", f"SELECT value FROM r WHERE {condition}").column("value") == minutes
    assert sum(heights) == read


def test_it_reads_messages_as_the_run_did_and_keeps_no_secret(shell, monkeypatch):
    monkeypatch.setenv("SECRET", "from-the-environment")
    shell.write(
        "a.sql",
        """-- The old password was in-a-comment.
        CREATE STREAM r (ts TIMESTAMP, room STRING, v DOUBLE NOT NULL) WITH (
          url = 'mqtt://user:in-the-url@broker.invalid/home/{room}', fields = { v = 'up.v' },
          where = 'port = 2', drop_duplicates = TRUE);
        CREATE STREAM s (v DOUBLE) WITH (url = 'mqtt://b.invalid/s',
          username = 'u', password = '${SECRET}');
        CREATE SINK o FROM r WITH (url = 'mqtt://b.invalid/o',
          username = 'u', password = 'in-a-sink');""",
    )
    good, other = (b'{"ts": 1704067200, "port": %d, "up": {"v": 3}}' % port for port in (2, 1))
    payloads = [good, good, other, b"{", b'{"ts": 1704067201, "port": 2}']
    again = Messages([good], ["home/attic"], duplicate=True)
    journalled(shell, "r", Messages(payloads, ["home/hall"] * 5), again)
    monkeypatch.delenv("SECRET")
    assert shell("history", "SELECT * FROM r").rows == [
        {"ts": "2024-01-01T00:00:00Z", "room": "hall", "v": 3.0}
    ]
    assert shell("history", "SELECT raw FROM rejected").column("raw") == ["{", payloads[4].decode()]
    kept = b"".join(contents(shell.folder / ".tidegate").values())
    for secret in ("from-the-environment", "in-a-comment", "in-the-url", "in-a-sink", "invalid"):
        assert secret.encode() not in kept


def test_a_device_reads_its_children_and_holds_to_its_enumerations(shell):
    shell.write(
        "a.tide",
        """enumeration State { OPEN, SHUT }
        device Opening { source state as State; }
        device Door extends Opening { }""",
    )
    shell.write("tidegate.toml", '[inputs.Door]\nurl = "mqtt://broker.invalid/{id}"')
    journalled(shell, "Door", Messages([b"open", b"ajar"], ["d1", "d2"]))
    assert shell("history", "SELECT id, state FROM Opening").rows == [{"id": "d1", "state": "OPEN"}]


def test_older_rows_fit_the_newest_columns_or_are_named(shell):
    template = "CREATE STREAM r (ts TIMESTAMP, {}) WITH (url = 'mqtt://broker.invalid/r');"
    shell.write("a.sql", template.format("a BIGINT, b DOUBLE"))
    journalled(shell, "r", Messages([b'{"ts": 1704067200, "a": 1, "b": 1.5}']))
    shell.write("a.sql", template.format("A DOUBLE, b BIGINT, c STRING"))
    journalled(shell, "r", Messages([b'{"ts": 1704067260, "a": 2.5, "b": 2, "c": "x"}']))
    assert shell("history", "SELECT a, c FROM r").rows == [
        {"a": 1, "c": None},
        {"a": 2.5, "c": "x"},
    ]
    assert (
        "older rows of `r` have a `b` that is no BIGINT" in shell("history", "SELECT b FROM r").err
    )
    assert shell("history", "SELECT b FROM r WHERE ts > '2024-01-01 00:00:30'").column("b") == [2]


def test_a_table_is_as_it_was_last_read(shell, topics):
    shell.write(
        "a.sql",
        INPUT
        + """CREATE TABLE t (machine STRING, site STRING) WITH (url = 't.csv');
        CREATE SINK sited WITH (url = 'fake://s') AS SELECT site FROM r JOIN t USING (machine);""",
    )
    for rows, sites in (("m1,old\n", ["old"]), ("m1,new\n", ["new"]), ("", [])):
        shell.write("t.csv", f"machine,site\n{rows}")
        run_live(shell.folder, topics["r"], [reading(0, 1)])
        query = "SELECT DISTINCT site FROM r JOIN t USING (machine)"
        assert shell("history", query).column("site") == sites


def test_it_has_alarms_and_actions(shell, topics):
    shell.write("a.tide", RULES)
    shell.write("tidegate.toml", SETTINGS)
    run_live(shell.folder, topics["t"], [reading(0, 95), reading(3, 95), reading(4, 70)])
    assert shell("history", "SELECT state FROM alarms").column("state") == ["raised", "cleared"]
    sent = shell("history", "SELECT action, args FROM actions WHERE status = 'sent'").rows
    assert sent == [{"action": "Start", "args": {"speed": 2}}, {"action": "Stop", "args": {}}]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["CREATE STREAM x WITH (url = 'own.csv'); SELECT * FROM x"], "a single SELECT"),
        (["CREATE SINK x FROM r WITH (url = 'copy.csv')"], "a single SELECT"),
        (["SELECT 1; SELECT 2"], "a single SELECT"),
        ([""], "a single SELECT"),
        (['SELECT * FROM "own.csv"'], "history has no stream `own.csv`"),
        (["SELECT * FROM read_csv('own.csv')"], "read_csv"),
        (["SELECT * FROM alarm"], "did you mean `alarms`"),
        (["SELECT * FROM nowhere"], "history has no stream"),
        (["SELECT valu FROM r"], "did you mean `value`"),
        (["SELECT * FROM doubled"], "needs its project"),
        (["SELECT 1", "--state", "nowhere"], "no state folder at nowhere"),
        (["SELECT 1", "-o", "fake://out"], "sends nothing"),
        (["SELECT 1", "-o", ".tidegate/format.json"], "inside the state folder"),
    ],
)
def test_mistakes(shell, topics, arguments, said):
    shell.write("own.csv", "a\n1\n")
    shell.write("a.sql", INPUT + "CREATE STREAM doubled AS SELECT twice(value) FROM r;")
    shell.write(
        "f.py", "import tidegate as tg\n@tg.function\ndef twice(x: float) -> float: return x"
    )
    journalled(shell, "r")
    before = contents(shell.folder)
    done = shell("history", *arguments)
    assert (done.status, done.out) == (2, "")
    assert said in done.err
    assert contents(shell.folder) == before


def test_a_run_applies_retain_and_recovers_without_what_it_removed(shell, topics, monkeypatch):
    now, ahead = WallClock.now, [0]
    monkeypatch.setattr(WallClock, "now", lambda self: now(self) + ahead[0] * DAY)
    shell.write("a.sql", INPUT)
    shell.write("tidegate.toml", '[retain]\nR = "2 days"')
    for day in range(6):
        ahead[0] = day
        assert run_live(shell.folder, topics["r"], [reading(day, day)]).inputs["r"].read == day + 1
    assert shell("history", "SELECT value FROM r").column("value") == [3, 4, 5]
    assert len(list((shell.folder / ".tidegate/history/status").iterdir())) == 6


@pytest.mark.parametrize(
    ("setting", "said"),
    [
        ("retain = 30", "in quotes"),
        ('retain = "soon"', "not a length of time"),
        ('[retain]\nalarm = "forever"', "did you mean `alarms`"),
    ],
)
def test_mistakes_in_retain(shell, topics, setting, said):
    shell.write("a.sql", INPUT)
    shell.write("tidegate.toml", setting)
    done = shell("check", ".")
    assert (done.status, said in done.err, "tidegate.toml:" in done.err) == (2, True, True)


def test_a_device_has_its_declared_attributes_although_its_design_needs_python(shell):
    design = """device Probe { attribute hall as String; source v as Float; action Off { } }
                stream Doubled { v : Float }
                stream Doubling { from Probe create Doubled(twice(v)) }"""
    shell.write("a.tide", design)
    shell.write("a.sql", "SELECT * FROM Doubled")
    shell.write(
        "f.py", "import tidegate as tg\n@tg.function\ndef twice(x: float) -> float: return 2 * x"
    )
    settings = """devices.Probe.instances = [{ id = "a", hall = "north" }]
                  inputs.Probe = { url = "sim://?every=1 hr" }"""
    shell.write("tidegate.toml", settings)
    assert len(shell("simulate", ".", "--for", "2 hr", "--state", "kept").rows) == 2
    halls = shell("history", "SELECT hall FROM Probe", "--state", "kept").column("hall")
    assert halls == ["north"] * 2
    assert "needs its project" in shell("history", "SELECT * FROM Doubled", "--state", "kept").err

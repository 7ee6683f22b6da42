"""Alarms on each kind of stream."""

import json
from decimal import Decimal

import pytest

from tests.commands import at, shared_data
from tests.lang.designs import compile_design
from tests.rules.playing import Player, of, play, seconds
from tidegate.engines.embedded.steps.rules.step import RulesStep

T = "stream T { ts : Timestamp  k : String  v : Float }\n"
SENSOR = "device Sensor { attribute room as String; source v as Float; }\n"


def readings(*rows):
    return of("T", "ts k v", *rows)


@pytest.mark.parametrize(
    ("file", "lines", "raises"),
    [
        ("birmingham_parking", "per SystemCodeNumber when Occupancy / Capacity >= 0.95", 316),
        (
            "birmingham_parking",
            "per SystemCodeNumber when Occupancy / Capacity >= 0.95 "
            "until Occupancy / Capacity < 0.85",
            287,
        ),
        ("machine_temperature", "when value < 50", 29),
        ("machine_temperature", "when value < 50 until value > 60", 6),
        ("ambient_temperature", "when silent 3 hr", 8),
    ],
)
def test_known_counts_in_real_files(shell, file, lines, raises):
    shell.write("a.tide", f"alarm A {{ from data {lines} }}")
    source = f"data={shared_data(f'{file}.csv')}"
    done = shell("run", "a.tide", "--input", source, "--output", "alarms=-")
    assert done.column("state").count("raised") == raises


def test_a_policy_fires_for_every_matching_row_of_a_real_file(shell):
    log = "action Note { value : Float } device Log { action Note; }"
    shell.write("a.tide", log + "policy P { from data when value < 50 execute Log.Note(value) }")
    source = f"data={shared_data('machine_temperature.csv')}"
    done = shell("run", "a.tide", "--input", source, "--output", "actions=-")
    assert len(set(done.column("id"))) == 685
    assert set(done.column("status")) == {"dry-run"}


def test_hysteresis_gives_one_raise_and_one_clear():
    catalog = compile_design(T + "alarm A { from T when v > 30 until v < 28 }")
    rows = readings(*((n, "a", v) for n, v in enumerate([31, 29.9, 30.1, 29.8, 27])))
    assert play(catalog, rows).changes == [(0, "A", None, "raised"), (4, "A", None, "cleared")]


def test_the_end_of_a_file_fires_what_is_due_by_its_last_row_and_no_more():
    rules = """alarm Hot { from warm per k when v > 1 for 10 s }
        alarm Dead { from warm per k when silent 10 s }"""
    catalog = compile_design(T + rules, "CREATE STREAM warm AS SELECT k, v FROM T WHERE v > 0;")
    played = play(catalog, readings((0, "a", 2), (1, "b", 2), (10, "c", 0)), delay=5)
    assert played.changes == [(10, "Hot", "a", "raised")]


def test_declared_devices_that_never_speak_are_silent_from_the_first_row():
    rules = """alarm Dead { from Sensor per id when silent 10 s }
        alarm Dark { from Sensor per room when silent 10 s }"""
    catalog = compile_design(SENSOR + rules, bound=["Sensor.instances"])
    declared = of("Sensor.instances", "id room", ("s1", "a"), ("s2", "a"), ("s3", "b"))
    rows = of("Sensor", "ts id", (100, "s1"), (108, "s1"), (115, "s1"), (116, "s2"))
    assert play(catalog, declared + rows).changes == [
        (110, "Dead", "s2", "raised"),
        (110, "Dead", "s3", "raised"),
        (110, "Dark", "b", "raised"),
        (116, "Dead", "s2", "cleared"),
    ]


def test_a_windowed_query_need_not_select_its_time():
    sql = """CREATE STREAM means AS SELECT k, AVG(v) AS mean
        FROM TUMBLE(T, ts, INTERVAL '10' SECOND) GROUP BY k, window_start, window_end;"""
    catalog = compile_design(T + "alarm A { from means per k when mean > 5 for 20 s }", sql)
    rows = readings((1, "a", 9), (2, "b", 9), (11, "a", 9), (12, "b", 1), (45, "a", 1))
    assert play(catalog, rows).changes == [(30, "A", "a", "raised"), (50, "A", "a", "cleared")]


def test_an_alarm_can_watch_other_alarms():
    rules = """alarm Hot { from T per k when v > 1 }
        alarm Long { from alarms as a per a.key when a.state = 'raised' for 10 s }"""
    rows = readings((0, "a", 2), (1, "b", 2), (5, "b", 0), (30, "a", 0))
    changes = play(compile_design(T + rules), rows).changes
    assert [change for change in changes if change[1] == "Long"] == [
        (10, "Long", "a", "raised"),
        (30, "Long", "a", "cleared"),
    ]


def test_keys_of_several_parts_never_collide():
    catalog = compile_design(T + "alarm A { from T per k, substr(k, 1, 1), v > 0 when true }")
    played = play(catalog, readings((0, "a/b", 1), (0, "\\N", 1), (0, None, 1)))
    assert [row["key"] for row in played.alarms] == [
        "a\\/b/a/true",
        "\\\\N/\\\\/true",
        "\\N/\\N/true",
    ]


def test_evidence_is_what_the_rule_read():
    rules = "alarm A { from T per k when v > 1 for 5 s } alarm B { from T when silent 5 s }"
    played = play(compile_design(T + rules), readings((0, "a", 2), (1, "a", 3), (9, "b", None)))
    assert [json.loads(row["evidence"]) for row in played.alarms] == [
        {"ts": at(1)},
        {"ts": at(9)},
        {"k": "a", "v": 3},
    ]


def test_a_rule_can_read_rejected_rows(shell):
    shell.write("a.tide", T + "alarm Bad { from rejected per input when reason LIKE '%v%' }")
    good = [{"ts": at(n), "v": 1} for n in range(5)]
    shell.write("t.jsonl", [*good, {"ts": at(6), "v": "warm"}])
    done = shell("run", "a.tide", "--input", "T=t.jsonl", "--output", "alarms=-")
    assert [(row["key"], row["state"]) for row in done.rows] == [("T", "raised")]


def test_a_row_that_fails_in_one_rule_is_rejected_and_others_still_see_it(shell):
    rules = "alarm Ratio { from T when 1 / v > 9 } alarm Zero { from T when v = 0 }"
    shell.write("a.tide", T + rules)
    shell.write("t.jsonl", [{"ts": at(n), "v": v} for n, v in enumerate([1, 1, 1, 0])])
    outputs = ("--output", "alarms=-", "--output", "rejected=bad.jsonl")
    assert shell("run", "a.tide", "--input", "T=t.jsonl", *outputs).column("alarm") == ["Zero"]
    assert json.loads(shell.read("bad.jsonl"))["reason"].endswith("in the rule Ratio")


def test_acknowledgements_take_their_turn_among_the_rows_of_a_round():
    player = Player(compile_design(T + "alarm A { from T per k when v > 1 for 2 s }"))
    rows = [
        row for _, row in readings((0, "a", 2), (3, "b", 0), (6, "a", 0), (7, "a", 2), (9, "b", 0))
    ]
    acks = [{"time": time, "alarm": "A", "key": "a"} for time in (2, 4, 5, 20, 21)]
    frames = {
        "T": player.frame("T", rows),
        "acknowledgements": player.frame("acknowledgements", acks),
    }
    assert seconds(player.engine.step(frames).outputs["alarms"], "time")[
        "time", "state"
    ].rows() == [
        (2, "raised"),
        (4, "acknowledged"),
        (6, "cleared"),
        (9, "raised"),
        (21, "acknowledged"),
    ]


def test_conditions_keys_and_evidence_of_any_type():
    sql = """CREATE STREAM S (ts TIMESTAMP, up BOOLEAN, d DECIMAL(5, 2), tags ARRAY<STRING>,
        WATERMARK FOR ts AS ts);
        CREATE STREAM V AS SELECT ts, up, d, tags, named_struct('x', 1) AS s FROM S;"""
    rule = (
        "alarm A { from V per s, CAST(ts AS DATE) when up AND d > 1.5 AND 'a' = ANY(tags) for 1 s }"
    )
    rows = [(0, True, Decimal(2), ["a"]), (0, None, Decimal(2), ["a"]), (5, False, None, None)]
    played = play(compile_design(rule, sql), of("S", "ts up d tags", *rows))
    key = '{"x":1}/2024-01-01'
    assert played.changes == [(1, "A", key, "raised"), (5, "A", key, "cleared")]
    assert json.loads(played.alarms[0]["evidence"])["tags"] == ["a"]


def test_a_row_whose_key_fails_is_rejected():
    rules = "alarm A { from T per CAST(k AS INT) when v > 1 } alarm B { from T when v > 1 }"
    played = play(compile_design(T + rules), readings((0, "x", 2), (1, "7", 2)))
    assert played.changes == [(0, "B", None, "raised"), (1, "A", "7", "raised")]
    assert list(played.rejected) == [0]


def test_keys_with_nothing_to_remember_are_forgotten():
    player = Player(compile_design(T + "alarm A { from T per k when v > 1 }"))
    player.play(readings(*((n, f"k{n}", 0) for n in range(60_000))), [5_000], end=False)
    (step,) = (each for each in player.engine.steps.values() if isinstance(each, RulesStep))
    assert len(step.book.lanes[0].keys) < 25_000


def test_a_rule_reads_a_context_and_a_stream_with_no_time(shell):
    design = """structure Warmth { room as String; mean as Float; }
        context Rooms as Warmth[] { when periodic v from Sensor <10 s> always publish; }
        alarm Stuffy { from Rooms per room when mean > 5 for 10 s }
        alarm Odd { from plain when x % 2 = 1 }"""
    shell.write("a.tide", SENSOR + design)
    shell.write(
        "a.sql",
        """CREATE STREAM Rooms AS SELECT room, AVG(v) AS mean
        FROM TUMBLE(Sensor, ts, INTERVAL '10' SECOND) GROUP BY room, window_start, window_end;""",
    )
    values = [(1, 9), (11, 9), (21, 0)]
    shell.write("s.jsonl", [{"ts": at(n), "id": "s", "room": "a", "v": v} for n, v in values])
    shell.write("p.csv", "x\n2\n3\n")
    inputs = ("--input", "Sensor=s.jsonl", "--input", "plain=p.csv")
    rows = shell("run", ".", *inputs, "--output", "alarms=-").rows
    assert [(row["time"], row["alarm"], row["state"]) for row in rows] == [
        (None, "Odd", "raised"),
        (at(20), "Stuffy", "raised"),
        (at(30), "Stuffy", "cleared"),
    ]


def test_a_listed_device_that_is_absent_from_a_file_is_silent(shell):
    shell.write("a.tide", SENSOR + "alarm Dead { from Sensor per id when silent 1 min }")
    shell.write("tidegate.toml", '[devices.Sensor]\ninstances = "all.csv"\n')
    shell.write("all.csv", "id,room\ns1,a\ns2,b\n")
    shell.write("s.jsonl", [{"ts": at(n), "id": "s1", "v": 1} for n in (0, 40, 80)])
    rows = shell("run", ".", "--input", "Sensor=s.jsonl", "--output", "alarms=-").rows
    assert [(row["time"], row["key"]) for row in rows] == [(at(60), "s2")]

"""What contexts give one another, SQL and controllers."""

import json

import polars as pl
import pytest

from tests.contexts.scripted import Scenario, Script, at, controller
from tidegate.diagnostics import ProgramError, RunError
from tidegate.engines.embedded import Engine
from tidegate.engines.embedded.steps.contexts import latest

HOUR = 3600
FREE = "structure Free { lot as String; count as Integer; }"
LEVELS = f"""{FREE}
context Levels as Free[] {{
  when periodic level from Sensor <10 s> max age <10 s> grouped by lot always publish;
}}
"""
IN_SQL = LEVELS.replace("always publish;", "always publish; when required;")
SENSORS = {"Sensor": [(1, "a", "n", 1), (2, "b", "s", 2), (12, "a", "n", 3), (35, "a", "n", 4)]}
FREE_TYPE = pl.List(pl.Struct({"lot": pl.String, "count": pl.Int64}))
SUMS = """
CREATE STREAM Levels AS SELECT {} lot, SUM(level) AS count
FROM TUMBLE(Sensor, ts, INTERVAL '10' SECOND) GROUP BY lot, window_start, window_end;
"""


def levels():
    def answer(call):
        return [([{"lot": lot, "count": count} for lot, count in call.rows],)]

    return Script(answer, {"value": FREE_TYPE})


def reader(contract, **scripts):
    design = f"{LEVELS} context C as String {{ {contract} always publish; }}"
    return Scenario(design, {"Levels": levels(), "C": Script(), **scripts}, SENSORS)


def test_an_array_is_a_row_for_each_element():
    scenario = Scenario(LEVELS, {"Levels": levels()}, SENSORS, "SELECT * FROM Levels")
    assert scenario.plan.outputs["result"].schema.names == ("time", "lot", "count")
    assert scenario.rows() == [[10, "n", 1], [10, "s", 2], [20, "n", 3], [40, "n", 4]]


def test_an_empty_publication_is_an_activation(tmp_path):
    assert [rows for _, rows, _ in reader("when provided Levels").calls(tmp_path)] == [
        [[10, [["n", 1], ["s", 2]]]],
        [[20, [["n", 3]]]],
        [[30, []]],
        [[40, [["n", 4]]]],
    ]


def test_a_publication_is_in_the_every_that_it_ends(tmp_path):
    calls = reader("when provided Levels grouped every <20 s>").calls(tmp_path)
    assert [(time, [row[0] for row in rows]) for time, rows, _ in calls] == [
        (20, [10, 20]),
        (40, [30, 40]),
    ]


def test_a_context_is_sampled_like_a_device(tmp_path):
    calls = reader("when periodic Levels <5 s>").calls(tmp_path)
    sampled = [(time, rows[0][0]) for time, rows, _ in calls]
    assert sampled == [(10, 10), (15, 10), (20, 20), (25, 20), (30, 30), (35, 30), (40, 40)]


def test_elements_are_grouped_by_a_computed_key_and_mapped_to_another(tmp_path):
    contract = (
        "when provided Levels grouped by upper(lot) every <20 s> with map as <String, Integer>"
    )
    script = Script(map=lambda key, free: [(f"{free[1] % 2}", free[1]), (key, 0)])
    assert [rows for _, rows, _ in reader(contract, C=script).calls(tmp_path)] == [
        [["0", 2], ["1", 1], ["1", 3], ["N", 0], ["N", 0], ["S", 0]],
        [["0", 4], ["N", 0]],
    ]


def test_an_element_whose_key_fails_is_reported_and_leaves_the_others():
    scenario = reader("when provided Levels grouped by 6 / (count - 1)")
    assert scenario.result().failed == 1
    assert scenario.calls()[0][1] == [[6.0, ["s", 2]]]


@pytest.mark.parametrize(
    "source",
    [
        "Levels",
        "(SELECT count, time FROM Levels WHERE count > 0)",
        "(SELECT time, MAX(count) OVER (PARTITION BY count ORDER BY time) AS count FROM Levels)",
    ],
)
def test_a_publication_is_in_the_sql_window_that_it_ends(source, tmp_path):
    sql = f"""
    CREATE STREAM seen AS SELECT * FROM {source};
    SELECT window_end, SUM(count) FROM TUMBLE(seen, time, INTERVAL '20' SECOND) GROUP BY window_end
    """
    ticks = [(19.999, "a", "n", None), (20, "a", "n", None), (20.002, "a", "n", None)]
    rows = {"Sensor": sorted(SENSORS["Sensor"] + ticks)}
    assert Scenario(LEVELS, {"Levels": levels()}, rows, sql).rows(tmp_path) == [[20, 6], [40, 4]]


def test_rows_of_a_hop_are_in_the_windows_that_they_end():
    sql = "SELECT window_end FROM HOP(Levels, time, INTERVAL '10' SECOND, INTERVAL '20' SECOND)"
    scenario = Scenario(LEVELS, {"Levels": levels()}, SENSORS, f"{sql} WHERE count = 4")
    assert scenario.rows() == [[40], [50]]


def test_the_row_that_closes_a_period_closes_all_that_follows_from_it():
    sql = "SELECT COUNT(*) FROM TUMBLE(C, time, INTERVAL '10' SECOND) GROUP BY window_end"
    contract = "when provided Levels grouped every <10 s> always publish;"
    design = f"{LEVELS} context C as String {{ {contract} }}"
    rows = {"Sensor": [(1, "a", "n", 1), (9.999, "a", "n", 2)]}
    scenario = Scenario(design, {"Levels": levels(), "C": Script()}, rows, sql, delay=0)
    outcome = Engine(scenario.plan, scenario.feeds).step(scenario.frames)
    assert outcome.outputs["result"].rows() == [(1,)]


@pytest.mark.parametrize("selected", ["", "window_end AS time,", "window_start,", "window_time,"])
def test_a_sql_stream_publishes_at_the_end_of_its_window(selected, tmp_path):
    design = f"{IN_SQL} context C as String {{ when provided Levels always publish; }}"
    sql = SUMS.format(selected)
    visible = Scenario(design, {"C": Script()}, SENSORS, f"{sql} SELECT * FROM Levels")
    assert visible.plan.outputs["result"].schema.names == ("time", "lot", "count")
    assert visible.rows() == [[10, "n", 1], [10, "s", 2], [20, "n", 3], [40, "n", 4]]
    calls = visible.of(visible.catalog.stream("C")).calls(tmp_path)
    assert [(time, len(rows[0][1])) for time, rows, _ in calls] == [(10, 2), (20, 1), (40, 1)]


def test_get_sees_the_last_publication_at_or_before_its_time(tmp_path):
    design = (
        f"{IN_SQL} context C as String {{ when provided co from Gauge get Levels always publish; }}"
    )
    gauges = [(time, "g", "n", 0) for time in (9, 10, 19, 20, 39, 50)]
    sql = SUMS.format("") + "SELECT * FROM C"
    calls = Scenario(design, {"C": Script()}, {**SENSORS, "Gauge": gauges}, sql).calls(tmp_path)
    assert [[row[0] for row in pulled[0]] for *_, pulled in calls] == [
        [],
        [10],
        [10],
        [20],
        [20],
        [40],
    ]


def test_an_indexed_context_has_a_last_publication_for_each_index(tmp_path):
    design = """
    context Last as Integer indexed by lot as String {
      when provided level from Sensor always publish; when required;
    }
    context C as String { when periodic Last <20 s> get Last always publish; }
    """
    sql = "CREATE STREAM Last AS SELECT lot, level FROM Sensor; SELECT * FROM C"
    first, last = [[12, "n", 3], [2, "s", 2]], [[35, "n", 4], [2, "s", 2]]
    calls = Scenario(design, {"C": Script()}, SENSORS, sql).calls(tmp_path)
    assert calls == [(20, first, [first]), (40, last, [last])]


def test_rows_of_one_instant_are_one_array(tmp_path):
    design = """
    context Whole as Integer[] { when provided level from Sensor always publish; }
    context C as String { when provided Whole always publish; }
    """
    sql = "CREATE STREAM Whole AS SELECT level FROM Sensor; SELECT * FROM C"
    rows = {"Sensor": [(1, "a", "n", 1), (1, "b", "n", 2), (2, "a", "n", 3)]}
    calls = Scenario(design, {"C": Script()}, rows, sql).calls(tmp_path)
    assert [rows for _, rows, _ in calls] == [[[1, [1, 2]]], [[2, [3]]]]


def test_a_context_reads_any_stream():
    design = (
        "context C as String { when provided sums grouped by lot every <20 s> always publish; }"
    )
    sql = SUMS.format("").replace("Levels", "sums") + "SELECT * FROM C"
    assert Scenario(design, {"C": Script()}, SENSORS, sql).calls() == [
        (20, [["n", ["n", 1]], ["n", ["n", 3]], ["s", ["s", 2]]], []),
        (40, [["n", ["n", 4]]], []),
    ]


def test_when_required_runs_only_when_pulled_and_after_what_came_before(tmp_path):
    design = """
    context Usage as Integer { when periodic level from Sensor <10 s> no publish; when required; }
    context C as String { when provided co from Gauge get Usage always publish; }
    """
    usage = Script(lambda call: [(call.number,)] * call.contract, {"value": pl.Int64})
    rows = {**SENSORS, "Gauge": [(5, "g", "n", 0), (20, "g", "n", 0)]}
    calls = Scenario(design, {"Usage": usage, "C": Script()}, rows).calls(tmp_path)
    assert [pulled for *_, pulled in calls] == [[[[5, 1]]], [[[20, 4]]]]
    assert {call.time for call in usage.calls if call.contract} == {5, 20}


def test_a_controller_commands_the_instances_known_by_then(tmp_path):
    design = f"""{LEVELS}
    action Show {{ show(text as String); }}
    device Panel {{ attribute lot as String; action Show; }}
    controller Panels {{ when provided Levels do Show on Panel; }}
    """

    def answer(call):
        ids = [json.dumps({"id": name}) for name, _ in call.instances["Panel"]]
        return [("Panel", "show", selector, "{}") for selector in ids * 2]

    rows = {**SENSORS, "Panel": [(0, "p", "n"), (30, "p", "n"), (36, "q", "n")]}
    scenario = Scenario(
        design, {"Levels": levels(), "Panels": controller(answer)}, rows, "SELECT 1"
    )
    names = scenario.catalog.requests.schema.names
    requests = [
        dict(zip(names, row, strict=True))
        for row in scenario.of(scenario.catalog.requests).rows(tmp_path)
    ]
    sent = [(each["time"], each["instance"]) for each in requests]
    assert sent[:2] == [(10, "p"), (10, "p")]
    assert sent[-4:] == [(40, "p"), (40, "q"), (40, "p"), (40, "q")]
    assert len({each["cause"] for each in requests}) == len(requests)
    assert json.loads(requests[-1]["evidence"])["value"] == [{"lot": "n", "count": 4}]


def test_days_follow_the_clocks():
    design = "context C as String { when periodic level from Sensor <24 hr> always publish; }"
    rows = {"Sensor": [(HOUR, "a", "n", 1), (60 * HOUR, "a", "n", 2)]}
    calls = Scenario(design, {"C": Script()}, rows, zone="Europe/London").calls()
    assert [time / HOUR for time, *_ in calls] == [24, 47, 71]


def test_a_reading_with_no_key_is_rejected():
    rows = {"Sensor": [(1, "a", None, 1), (2, "b", None, None), (3, "c", "n", 3)]}
    scenario = Scenario(LEVELS, {"Levels": levels()}, rows, "SELECT * FROM Levels")
    assert scenario.rows() == [[10, "n", 3]]
    assert scenario.result().rejected == {("Sensor", 1)}


def test_a_stray_timestamp_is_refused_by_name():
    rows = {"Sensor": [(1, "a", "n", 1), (10**11, "a", "n", 1)]}
    with pytest.raises(RunError, match=r"`Levels` would run for 9,999,999,999 .* is 250,000"):
        Scenario(LEVELS, {"Levels": levels()}, rows, "SELECT * FROM Levels").rows()


def test_a_context_with_no_code_plans_and_does_not_run():
    scenario = Scenario(LEVELS, {}, SENSORS, "SELECT * FROM Levels")
    with pytest.raises(ProgramError, match="`Levels` has no code"):
        scenario.rows()


def test_a_step_is_another_when_its_code_is():
    def node(identity):
        scripts = {"Levels": Script(identity=identity)}
        return Scenario(LEVELS, scripts, {}, "SELECT * FROM Levels").plan.outputs["result"]

    assert node("one") == node("one") != node("another")


@pytest.mark.parametrize(
    ("contract", "matters"),
    [
        ("when periodic level from Sensor <1 s> grouped by lot every <2 s>", False),
        ("when periodic level from Sensor <1 s> get co from Gauge", False),
        ("when periodic co from Gauge <1 s> get level from Sensor", True),
        ("when provided level from Sensor", True),
    ],
)
def test_a_file_is_sorted_only_where_its_order_can_show(contract, matters):
    design = f"context C as String {{ {contract} always publish; }}"
    scenario = Scenario(design, {"C": Script()}, {"Sensor": [], "Gauge": []})
    assert Engine(scenario.plan, scenario.feeds).needs_order("Sensor") == matters


def test_a_reading_does_not_wait_for_the_watermark():
    design = "context C as String { when provided level from Sensor always publish; }"
    scenario = Scenario(design, {"C": Script()}, SENSORS, delay=3600)
    outcome = Engine(scenario.plan, scenario.feeds).step(scenario.frames)
    assert outcome.outputs["result"]["time"].to_list() == [at(1), at(2), at(12), at(35)]


def test_an_indexed_source_has_a_latest_value_for_each_index(tmp_path):
    design = f"""{FREE}
    device Sign {{ source shown as Free indexed by line as Integer; }}
    context C as String {{ when periodic shown from Sign <10 s> always publish; }}
    """
    shown = [(1, 2, "n"), (2, 1, "s"), (11, 2, "e")]
    rows = {"Sign": [(time, "a", {"lot": lot, "count": 0}, line) for time, line, lot in shown]}
    calls = Scenario(design, {"C": Script()}, rows).calls(tmp_path)
    assert [rows for _, rows, _ in calls] == [
        [[2, "a", 1, ["s", 0]], [1, "a", 2, ["n", 0]]],
        [[2, "a", 1, ["s", 0]], [11, "a", 2, ["e", 0]]],
    ]


def test_a_publication_is_in_the_processing_window_that_it_ends():
    design = f"""{LEVELS}
    stream Total {{ total : Integer }}
    stream Sums {{ from Levels as l create Total(sum(l.count)) window 20 seconds }}
    """
    scenario = Scenario(design, {"Levels": levels()}, SENSORS, "SELECT total FROM Sums")
    assert scenario.rows() == [[6], [4]]


def churning(contract, count, delay=None):
    """Each second a new instance speaks once, and now and then one that has long been silent."""
    rows = [(n, f"s{n if n % 7 else n // 7}", "n", n) for n in range(count)]
    design = f"context C as String {{ when periodic {contract} always publish; }}"
    return Scenario(design, {"C": Script()}, {"Sensor": rows, "Gauge": rows}, delay=delay)


AGEING = "level from Sensor <20 s> max age <30 s>"
AGEING_BOTH = f"{AGEING} get co from Gauge grouped by lot"


@pytest.mark.parametrize("contract", [AGEING, AGEING_BOTH])
def test_max_age_frees_the_values_of_instances_that_have_gone(contract):
    scenario = churning(contract, 4000, delay=5)
    engine = Engine(scenario.plan, scenario.feeds)
    for start in range(0, 4000, 100):
        engine.step({name: rows.slice(start, 100) for name, rows in scenario.frames.items()})
    held = [rows.height for name, rows in engine.snapshot().items() if name.endswith("/latest")]
    assert 0 < max(held) < 1500
    assert not scenario.catalog.stream("C").unbounded_state


@pytest.mark.parametrize("delay", [None, 45])
def test_freeing_instances_changes_no_sample(delay, monkeypatch, tmp_path):
    scenario = churning(AGEING_BOTH, 120, delay)
    with_all_kept = scenario.run(scenario.plan)
    monkeypatch.setattr(latest, "_FEWEST_SWEPT", 1)
    assert scenario.result(tmp_path) == with_all_kept

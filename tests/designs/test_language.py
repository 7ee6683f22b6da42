import subprocess
import sys
from datetime import timedelta

import pytest

from tests.lang.designs import compile_design, mistakes_in_design
from tidegate.catalog.design_types import spelt
from tidegate.plan.nodes import Plan, Scan
from tidegate.plan.windows import MINUTE, SECOND

SENSOR = """
enumeration Room { hall, attic }
action Switch { on(level as Integer); off(); }
device Meter { attribute room as Room; source watts as Float; }
device Probe { attribute room as Room; source celsius as Float; }
device Lamp { attribute room as Room; action Switch; }
structure Load { room as Room; watts as Float; }
context Loads as Load[] { when periodic watts from Meter <1 min> always publish; when required; }
"""


def contract(text, head="context X as Float"):
    return compile_design(f"{SENSOR} {head} {{ {text} }}").design.components["X"].contracts[0]


@pytest.mark.parametrize(
    "period", ["<10 min>", "10 minutes", "<600 s>", "10min", "< 9 min 60 sec >", "<pace>"]
)
def test_a_period_has_many_spellings(period):
    found = contract(
        f"when periodic watts from Meter {period} no publish",
        "param pace = 10 m context X as Float",
    )
    assert found.period == 10 * MINUTE


def test_the_extensions_of_diaswarm():
    found = contract(
        "when periodic watts from Meter <1 min> max age <1 hr> get celsius from Probe "
        "grouped by upper(room) every <10 min> with map as <Integer, Load[]> get Loads no publish"
    )
    assert (found.grouping.names, spelt(found.grouping.type)) == ((), "String")
    assert (spelt(found.map_key), spelt(found.map_value), found.reduced) == (
        "Integer", "Load[]", None
    )  # fmt: skip
    assert [each.name for each in (*found.sampled, None, *found.pulled) if each] == [
        "Probe", "Loads"
    ]  # fmt: skip
    assert (len(found.sampled), found.max_age) == (1, 60 * MINUTE)

    found = contract(
        "when provided Loads grouped by room with reduce as Float do Switch on Lamp", "controller X"
    )
    assert (spelt(found.grouping.type), found.map_value) == ("Room", None)


def test_the_two_spellings_mix_and_keywords_are_soft():
    design = compile_design("""
        // a comment with 'one quote
        STRUCTURE stream { from : String, ^when as Long[]  window: Timestamp; }
        enumeration State { on, off, half-open, 'not set' }
        action Note { text : String }
        device Base { attribute id as String; source value as stream indexed by at as State }
        component Unit extends base { max : Float  source get : State  endpoint { action note } };
    """).design
    assert [each.name for each in design.types["stream"].members] == ["from", "when", "window"]
    assert design.types["State"].values == ("on", "off", "half-open", "not set")
    unit = design.devices["Unit"]
    assert unit.rows.schema.names == ("ts", "id", "max", "value", "get", "at")
    assert (unit.parent, [method.name for method in unit.methods]) == ("Base", ["Note"])


def test_the_lines_of_a_rule_come_in_any_order():
    lines = [
        "from Meter as m", "per m.room", "when m.watts > 5 for 1 min", "until m.watts < 2",
        "cooldown <30 s>", "execute Lamp[room = m.room].on(3)", "on clear execute Lamp.off()",
    ]  # fmt: skip
    first, second = (
        compile_design(f"{SENSOR} alarm A {{ {' '.join(order)} }}").rules["A"]
        for order in (lines, lines[::-1])
    )
    assert first.version == second.version
    assert {command.action for command in first.commands} == {"on", "off"}


def test_silent_for_is_silence_unless_a_column_has_that_name():
    def version(field, when):
        text = f"stream S {{ {field} : Boolean }} alarm A {{ from S when {when} }}"
        return compile_design(text).rules["A"].version

    assert version("x", "silent for 3 hr") == version("x", "silent 3 hr")
    assert version("silent", "silent for 3 hr") != version("silent", "silent 3 hr")


def test_params_and_functions_serve_both_languages():
    tide = SENSOR + "param limit = 8.0 param hold = 30 s param room_name = 'hall'\n"
    tide += "alarm High { from big when twice(watts) > limit for hold }"
    sql = """
        CREATE FUNCTION twice(x) AS 2 * x;
        CREATE STREAM big AS SELECT * FROM meter WHERE watts > limit;
        SELECT limit AS a, hold AS b, room_name AS c;
    """

    def values(**params):
        query = compile_design(tide, sql, params=params).queries[0]
        return [value.value for _, value in query.columns]

    assert values() == [8.0, timedelta(microseconds=30 * SECOND), "hall"]
    assert values(LIMIT=9, hold="2 min", room_name=101) == [9.0, timedelta(minutes=2), "101"]
    wrong = mistakes_in_design(tide, sql, params={"limit": "high", "hold": 5, "room_name": 1.1})
    assert [each.code for each in wrong] == ["bad-param"] * 3
    assert wrong[0].message == "`limit` is a number, so it cannot be set to `high`"


def test_an_alarm_sees_the_alarms_that_do_not_read_alarms_and_all_else_sees_all():
    catalog = compile_design(
        SENSOR
        + """
        alarm Storm { from raised when alarm = 'High' }
        alarm High { from Meter when watts > 5 }
        """,
        """
        CREATE STREAM everything AS SELECT * FROM alarms;
        CREATE STREAM raised AS SELECT * FROM alarms WHERE state = 'raised';
        """,
    )
    steps = {name: set(Plan({"": node}).nodes) for name, node in catalog.streams.items()}
    assert steps["everything"] == steps["alarms"] > steps["raised"]
    assert any(isinstance(each, Scan) and each.name == "Meter" for each in steps["raised"])


def test_sql_alone_imports_nothing_of_designs(tmp_path):
    (tmp_path / "q.sql").write_text("SELECT 1")
    script = (
        "import sys, pathlib; from tidegate.project.project import Project, Options; "
        "Project.load([pathlib.Path('q.sql')], Options()).compile(); "
        "print([name for name in sys.modules if 'lang.design' in name])"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert done.stdout.strip() == b"[]"


def test_a_value_of_an_enumeration_may_be_a_number():
    assert compile_design("enumeration Floor { ground, 1, 2 }").design.types["Floor"].values == (
        "ground",
        "1",
        "2",
    )

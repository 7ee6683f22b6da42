"""`grouped by` several keys, and by an attribute of the device that a controller commands."""

import json
import random

import pytest

from tests.commands import at
from tests.contexts.scripted import Scenario, Script, controller, mapped, reduced
from tests.framework.projects import LOADS, LOADS_CODE, project, run
from tests.lang.designs import compile_design, mistakes_in_design

PANEL = """
action Show { show(text as String); }
enumeration Wing { east, west }
device Panel { attribute wing as Wing; attribute room as String; action Show; }
device Horn { attribute wing as Integer; attribute pitch as Integer; action Show; }
"""
PANELS = """[devices.Panel]
instances = [
  { id = "p1", wing = "west", room = "hall" }, { id = "p2", wing = "east", room = "attic" },
  { id = "p3", wing = "west", room = "hall" }, { id = "p4" },
]"""


def signs(clauses):
    return f"{LOADS}{PANEL} controller Signs {{ when provided Loads grouped by {clauses}; }}"


def shown(shell, design, code):
    project(shell, design, LOADS_CODE + code)
    shell.write("tidegate.toml", PANELS)
    done = run(shell, "actions")
    assert done.status == 0, done.err
    return [(row["time"][14:16], row["target"], row["args"]["text"]) for row in done.rows]


def test_each_group_of_actuators_gets_the_whole_publication(shell):
    code = """
class Signs(AbstractSigns):
    @staticmethod
    def map(key: Wing, value: Load) -> Iterator[tuple[Wing, int]]:
        yield key, value.watts + (key is Wing.EAST)

    @staticmethod
    def reduce(key: Wing, values: list[int]) -> str:
        return str(values)

    def on_loads(self, loads_by_wing: dict[Wing, str], panels: PanelSelection) -> None:
        for wing, text in loads_by_wing.items():
            panels.where(wing=wing).show(text)
"""
    design = signs("wing with map as Integer reduce as String do Show on Panel")
    assert shown(shell, design, code)[:3] == [
        ("01", "Panel/p2", "[1, 13]"),
        ("01", "Panel/p1", "[0, 12]"),
        ("01", "Panel/p3", "[0, 12]"),
    ]
    assert "loads_by_wing: dict[Wing, str]" in shell.read("generated.py")
    assert shell("explain", ".").out.count("grouped by wing of Panel") == 2


def test_actuators_can_be_grouped_by_several_attributes(shell):
    code = """
class Signs(AbstractSigns):
    def on_loads(self, loads: dict[SignsKey, list[Load]], panels: PanelSelection) -> None:
        for key, each in loads.items():
            own = next(load.watts for load in each if load.room == key.room)
            panels.where(wing=key.wing, room=key.room).show(str(own))
"""
    assert shown(shell, signs("wing, Panel.room do Show on Panel"), code)[:3] == [
        ("01", "Panel/p2", "0"),
        ("01", "Panel/p1", "12"),
        ("01", "Panel/p3", "12"),
    ]


@pytest.mark.parametrize(
    ("key", "devices"), [("room", ()), ("Panel.room", ("Panel",)), ("id", ("Horn", "Panel"))]
)
def test_a_field_comes_before_an_attribute(key, devices):
    design = compile_design(signs(f"{key} do Show on Panel, Show on Horn")).design
    assert design.components["Signs"].contracts[0].grouping.devices == devices


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ("wings", "did you mean `wing`?"),
        ("Panel.watts", "`Panel` has no attribute `watts`"),
        ("wing", "as in `Horn.wing`"),
        ("room, pitch", "all be of what is read"),
        ("Panel.room, pitch", "no device has all"),
        ("room, upper(room)", "must be a name"),
        ("room, ROOM", "is a key already"),
    ],
)
def test_wrong_keys(keys, said):
    (only,) = mistakes_in_design(signs(f"{keys} do Show on Panel, Show on Horn"))
    assert said in f"{only.message} {only.hint}"


@pytest.mark.parametrize("every", [0, 10])
def test_the_groups_are_those_known_at_each_value_for_any_batching(tmp_path, every):
    design = f"""
    action Show {{ show(); }}  device Panel {{ attribute wing as String; action Show; }}
    controller Signs {{
      when provided Levels grouped by wing {f"every <{every} s>" if every else ""}
      with map as Integer reduce as Integer do Show on Panel;
    }}"""
    chance, wings, gathered = random.Random(3), {}, {}
    rows = {"Sensor": [], "Panel": []}
    # Both files have a row each second, so neither is read ahead. A level of 0 maps to nothing.
    for second in range(45):
        name, wing = chance.choice("pqr"), None if second % 3 else chance.choice("ewn")
        level = chance.randrange(1, 9) if second % 3 == 1 else 0
        rows["Panel"].append((second, name, wing))
        rows["Sensor"].append((second, "s", "n", level))
        wings[name] = wing or wings.get(name)
        groups = gathered.setdefault((second // every + 1) * every if every else second, {})
        for wing in set(wings.values()) - {None}:
            for _, value in mapped(wing, level):
                groups.setdefault(wing, []).append(value)

    script = controller(lambda call: [("Panel", "show", '{"id":"p"}', json.dumps(call.rows))])
    script.map = lambda key, row: mapped(key, row[1])
    sql = "CREATE STREAM Levels AS SELECT ts, level FROM Sensor; SELECT 1"
    scenario = Scenario(design, {"Signs": script}, rows, sql)
    time, args = map(scenario.catalog.requests.schema.names.index, ["time", "args"])
    requests = scenario.of(scenario.catalog.requests).rows(tmp_path)
    assert {row[time]: json.loads(row[args]) for row in requests} == {
        time: [[wing, reduced(groups[wing])] for wing in sorted(groups)]
        for time, groups in gathered.items()
    }


@pytest.mark.parametrize(
    "delivery", ["provided level from Sensor", "periodic level from Sensor <5 s>"]
)
def test_several_keys_for_any_batching(tmp_path, delivery):
    design = (
        f"context C as String {{ when {delivery} grouped by lot, id every <10 s> always publish; }}"
    )
    rows = [
        (1, "b", "n", 1),
        (2, "a", "s", 2),
        (3, "a", "s", 3),
        (4, "c", "n", 4),
        (6, "b", "n", 5),
    ]
    ((_, pairs, _),) = Scenario(design, {"C": Script()}, {"Sensor": rows}).calls(tmp_path)
    values = [1, 5, 4, 2, 3] if "provided" in delivery else [1, 5, 4, 4, 3, 3]
    assert [value for _, value in pairs] == values
    assert (pairs[0][0], pairs[-1][0]) == (["n", "b"], ["s", "a"])


def test_several_keys_are_a_dataclass_with_no_gaps(shell):
    design = """
    device Meter { attribute room as String; attribute floor as Integer; source watts as Integer; }
    context Sums as String[] {
      when periodic watts from Meter <1 min> grouped by floor, room
      with reduce as Integer always publish;
    }"""
    code = """
    class Sums(AbstractSums):
        @staticmethod
        def reduce(key: SumsKey, values: list[int]) -> int:
            return sum(values)

        def on_periodic_watts(self, sums: dict[SumsKey, int]) -> list[str]:
            return [f"{key.floor} {key.room} {watts}" for key, watts in sums.items()]
    """
    places = [(2, "hall"), (1, "hall"), (2, "hall"), (None, "hall"), (2, "attic")]
    rows = [
        {"ts": at(n), "id": f"m{n}", "floor": floor, "room": room, "watts": n}
        for n, (floor, room) in enumerate(places)
    ]
    project(shell, design, code, rows)
    done = run(shell, "Sums")
    assert done.column("value") == ["1 hall 1", "2 attic 4", "2 hall 2"]
    assert "meters.jsonl:4: floor or room is NULL" in done.err
    assert "watts_by_floor_and_room: dict[SumsKey, int]" in shell.read("generated.py")

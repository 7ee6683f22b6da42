"""Hyphens in names, and actions that are defined inside a device."""

import pytest

from tests.commands import at
from tests.framework.projects import project
from tests.lang.designs import compile_design, mistakes_in_design

HYPHENATED = """
param limit = 3
enumeration Lot-Name { north-2b, in-town }
structure Free-Count { parking-lot as Lot-Name; free as Integer; }
action on-off { turn-on(max-level as Integer); }
device Base-Sensor { attribute parking-lot as Lot-Name; }
device Lot-Sensor extends Base-Sensor { source free-spaces as Integer; }
device Sign-2 { attribute parking-lot as Lot-Name; action on-off; }
context Free-Lots as Free-Count[] {
  when periodic free-spaces from Lot-Sensor <1 min> grouped by parking-lot always publish;
}
controller Sign-Driver { when provided Free-Lots do on-off on Sign-2; }
policy Nearly-Full {
  from Lot-Sensor when "free-spaces" < limit-1 execute Sign-2.turn-on(limit-1e0::INT)
}
"""


def test_a_design_with_hyphens_runs(shell):
    code = """
    class FreeLots(AbstractFreeLots):
        def on_periodic_free_spaces(self, free: dict[LotName, list[int]]) -> list[FreeCount]:
            return [FreeCount(lot, sum(counts)) for lot, counts in free.items()]

    class SignDriver(AbstractSignDriver):
        def on_free_lots(self, lots: list[FreeCount], signs: Sign2Selection) -> None:
            for each in lots:
                signs.where(parking_lot=each.parking_lot).turn_on(each.free)
    """
    rows = [{"ts": at(1), "id": "s", "parking-lot": "north-2b", "free-spaces": 1}]
    project(shell, HYPHENATED, code, rows)
    done = shell("run", ".", "--input=Lot-Sensor=meters.jsonl", "--output=actions=-")
    assert [(row["rule"], row["target"], row["args"]) for row in done.rows] == [
        ("Nearly-Full", "Sign-2", {"max-level": 2}),
        ("Sign-Driver", "Sign-2/parking-lot=north-2b", {"max-level": 1}),
    ]


def test_a_key_that_names_no_column_is_a_subtraction():
    design = """
    device D { attribute a as Integer; attribute b as Integer; source s as Integer; }
    context C as Integer { when provided s from D grouped by a-b no publish; }
    """
    grouping = compile_design(design).design.components["C"].contracts[0].grouping
    assert [each.name for each in grouping.key.operands] == ["a", "b"]


def test_a_reserved_word_alone_is_still_no_name():
    (only,) = mistakes_in_design("structure when { a as Float; }")
    assert (only.span.text, "`-`" in only.message) == ("when", False)


def test_a_mistake_in_a_hyphenated_definition_is_reported_once():
    design = "device A-1 { source }\ndevice B-1 extends A-1 { }\ncontext C-1 { }"
    first, second = mistakes_in_design(design)
    assert (first.span.line, second.span.line) == (1, 3)
    assert "write context C-1 as Float" in second.hint


@pytest.mark.parametrize(
    "line",
    [
        "action Cooling { start(level as Integer); stop(); };",
        "\n action Cooling {\n start(level as Integer);\n stop();\n }\n",
        "\n action action Cooling { start(level as Integer); stop(); };",
        "endpoint {\n action Cooling { start(level as Integer); stop(); } }",
    ],
)
def test_an_action_can_be_defined_in_a_device(line):
    design = f"device A {{ {line} source on as Boolean; }}\ndevice B {{ action Cooling; }}"
    devices = compile_design(design).design.devices
    assert [each.name for each in devices["A"].methods] == ["start", "stop"]
    assert devices["B"].methods == devices["A"].methods
    assert [each.name for each in devices["A"].sources] == ["on"]


def test_a_device_that_is_left_open_does_not_swallow_the_next_action():
    design = "device A { source s as Float;\naction Go { go(); }\ndevice B { action Go; }"
    (only,) = mistakes_in_design(design)
    assert only.span.line == 1

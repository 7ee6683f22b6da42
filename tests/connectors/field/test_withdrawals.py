"""A value that its device has withdrawn is not held."""

import pytest

from tests.framework.projects import project
from tests.live.virtual import row, until
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.live.virtual import START, VirtualRun

DESIGN = """
device Oven { attribute hall as String; source celsius as Float; source door as Boolean; }
context Sampled as Float { when periodic celsius from Oven <1 min> always publish; }
context Grouped as Float {
  when periodic celsius from Oven <1 min> grouped by hall always publish;
}
context Pulled as Float { when provided door from Oven get celsius from Oven always publish; }
"""
CODE = """
class Sampled(AbstractSampled):
    def on_periodic_celsius(self, readings):
        return sum(each.value for each in readings)

class Grouped(AbstractGrouped):
    def on_periodic_celsius(self, by_hall):
        return sum(map(sum, by_hall.values()))

class Pulled(AbstractPulled):
    def on_door(self, reading, ovens):
        return sum(each.value for each in ovens)
"""
BINDINGS = [
    'url = "sparkplug://localhost/Plant"\nmetrics = { t = "Temp", door = "Door" }',
    'url = "opc.tcp://localhost"\nnodes = { t = "Temp", door = "Door" }',
    'url = "modbus://localhost"\nregisters = { t = 0, door = 1 }',
]


@pytest.mark.parametrize("binding", BINDINGS, ids=["sparkplug", "opcua", "modbus"])
def test_a_context_forgets_it_until_the_next(shell, binding):
    project(shell, DESIGN, CODE)
    shell.write("tidegate.toml", f'[inputs.Oven]\n{binding}\nfields.celsius = "t"')
    minutes = [
        [{"id": "a", "hall": "north", "t": 1}, {"id": "b", "hall": "north", "t": 10}],
        [{"id": "a", "withdrawn": "t,door"}, {"id": "never born", "withdrawn": "t"}],
        [{"id": "b", "t": None, "withdrawn": "door"}],
        [{"id": "a", "t": 2}],
    ]
    with VirtualRun(Project.load([shell.folder], Options()).compile(), start=START) as run:
        for minute, messages in enumerate(minutes):
            until(run, 60 * minute + 1)
            run.send("Oven", *(row(60 * minute + 1, **each) for each in messages))
            until(run, 60 * minute + 2)
            run.send("Oven", row(60 * minute + 2, id="b", door=True))
            run.restart()
        until(run, 250)
        for name in ("Sampled", "Grouped", "Pulled"):
            assert run.take(name)["value"].to_list() == [11, 10, 10, 12], name
        assert run.take("Oven").columns == ["ts", "id", "hall", "celsius", "door"]
        assert run.report.total.rejected == 0


def test_a_door_that_has_died_is_not_taken_to_be_open_still(shell):
    shell.write(
        "a.tide",
        """device Probe { source celsius as Float; }
        device Door { source open as Boolean; }
        alarm Warm {
          from Probe as p with latest Door as d when p.celsius > 8 AND d.open IS NOT TRUE
        }""",
    )
    shell.write(
        "tidegate.toml",
        """inputs.Probe.url = "mqtt://localhost/probes"
        inputs.Door = { url = "sparkplug://localhost/Plant", metrics.open = "Open" }""",
    )
    with VirtualRun(Project.load([shell.folder], Options()).compile(), start=START) as run:
        run.send("Door", row(0, id="d", open=True))
        run.send("Probe", row(0, id="p", celsius=20))
        run.send("Door", row(0, id="d", open=None))
        until(run, 10)
        assert run.take("alarms").is_empty()
        run.send("Door", row(10, id="d", withdrawn="open"))
        until(run, 20)
        assert run.take("alarms")["state"].to_list() == ["raised"]

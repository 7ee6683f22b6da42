"""Rules, as time and connections reach them in a live run."""

import json

import pytest

from tests.live.fake import Running
from tests.live.virtual import row, seconds, until, virtual
from tidegate.connectors.messages import Messages
from tidegate.plan.windows import HOUR, SECOND
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.live.virtual import VirtualRun
from tidegate.storage.entries import Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.replay import rounds

PLANT = """
    action Switch { On(); Off(); }
    device Fan { action Switch; }
    device Probe { source v as Float; }
    alarm Hot {
      from Probe as p per p.id when p.v > 30 %s until p.v < 28
      execute Fan[id = p.id].On()
      on clear execute Fan[id = p.id].Off()
    }"""
DEAD = "alarm Dead { from Probe as p per p.id when silent 10 min }"
BINDINGS = '[inputs.Probe]\nurl = "fake://probes"\n[actions.Fan]\nurl = "fake://fans"\n'


def alarms(run):
    rows = run.take("alarms")
    return list(zip(seconds(rows["time"]), rows["alarm"], rows["key"], rows["state"], strict=True))


def test_one_reading_and_then_nothing_raises_five_minutes_later():
    with virtual(tide=PLANT % "for 5 min") as run:
        run.send("Probe", row(0, v=31, id="a"))
        until(run, 304)
        assert alarms(run) == []
        until(run, 305)
        assert alarms(run) == [(300, "Hot", "a", "raised")]
        assert run.take("actions").select("target", "status").rows()[-1] == ("Fan/a", "sent")


def test_an_outage_raises_an_alarm_on_status_and_takes_no_device_for_silent():
    down = "alarm Down { from status as s per s.name when not s.connected for 5 min }"
    with virtual(tide=PLANT % "" + DEAD + down) as run:
        run.send("Probe", row(0, id="a"))
        run.disconnect("Probe")
        run.advance(HOUR)
        assert alarms(run) == [(300, "Down", "Probe", "raised")]
        run.connect("Probe")
        run.send("Probe", *(row(second, id="a") for second in range(60, 3601, 60)))
        run.advance(60 * SECOND)
        assert alarms(run) == [(3600, "Down", "Probe", "cleared")]


@pytest.mark.parametrize(("speaks", "raised"), [(True, 4200), (False, 600)])
def test_an_outage_that_the_broker_kept_nothing_of_is_no_ones_silence(speaks, raised):
    with virtual(tide=PLANT % "" + DEAD) as run:
        run.send("Probe", row(0, id="a"), row(0, id="b"))
        run.disconnect("Probe")
        run.advance(HOUR)
        run.connect("Probe")
        for second in range(3600, 4200, 100):
            until(run, second)
            if speaks:
                run.send("Probe", row(second, id="a"))
        until(run, 4199)
        assert alarms(run) == []
        until(run, 4210)
        assert [each for each in alarms(run) if each[2] == "b"] == [(raised, "Dead", "b", "raised")]


def test_a_retained_message_causes_no_action():
    with virtual(tide=PLANT % "") as run:
        run.send("Probe", row(-60, v=99, id="a"), retained=True)
        run.advance(HOUR)
        assert (run.take("Probe").height, alarms(run), run.take("actions").height) == (1, [], 0)


def test_a_declared_device_that_is_dead_from_the_start(tmp_path):
    (tmp_path / "a.tide").write_text(PLANT % "" + DEAD)
    (tmp_path / "probes.csv").write_text("id\na\n")
    (tmp_path / "tidegate.toml").write_text('[devices.Probe]\ninstances = "probes.csv"\n')
    with VirtualRun(Project.load([tmp_path], Options(virtual=True)).compile()) as run:
        until(run, 600)
        assert alarms(run) == []
        until(run, 601)
        assert alarms(run) == [(600, "Dead", "a", "raised")]


@pytest.mark.parametrize("ending", [Running.stop, Running.crash])
def test_a_restart_while_an_alarm_is_raised(tmp_path, topics, ending):
    (tmp_path / "a.tide").write_text(PLANT % "")
    (tmp_path / "tidegate.toml").write_text(BINDINGS)
    fans = topics["fans"]
    for values, commands in ([31], 1), ([32, 27], 2):
        topics["probes"].publish(*({"id": "a", "v": value} for value in values))
        with Running(tmp_path, outputs=[("alarms", str(tmp_path / "alarms.jsonl"))]) as running:
            ending(running.until(lambda: len(fans.rows) == commands))  # noqa: B023
    with Running(tmp_path, outputs=[("alarms", str(tmp_path / "alarms.jsonl"))]) as running:
        running.until_listening().stop()
    lines = (tmp_path / "alarms.jsonl").read_text().splitlines()
    assert [json.loads(line)["state"] for line in lines] == ["raised", "cleared"]
    assert len(fans.rows) == 2
    with StateFolder.visit(tmp_path / ".tidegate") as folder:
        contents = [entry.content for round_ in rounds(folder) for entry in round_]
    recorded = (
        each.rows for each in contents if isinstance(each, Rows) and each.stream == "alarms"
    )
    assert [state for rows in recorded for state in rows["state"]] == ["raised", "cleared"]


def test_a_dry_run_sends_nothing(tmp_path, topics):
    (tmp_path / "a.tide").write_text(PLANT % "")
    (tmp_path / "tidegate.toml").write_text(BINDINGS)
    topics["probes"].publish({"id": "a", "v": 31})
    with Running(tmp_path, dry_run=True) as running:
        report = running.until(lambda: running.run.report.actions).stop()
    assert (report.actions, topics["fans"].rows) == ({"dry-run": 1}, [])


@pytest.mark.parametrize(("actuate", "status"), [(False, "dry-run"), (True, "sent")])
def test_a_file_beside_a_live_input_acts_only_when_told_to(tmp_path, topics, actuate, status):
    (tmp_path / "a.tide").write_text(PLANT % "")
    (tmp_path / "a.sql").write_text("CREATE STREAM other (v INT) WITH (url = 'fake://other');")
    (tmp_path / "old.csv").write_text("ts,id,v\n2024-01-01 00:00,a,31\n")
    (tmp_path / "tidegate.toml").write_text(BINDINGS.replace("fake://probes", "old.csv"))
    with Running(tmp_path, actuate=actuate) as running:
        assert running.until_listening().stop().actions == {status: 1}


def test_what_a_source_calls_past_is_only_recorded(tmp_path, topics):
    (tmp_path / "a.tide").write_text(PLANT % "")
    (tmp_path / "tidegate.toml").write_text(BINDINGS)
    probes = topics["probes"]
    with Running(tmp_path).until_listening() as running:
        for name, is_past in ("a", False), ("b", True), ("c", False):
            probes.inlet.past(is_past)
            probes.inlet.put(Messages([json.dumps({"id": name, "v": 31}).encode()]))
        assert running.stop().actions == {"dry-run": 1, "sent": 2}

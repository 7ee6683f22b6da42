"""Edits as an operator makes them: by a restart, by SIGHUP, and with `check` first."""

import json
import signal
from contextlib import contextmanager
from functools import partial

from tests.commands import Shell
from tests.live.fake import Running
from tests.live.test_mosquitto import started
from tests.servers.process import until
from tidegate.project.options import Options
from tidegate.project.project import Project

PLANT = """
param limit = 30
action Breaker { Shed(); Restore(); }
device Load { action Breaker; }
device Meter { source kw as Float; }
alarm Overload {
  from Meter as m per m.id when m.kw > limit
  execute Load[id = m.id].Shed()
  on clear execute Load[id = m.id].Restore()
}
alarm Dead { from Meter as m per m.id when silent 1 hr }
"""
SETTINGS = """
[inputs.Meter]
url = "meters.jsonl"
follow = true
[actions.Load]
url = "loads.jsonl"
payload = { do = "{action} {id}" }
"""


class Plant(Shell):
    @contextmanager
    def running(self):
        with started(self.folder, "run", ".") as (process, _, self.log):
            self.until_logged("Meter: connected")
            yield process

    def until_logged(self, text):
        until(lambda: text in self.log())

    def measure(self, **values):
        with (self.folder / "meters.jsonl").open("a") as file:
            file.writelines(json.dumps({"id": id_, "kw": kw}) + "\n" for id_, kw in values.items())

    def until_sent(self, *commands):
        path = self.folder / "loads.jsonl"
        until(lambda: path.exists() and path.read_text().count("\n") >= len(commands))
        assert [json.loads(line)["do"] for line in path.read_text().splitlines()] == list(commands)


def test_a_limit_is_raised_while_loads_are_shed(tmp_path, capsys):
    plant = Plant(tmp_path, capsys)
    for name, text in ("a.tide", PLANT), ("tidegate.toml", SETTINGS), ("meters.jsonl", ""):
        plant.write(name, text)
    with plant.running() as process:
        plant.measure(a=35, b=45, c=55)
        plant.until_sent(*(sent := ["Shed a", "Shed b", "Shed c"]))
        assert "deployed" not in plant("check", ".").out

        plant.write("a.tide", PLANT.replace("m.kw >", "m.watts >"))
        process.send_signal(signal.SIGHUP)
        plant.until_logged("the edit is not deployed")
        assert "watts" in plant.log()

        plant.write("a.tide", PLANT.replace("30", "40"))
        process.send_signal(signal.SIGHUP)
        plant.until_sent(*(sent := [*sent, "Restore a"]))
        plant.until_logged("the edit is deployed")
        assert "the edit will send Restore() to Load/a, for Overload a" in plant.log()

        plant.write("a.tide", PLANT.replace("30", "50"))
        assert plant("check", ".").out.splitlines()[2:] == [
            "  state kept: Dead",
            "  rebuilt from history: Overload",
            "  clear Overload b",
            "  send Restore() to Load/b, for Overload b",
        ]
        plant.measure(d=41)
        plant.until_sent(*(sent := [*sent, "Shed d"]))

    # It was killed with c, b and d raised. Only c stays so, and is cleared once, later.
    with plant.running() as process:
        plant.until_sent(*(sent := [*sent, "Restore b", "Restore d"]))
        process.terminate()
        assert process.wait() == 0
    with plant.running():
        plant.measure(c=60)
        plant.measure(c=10)
        plant.until_sent(*sent, "Restore c")
        assert "edit" not in plant.log()


def test_an_edit_under_load_loses_no_row_and_keeps_its_connections(tmp_path, topics):
    def write(*sinks, source="r"):
        lines = (f"CREATE SINK {n} FROM {s} WITH (url = 'fake://{n}');" for n, s in sinks)
        (tmp_path / "a.sql").write_text(f"""
            CREATE STREAM r (ts TIMESTAMP, v BIGINT) WITH (url = 'fake://{source}', delay = '1 s');
            CREATE STREAM sums AS SELECT v, SUM(v) OVER (ORDER BY ts) AS total FROM r;
            {"".join(lines)}""")

    def deploy(running):
        running.run.deploy(partial(Project.load, [tmp_path], Options(state=tmp_path / ".tidegate")))
        for _ in range(20):
            number = len(source.payloads)
            source.publish({"ts": 1_704_067_200 + 600 * number, "v": number})
            running.until(lambda: source.acknowledged == len(source.payloads))

    source = topics["r"]
    write(("copy", "r"))
    with Running(tmp_path).until_listening() as running:
        connection = source.inlet
        deploy(running)
        write(("copy", "r"), ("totals", "sums"))
        deploy(running)
        assert source.inlet is connection
        topics["moved"] = source
        write(("copy", "r"), ("totals", "sums"), source="moved")
        deploy(running)
        assert source.inlet not in (connection, None)
        report = running.stop()
    assert [row["v"] for _, row in topics["copy"].received] == list(range(60))
    totals = [(row["v"], row["total"]) for _, row in topics["totals"].received]
    assert totals == [(v, v * (v + 1) // 2) for v in range(totals[0][0], 59)]
    assert 19 <= totals[0][0] < 39
    assert report.inputs["r"].read == 60


def test_hangups_on_a_real_broker_lose_no_message(tmp_path, mosquitto):
    def settings(more=""):
        (tmp_path / "tidegate.toml").write_text(f"""
            [actions.Load]
            url = "{mosquitto.url("loads/{id}/{action}")}"
            [inputs.Meter]
            url = "{mosquitto.url("meters/{id}")}"
            {more}""")

    loads, meters = mosquitto.client("loads/#"), mosquitto.client()
    (tmp_path / "a.tide").write_text(PLANT)
    settings()
    with started(tmp_path, "run", ".") as (process, _, log):
        until(lambda: "Meter: connected" in log())
        meters.publish("meters/a", ["35"])
        loads.wait_for(1)
        sent = 1
        # The first edit leaves the input's connection alone, and the second replaces it.
        for count, more in enumerate(["", 'delay = "2 s"'], 1):
            settings(f"{more}\n[params]\nlimit = 40")
            process.send_signal(signal.SIGHUP)
            while log().count("the edit is deployed") < count:
                assert process.poll() is None, log()
                meters.publish("meters/b", ["1"] * 3)
                sent += 3
        meters.publish("meters/c", ["45"])
        topics = [message.topic for message in loads.wait_for(3)]
        process.terminate()
        assert process.wait() == 0
    assert topics == ["loads/a/Shed", "loads/a/Restore", "loads/c/Shed"]
    assert f" {sent + 1:,} accepted" in log()

import json
import random
import signal
import subprocess
import time
import tracemalloc
from contextlib import closing

import pytest

import tidegate as tg
from tests.commands import COMMAND, at
from tests.deploy.bench import Bench as Durable
from tests.deploy.bench import messages
from tests.services.cameras import METERS, Cameras, Meters, figure_5b, figures_3_and_4
from tidegate.catalog.built_in import REPLIES
from tidegate.engines.embedded.exchange import Call, Reply, as_rows
from tidegate.plan.windows import SECOND
from tidegate.project.options import Options
from tidegate.project.project import Project
from tidegate.runtime.launch import Launch
from tidegate.runtime.live.state import State
from tidegate.runtime.live.virtual import VirtualRun
from tidegate.runtime.outputs import Output
from tidegate.runtime.services import live
from tidegate.runtime.services.recorded import Recorded
from tidegate.storage.entries import Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.replay import rounds
from tidegate.tools.testing.stubs import Stub, Stubs

STUBS = [
    {"reply": 1, "after": "100 ms"},
    {"service": "slow", "reply": 2, "after": "4 s"},
    {"service": "dead", "after": "1 hr"},
    {"when": {"n": 9}, "reply": 9},
]


def bench(tmp_path, query, **more):
    (tmp_path / "q.sql").write_text(query)
    return tg.Bench(tmp_path, **more)


def test_a_slow_service_delays_only_its_own_rows_which_keep_their_order(tmp_path):
    with bench(tmp_path, METERS + "SELECT meter, n, Reading FROM asks", stubs=STUBS) as run:
        asked = [("slow", 1), ("dead", 2), ("quick", 3), ("slow", 9)]
        run.give("asks", *({"meter": meter, "n": n} for meter, n in asked))
        run.wait("1 s").expect("result", {"meter": "quick", "Reading": 1})
        run.restart().wait("4 s")
        assert [(row["n"], row["Reading"]) for row in run.take("result")] == [(1, 2), (9, 9)]
        run.expect("rejected").wait("6 s")
        run.expect("rejected", {"reason": "dead.read: timed out after 5 s"})


def test_a_waiting_row_holds_its_window_open(tmp_path):
    query = """
        CREATE STREAM read AS SELECT ts, Reading FROM asks;
        SELECT sum(Reading) AS total FROM TUMBLE(read, ts, INTERVAL '1' SECOND) GROUP BY window_end
    """
    with bench(tmp_path, METERS + query, stubs=STUBS) as run:
        run.give("asks", {"meter": "quick", "n": 1}, {"meter": "dead", "n": 1})
        run.wait("9 s").expect("result")
        run.wait("2 s").expect("result", {"total": 1})


def test_a_row_that_is_late_after_its_reply_is_accounted_for(tmp_path):
    query = """
        CREATE STREAM read AS SELECT ts, Reading FROM asks;
        SELECT sum(Reading) AS total FROM TUMBLE(read, ts, INTERVAL '1' SECOND) GROUP BY window_end
    """
    with bench(tmp_path, METERS + query, stubs=STUBS) as run:
        run.give("asks", {"meter": "quick", "n": 1}).wait("20 s").expect("result", {"total": 1})
        run.give("asks", {"ts": at(0), "meter": "quick", "n": 2}).wait("20 s").expect("result")
        (row,) = run.take("rejected")
        assert "late" in row["reason"]


@pytest.mark.parametrize("seed", range(3))
def test_figure_5b_live_equals_files_whatever_the_delays_and_restarts(tmp_path, seed):
    chance = random.Random(seed)
    cameras = [{"ts": at(0), "Service": f"Camera{n}"} for n in range(4)]
    rows = [
        {"ts": at(1 + n // 2), "Temperature": chance.randint(30, 45), "Area": "ABCD"[n % 4]}
        for n in range(12)
    ]
    program, real = figures_3_and_4() + figure_5b(), Cameras()
    wanted = tg.sql(program, Temperatures=rows, Camera=cameras, services={"iCamera": real})
    stubs = [
        {
            "service": service,
            "method": method,
            "when": {"target": area},
            "reply": (Cameras().check_photo if "check" in method else Cameras().take_photo)(
                service, area
            ),
            "after": f"{chance.randint(0, 3000)} ms",
        }
        for method, service, area in real.calls
    ]
    with bench(tmp_path, program, stubs=stubs) as run:
        run.give("Camera", *cameras)
        for row in rows:
            run.give("Temperatures", row)
        for _ in range(8):
            run.wait("1500 ms").restart()
        assert run.wait("20 s").take("result") == wanted.to_dicts() != []
        run.expect("rejected")


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "query",
    [
        "SELECT meter, sum(Doubled) AS total STREAMING ON INSERTION FROM asks [3s] "
        "WHERE IsOdd AND Reading > 101 GROUP BY meter",
        "SELECT n, sum(Reading) OVER (PARTITION BY meter ORDER BY ts) AS total FROM asks",
    ],
)
def test_what_follows_a_call_equals_files_whatever_the_delays(tmp_path, query, seed):
    chance, real = random.Random(seed), Meters()
    rows = [
        {"ts": at(n), "meter": chance.choice("ab"), "n": chance.randrange(8)} for n in range(12)
    ]
    rows.append({"ts": at(30), "meter": "a", "n": 0})
    wanted = tg.sql(METERS + query, asks=rows, services={"iMeter": real}).to_dicts()
    stubs = [
        {
            "service": service,
            "method": method,
            "when": {"n": n},
            "reply": getattr(Meters(), method)(service, n),
            "after": f"{chance.choice([0, 500, 4900])} ms",
        }
        for service in "ab"
        for method, first in (("read", 0), ("odd", 0), ("twice", 100))
        for n in range(first, first + 8)
    ]
    with bench(tmp_path, METERS + query, stubs=stubs) as run:
        for row in rows:
            run.give("asks", row).restart()
        assert run.wait("1 min").take("result") == wanted != []


def test_a_case_has_stubs_and_calls_nothing_real(shell):
    shell.write("p/q.sql", METERS + "CREATE STREAM out AS SELECT Reading FROM asks")
    shell.write("p/tidegate.toml", 'services.m.python = "real:read"')
    shell.write("p/real.py", "def read(): return 1")
    case = """
        [[case]]
        name = "reads"
        stub = [{ service = "m", when = { n = 1 }, reply = { value = 5 } }]
        [[case.step]]
        given.asks = [{ meter = "m", n = %d }]
        expect.out = [{ Reading = 5 }]
    """
    shell.write("p/a.test.toml", case % 1)
    assert shell("test", "p").status == 0
    shell.write("p/a.test.toml", case % 2)
    failed = shell("test", "p")
    assert failed.status == 1
    assert "the test has no stub for it" in failed.out + failed.err


SERVICE = """
import pathlib, time
def note(*call):
    with open("calls.log", "a") as log: print(*call, file=log)
class Meter:
    def read(self, n):
        note("read", n)
        while n == 1000 and pathlib.Path("stall").exists(): time.sleep(0.01)
        time.sleep(0.02)
        return n
    def odd(self, n):
        return n % 10 == 0
"""
SETTINGS = """
inputs.asks = { url = "asks.jsonl", follow = true }
outputs.out.url = "out.jsonl"
services.iMeter = { python = "meters:Meter", timeout = "1 min" }
"""


class Plant:
    def __init__(self, shell, select):
        self.shell, self.folder, self.process = shell, shell.folder, None
        self.program(select)
        for name, text in ("meters.py", SERVICE), ("tidegate.toml", SETTINGS), ("asks.jsonl", ""):
            shell.write(name, text)

    def program(self, select):
        self.shell.write("q.sql", f"{METERS} CREATE STREAM out AS {select};")

    def start(self):
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen([*COMMAND, "run", "."], cwd=self.folder, stderr=log)
        self.until(lambda: "connected" in self.shell.read("log"))

    def stop(self, how=signal.SIGTERM):
        if self.process:
            self.process.send_signal(how)
            self.process.wait(60)

    def ask(self, *numbers):
        with (self.folder / "asks.jsonl").open("a") as file:
            for n in numbers:
                print(json.dumps({"ts": at(n), "meter": f"m{n % 7}", "n": n}), file=file)

    def lines(self, name):
        return self.shell.read(name).splitlines() if (self.folder / name).exists() else []

    def results(self, count):
        self.until(lambda: len(self.lines("out.jsonl")) >= count)
        return sorted(json.loads(line)["n"] for line in self.lines("out.jsonl"))

    def until(self, condition):
        end = time.monotonic() + 60
        while not condition():
            assert self.process.poll() is None, self.shell.read("log")
            assert time.monotonic() < end, self.shell.read("log")
            time.sleep(0.02)


@pytest.fixture
def plant(shell):
    plant = Plant(shell, "SELECT n, Reading FROM asks WHERE n > 1")
    yield plant
    plant.stop(signal.SIGKILL)


def test_recovery_rebuilds_and_backtests_do_not_call_again(plant, shell):
    shell.write("stall", "")
    plant.start()
    plant.ask(1, 2, 3, 1000)
    assert plant.results(2) == [2, 3]
    plant.until(lambda: "read 1000" in plant.lines("calls.log"))
    plant.stop(signal.SIGKILL)
    (shell.folder / "stall").unlink()
    plant.start()
    assert plant.results(3) == [2, 3, 1000]
    plant.stop()
    calls = ["read 1000", "read 1000", "read 2", "read 3"]
    assert sorted(plant.lines("calls.log")) == calls

    plant.program("SELECT n, Reading FROM asks")
    shell.write("rules.tide", "alarm Any { from out as o per o.n when o.Reading > 0 }")
    done = shell("backtest", ".")
    assert done.status == 0, done.err
    assert "m1.read: no reply was recorded" in done.out + done.err
    plant.start()
    plant.stop()
    raised = shell("history", "SELECT key FROM alarms ORDER BY key", "--state", ".tidegate")
    assert raised.column("key") == ["1000", "2", "3"]
    assert sorted(plant.lines("calls.log")) == calls


def test_a_switch_is_journalled_and_explained(plant, shell):

    plant.program("SELECT n FROM asks WHERE Reading >= 0 AND IsOdd")
    plant.start()
    plant.ask(*range(40))
    plant.until(lambda: "change their order" in shell.read("log"))
    plant.ask(*range(40, 80))
    assert plant.results(8) == list(range(0, 80, 10))
    plant.stop()
    assert len(plant.lines("calls.log")) == 44
    entries = (e for each in rounds(StateFolder.visit(shell.folder)) for e in each)
    marks = [e.content for e in entries if getattr(e.content, "kind", "") == "reordered"]
    assert [mark.details["order"] for mark in marks] == [[1, 0]]
    text = shell("explain", ".").out
    assert "iMeter(meter).read(n) : (Reading)" in text
    assert "iMeter.read: 44 calls" in text
    assert text.index("IsOdd: 10% pass") < text.index("Reading >= 0: 100% pass")


def test_input_waits_while_too_many_rows_do(plant, shell, monkeypatch):

    monkeypatch.setattr(live, "MAX_WAITING_ROWS", 1)
    monkeypatch.chdir(shell.folder)
    shell.write("stall", "")
    plant.ask(1000)

    project = Project.load([shell.folder], Options())
    run = Launch(project).run(lambda program: [Output("out", program.catalog.stream("out"))])
    steps = run.steps()
    next(_ for _ in steps if "replies" in (run.health().trouble or ""))
    plant.ask(1001)
    for _ in range(5):
        next(steps)
    assert run.report.inputs["asks"].read == 1
    (shell.folder / "stall").unlink()
    next(_ for _ in steps if run.report.calls["methods"]["iMeter.read"]["calls"] == 2)
    steps.close()


RULE = """
action Ring { Once(n as Integer); }
device Bell { action Ring; }
policy Tell { from out as o when o.Reading > 0 execute Bell.Once(o.n) }
"""


def test_a_reply_does_not_make_an_old_row_command_a_device(plant, shell):
    shell.write("rules.tide", RULE)
    shell.write("tidegate.toml", SETTINGS + 'actions.Bell.url = "rung.jsonl"')
    plant.ask(2)
    plant.start()
    plant.results(1)
    plant.ask(3)
    plant.until(lambda: plant.lines("rung.jsonl"))
    plant.stop()
    assert [json.loads(line)["args"] for line in plant.lines("rung.jsonl")] == [{"n": 3}]


def test_a_row_goes_on_waiting_through_an_edit(plant, shell):
    shell.write("stall", "")
    plant.start()
    plant.ask(2, 1000)
    plant.results(1)
    shell.write("more.sql", "CREATE STREAM other AS SELECT n FROM asks")
    plant.process.send_signal(signal.SIGHUP)
    plant.until(lambda: "the edit is deployed" in shell.read("log"))
    (shell.folder / "stall").unlink()
    assert plant.results(2) == [2, 1000]
    assert plant.lines("calls.log").count("read 2") == 1


def edit_while_a_row_waits(plant, shell, select, how):
    shell.write("stall", "")
    shell.write("tidegate.toml", SETTINGS + 'outputs.rejected.url = "rejected.jsonl"')
    plant.start()
    plant.ask(2, 1000, 1007)
    plant.results(1)
    plant.until(lambda: "read 1007" in plant.lines("calls.log"))
    plant.program(select)
    if how == signal.SIGHUP:
        plant.process.send_signal(how)
        plant.until(lambda: "the edit is deployed" in shell.read("log"))
    else:
        plant.stop(how)
        plant.start()
    (shell.folder / "stall").unlink()


@pytest.mark.parametrize("how", [signal.SIGHUP, signal.SIGKILL])
def test_a_changed_query_calls_again_for_the_rows_that_wait(plant, shell, how):
    edit_while_a_row_waits(plant, shell, "SELECT n, Reading FROM asks WHERE n > 0", how)
    assert plant.results(3) == [2, 1000, 1007]
    plant.stop()
    assert [plant.lines("calls.log").count(f"read {n}") for n in (2, 1000)] == [1, 2]
    assert plant.lines("rejected.jsonl") == []


def test_an_edit_that_removes_the_call_rejects_the_rows_that_wait(plant, shell):
    edit_while_a_row_waits(plant, shell, "SELECT n, n AS Reading FROM asks", signal.SIGHUP)
    plant.until(lambda: plant.lines("rejected.jsonl"))
    plant.stop()
    rows = [json.loads(line) for line in plant.lines("rejected.jsonl")]
    assert [json.loads(row["raw"])["n"] for row in rows] == [1000, 1007]
    assert "m6.read: an edit changed its query" in rows[0]["reason"]


@pytest.mark.parametrize("has_checkpoint", [True, False])
def test_a_waiting_row_holds_back_nothing_that_was_given_before_an_edit(tmp_path, has_checkpoint):
    query = (
        METERS
        + """WITH (url = 'mqtt://broker/asks');
        CREATE STREAM read AS SELECT ts, n, Reading FROM asks WHERE meter IS NULL OR n > {};
        CREATE SINK out WITH (url = 'out.jsonl') AS SELECT sum(n) AS n, max(Reading) AS most
        FROM TUMBLE(read, ts, INTERVAL '1' SECOND) GROUP BY window_end"""
    )
    with closing(Durable(tmp_path).deploy(sql=query.replace("{}", "0"))) as run:
        run.checkpoint()
        for n in 1, 2, 3:
            run.at(n, messages("asks", {"ts": n, "meter": None, "n": n}))
        run.at(19)
        run.at(20, messages("asks", {"ts": 20, "meter": "m", "n": 2}))
        assert [row["n"] for row in run.given["out"]] == [1, 2, 3]
        if has_checkpoint:
            run.checkpoint()
        run.deploy(sql=query.replace("{}", "1"))
        replies = dict.fromkeys(run.committer.core.engine.exchange.unsent, Reply('{"value": 7}'))
        run.at(40, Rows(REPLIES, as_rows(replies)))
        assert run.given["out"] == [{"n": 2, "most": 7}]


def test_an_edit_that_adds_a_call_does_not_repeat_old_rows(plant, shell):
    plant.program("SELECT n, n AS Reading FROM asks")
    plant.start()
    plant.ask(2)
    plant.results(1)
    plant.stop(signal.SIGKILL)
    plant.program("SELECT n, Reading FROM asks")
    plant.start()
    plant.ask(9)
    assert plant.results(2) == [2, 9]
    assert plant.lines("calls.log") == ["read 9"]


def test_a_crash_and_a_further_call_do_not_command_a_device_again(plant, shell):
    shell.write("rules.tide", RULE)
    shell.write("tidegate.toml", SETTINGS + 'actions.Bell.url = "rung.jsonl"')
    plant.start()
    plant.ask(10)
    plant.until(lambda: plant.lines("rung.jsonl"))
    plant.stop(signal.SIGKILL)
    plant.program("SELECT n, Reading FROM asks WHERE IsOdd")
    plant.start()
    plant.results(2)
    plant.ask(20)
    plant.until(lambda: len(plant.lines("rung.jsonl")) > 1)
    assert [json.loads(line)["args"]["n"] for line in plant.lines("rung.jsonl")] == [10, 20]


def test_recorded_replies_are_not_held_in_memory(tmp_path):
    calls = [Call("s", "i", "m", "{}", n) for n in range(40)]
    state = State(tmp_path / "state")
    for call in calls:
        state.journal.append([Rows(REPLIES, as_rows({call: Reply(str(call.cause) * 500_000)}))], 0)
    state.close()
    tracemalloc.start()
    recorded = Recorded(state.folder)
    assert recorded({calls[7]: ""})[calls[7]].result == "7" * 500_000
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5_000_000


def test_a_simulation_makes_up_its_replies(plant, shell):
    plant.program("SELECT n, Doubled, IsOdd FROM asks")
    done = shell("simulate", ".", "--duration", "1 min", "--speed", "max", "--output", "out=-")
    assert done.status == 0, done.err
    assert {type(value) for value in done.column("Doubled")} == {int}
    assert {type(value) for value in done.column("IsOdd")} == {bool}
    assert plant.lines("calls.log") == []


def test_figure_5b_can_be_simulated(shell):
    shell.write("q.sql", figures_3_and_4() + figure_5b().replace("> 35.0", "> -99"))
    done = shell("simulate", "q.sql", "--duration", "1 min", "--speed", "max")
    assert done.status == 0, done.err
    assert "rejected" not in done.err
    assert all(done.column("Photo"))
    assert done.rows


def test_history_knows_interfaces_devices_and_named_windows(plant, shell):
    shell.write("d.tide", "device Fan { source load as Float; }")
    shell.write("fans.csv", "id\nf1\n")
    more = """
        CREATE WINDOW out AS [ROWS 2];
        CREATE TABLE fans (id SERVICE, load DOUBLE VIRTUAL) WITH (url = 'fans.csv')
        USING BINDING PATTERNS { Fan(id).load() : (load) };
        CREATE STREAM cooled AS SELECT n, id FROM asks, fans;
        CREATE SINK kept FROM cooled WITH (url = 'cooled.jsonl');"""
    shell.write("more.sql", more)
    plant.start()
    plant.ask(2, 3, 4)
    plant.results(3)
    plant.stop()
    found = shell("history", "SELECT sum(Reading) AS total FROM asks [out]", "--state", ".tidegate")
    assert found.column("total") == [2, 5, 7], found.err
    assert len(plant.lines("calls.log")) == 3
    found = shell("history", "SELECT id FROM cooled", "--state", ".tidegate")
    assert found.column("id") == ["f1"] * 3, found.err
    found = shell("history", "SELECT load FROM fans", "--state", ".tidegate")
    assert "no reply was recorded" in found.err


RETAINING = """
CREATE SERVICE INTERFACE iMeter { read() : (value BIGINT) };
CREATE {kind} asks (ts TIMESTAMP, meter SERVICE, Reading BIGINT VIRTUAL)
USING BINDING PATTERNS { iMeter(meter).read() : (Reading) };
CREATE STREAM out AS SELECT Reading AS n, Reading {streaming} FROM asks;
"""


@pytest.mark.parametrize(
    ("kind", "streaming"), [("STREAM", ""), ("DYNAMIC RELATION", "STREAMING ON INSERTION")]
)
def test_a_retained_message_causes_no_action_through_a_call(tmp_path, kind, streaming):
    query = RETAINING.replace("{kind}", kind).replace("{streaming}", streaming)
    (tmp_path / "q.sql").write_text(query)
    (tmp_path / "rules.tide").write_text(RULE)
    program = Project.load([tmp_path], Options(virtual=True)).compile()
    stubs = [Stub(service="old", reply=1, after="1 s"), Stub(service="new", reply=2, after="1 s")]
    with VirtualRun(program, stubs=Stubs(program, stubs)) as run:
        run.send("asks", {"ts": run.now // SECOND - 60, "meter": "old"}, retained=True)
        run.advance(20 * SECOND)
        run.send("asks", {"ts": run.now // SECOND, "meter": "new"})
        run.advance(20 * SECOND)
        assert {json.loads(each)["n"] for each in run.take("actions")["args"]} == {2}


def test_a_live_run_logs_a_failing_service_once(plant, shell):
    shell.write("meters.py", "class Meter:\n def read(self, n): return 1 // (n % 7)")
    plant.start()
    plant.ask(7, 14, 15)
    plant.results(1)
    plant.stop()
    lines = [line for line in plant.lines("log") if "m0.read: read raised ZeroDivision" in line]
    assert len([line for line in lines if "rejected" not in line]) == 1
    assert "iMeter.read: 3 calls, 2 failed" in shell.read("log")

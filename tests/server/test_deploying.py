"""Files, deploys, roll-backs, the repositories, and what a restart runs."""

import signal
import socket

from tests.commands import spawned
from tests.server.serving import PLANT, Served, codes, write
from tests.servers.process import until

COOLER = PLANT["plant.tide"].replace("> 90", "> 70")
HOT = {"machine": "m1", "value": 80}


def commands(served, count):
    until(lambda: len(served.written("fans.jsonl")) >= count)
    return [(each["target"], each["action"]) for each in served.written("fans.jsonl")]


def texts(served):
    return {name: (served.folder / name).read_text() for name in PLANT}


def test_a_save_over_a_newer_version_is_refused_and_no_save_deploys(plant):
    read = plant.get("files/plant.tide")
    saved = plant.call("PUT", "files/plant.tide", {"text": COOLER, "version": read["version"]})
    for version in (read["version"], None):
        refusal = plant.refusal("files/plant.tide", "PUT", text="", version=version)
        assert refusal == (409, ["stale-version"])
    (plant.folder / "plant.tide").write_text(COOLER + "// by hand\n")
    stale = f"files/plant.tide?version={saved['version']}"
    assert plant.refusal(stale, "DELETE") == (409, ["stale-version"])
    status = plant.get("status")
    assert (status["version"], status["changed"]) == (1, ["plant.tide"])
    made = plant.save("rules/new.sql", "SELECT 1")
    plant.call("DELETE", "files/rules/new.sql", version=made["version"])
    assert plant.refusal("files/rules/new.sql", "GET") == (404, ["not-found"])


def test_a_deploy_does_what_its_preview_said_and_a_roll_back_undoes_it(plant):
    plant.ingest("Temperature", HOT)
    outlook = plant.post("deploy/preview", files={"plant.tide": COOLER})
    assert outlook["changed"] == [{"path": "plant.tide", "change": "changed"}]
    assert "send Start(speed=2) to Fan/m1, for Overheat m1" in outlook["effects"]
    assert (texts(plant), plant.written("fans.jsonl")) == (PLANT, [])
    deployed = plant.post("deploy", files={"plant.tide": COOLER}, note="lower")
    assert (deployed["version"], deployed["effects"]) == (2, outlook["effects"])
    assert texts(plant)["plant.tide"] == COOLER
    assert commands(plant, 1) == [("Fan/m1", "Start")]
    assert [each["key"] for each in plant.get("alarms")["raised"]] == ["m1"]
    plant.save("extra.sql", "SELECT")
    assert plant.refusal("rollback") == (409, ["undeployed-changes"])
    assert plant.post("rollback", discard=True)["version"] == 3
    assert (texts(plant), (plant.folder / "extra.sql").exists()) == (PLANT, False)
    assert commands(plant, 2) == [("Fan/m1", "Start"), ("Fan/m1", "Stop")]
    assert [each["state"] for each in plant.rows("alarms", 2)] == ["raised", "cleared"]
    notes = [(each["note"], each["running"]) for each in plant.get("versions")["versions"]]
    assert notes[:2] == [("back to version 1", True), ("lower", False)]


def test_a_deploy_whose_input_is_refused_changes_nothing(plant, start_mosquitto):
    broker = start_mosquitto(users={"ann": "right-one"})

    def reading_with(password):
        url = broker.url("t").replace("//", f"//ann:{password}@")
        return {"tidegate.toml": f'{PLANT["tidegate.toml"]}[inputs.Temperature]\nurl = "{url}"\n'}

    def is_connected():
        return all(each["connected"] for each in plant.get("status")["inputs"])

    assert plant.refusal("deploy", files=reading_with("wrong-one"))[1] == ["denied"]
    plant.ingest("Temperature", HOT)
    plant.rows("Temperature", 1)
    plant.post("deploy", files=reading_with("right-one"))
    until(lambda: plant.log.count("Temperature: connected") == 2 and is_connected())
    assert plant.refusal("deploy", files=reading_with("wrong-one"))[1] == ["denied"]
    broker.publish("t", [b'{"machine": "m2", "value": 95}'], login=("ann", "right-one"))
    assert commands(plant, 1) == [("Fan/m2", "Start")]
    assert (plant.get("status")["version"], texts(plant)) == (2, PLANT | reading_with("right-one"))
    assert "wrong-one" not in plant.log


def test_a_deploy_that_fails_changes_nothing(plant):
    plant.ingest("Temperature", HOT | {"value": 95})
    commands(plant, 1)
    for files, code in [
        ({"plant.tide": COOLER.replace("t.value", "t.valu")}, "unknown-column"),
        ({"tidegate.toml": None}, "unbound-action"),
        ({"x.sql": "CREATE SINK s FROM fahrenheit WITH (url = '${UNSET}')"}, "unset-variable"),
        (dict.fromkeys(PLANT), "stranded-device"),
    ]:
        for path in ("deploy/preview", "deploy"):
            answer, found = plant.refusal(path, files=files)
            assert (answer, set(found)) == (422, {code})
        status = plant.get("status")
        assert (status["state"], status["version"], status["raised"]) == ("running", 1, 1)
        assert (texts(plant), status["changed"]) == (PLANT, [])
    plant.ingest("Temperature", HOT)
    assert commands(plant, 2) == [("Fan/m1", "Start"), ("Fan/m1", "Stop")]


def test_an_empty_folder_becomes_ahabs_example_one_definition_at_a_time(tmp_path):
    with Served(tmp_path) as served:
        assert served.get("status")["state"] == "idle"
        assert served.refusal("ingest/Response", ms=1) == (503, ["unavailable"])
        served.post("streams", text="stream Response { ms : Integer }")
        served.post("actions", text="action Scale { amount : Long }")
        component = 'component App { endpoint { at "/app" stream Response action Scale } }'
        served.post("components", text=component, commands={"url": "scaled.jsonl"})
        total = "SELECT SUM(ms) OVER (ORDER BY ts) AS total FROM Response"
        served.post("streams", text=f"CREATE STREAM totals AS {total} -- so far")
        served.post("streams", text="CREATE STREAM slow AS SELECT * FROM Response WHERE ms > 5")
        policy = (
            "policy Up { from App stream Response as r when r.ms > 2000 execute App.Scale(%d) }"
        )
        made = served.post("policies", text=policy % 5)
        assert (made["name"], made["file"]) == ("Up", "registered.tide")
        served.ingest("response", {"id": "a", "ms": 3000})
        assert served.rows("slow", 1)[0]["ms"] == 3000

        assert served.refusal("policies", text=policy % 6) == (409, ["name-taken"])
        assert served.refusal("policies", text="action Other { }") == (422, ["bad-request"])
        assert served.refusal("policies/up", "PUT", text=policy % 7, version="old")[0] == 409
        assert served.refusal("actions/Scale", "DELETE")[0] == 422
        assert served.refusal("policies/Upp", "GET") == (404, ["not-found"])
        changed = served.call(
            "PUT", "policies/up", {"text": policy % 7, "version": made["version"]}
        )
        assert any(
            "state kept" in line and "totals" in line for line in changed["deployed"]["effects"]
        )
        served.ingest("Response", {"id": "a", "ms": 4000})
        until(lambda: len(served.written("scaled.jsonl")) == 2)
        assert [each["args"]["amount"] for each in served.written("scaled.jsonl")] == [5, 7]

        listed = {each["name"]: each for each in served.get("streams")["streams"]}
        assert (listed["Response"]["input"], listed["slow"]["nature"]) == (True, "live")
        served.save("draft.sql", "SELECT 1")
        assert served.refusal("policies/Up", "DELETE") == (409, ["undeployed-changes"])
        (tmp_path / "draft.sql").unlink()
        for path in ("policies/Up", "components/App", "actions/Scale", "streams/totals"):
            served.call("DELETE", path)
        assert (
            tmp_path / "registered.tide"
        ).read_text().strip() == "stream Response { ms : Integer }"
        assert "App" not in (tmp_path / "tidegate.toml").read_text()
        served.ingest("Response", {"ms": 9})
        assert served.rows("slow", 3)[-1]["ms"] == 9


def test_an_edit_of_one_definition_leaves_the_rest_of_its_files_alone(plant):
    text = plant.get("policies/overheat")["text"]
    plant.call("PUT", "policies/Overheat", {"text": text.replace("> 90", "> 70")})
    plant.post(
        "streams",
        text="CREATE STREAM k AS SELECT ts FROM fahrenheit",
        file="plant.sql",
        output={"url": "k.csv"},
    )
    plant.call("DELETE", "streams/k")
    after = {name: text.strip("\n;") for name, text in texts(plant).items()}
    assert after == {name: text.strip() for name, text in (PLANT | {"plant.tide": COOLER}).items()}


def test_a_restart_runs_neither_a_draft_nor_a_mistake_but_does_run_edited_files(tmp_path):
    with Served(write(tmp_path, PLANT)) as served:
        served.ingest("Temperature", HOT)
        served.save("plant.tide", COOLER)
        served.stop(signal.SIGKILL)
    with Served(tmp_path) as served:
        status = served.get("status")
        assert (status["state"], status["version"], status["raised"]) == ("running", 1, 0)
        # What it had answered for survived the kill.
        assert served.post("history", query="SELECT value FROM Temperature")["rows"] == [
            {"value": 80}
        ]
        second = spawned("serve", ".", "--port", "0", cwd=tmp_path)
        assert (second.status, "in use" in second.err) == (1, True)
    assert served.process.returncode == 0
    with Served(write(tmp_path, {"plant.tide": COOLER + "oops"})) as served:
        status = served.get("status")
        assert (status["state"], status["version"]) == ("running", 1)
        assert status["diagnostics"][0]["file"] == "plant.tide"
        write(tmp_path, {"plant.tide": COOLER})
        served.process.send_signal(signal.SIGHUP)
        assert commands(served, 1) == [("Fan/m1", "Start")]
    with Served(write(tmp_path, {"plant.tide": PLANT["plant.tide"]})) as served:
        assert commands(served, 2)[1] == ("Fan/m1", "Stop")
        earlier = [each["action"] for each in until(lambda: served.get("commands")["commands"][1:])]
        assert earlier == ["Start"]


def test_a_project_with_mistakes_is_served_and_one_on_files_runs_to_its_end(tmp_path):
    query = "CREATE STREAM r WITH (url = 'r.csv');"
    query += "CREATE STREAM t AS SELECT %s FROM r; CREATE SINK s FROM t WITH (url = 's.jsonl')"
    with Served(write(tmp_path, {"r.csv": "v\n1\n2\n", "a.sql": query % "w"})) as served:
        status = served.get("status")
        assert (status["state"], status["diagnostics"][0]["code"]) == ("failed", "unknown-column")
        served.post("deploy", files={"a.sql": query % "SUM(v) AS v"})
        until(lambda: served.get("status")["state"] == "finished")
        assert served.written("s.jsonl") == served.rows("s") == [{"v": 3}]
        assert served.get("status")["nodes"]["r"]["rows"] == 2
        assert codes(served.client.get("/api/streams/rr/rows")) == (404, ["not-found"])


def test_a_simulation_is_served_apart_from_the_real_history_and_commands_nothing(tmp_path):
    simulated = '[inputs.Temperature]\nurl = "sim://?speed=100&every=1s"\n'
    simulated += "signals.value = {low = 91, high = 99}\n" + PLANT["tidegate.toml"]
    with Served(
        write(
            tmp_path,
            PLANT | {"tidegate.toml": simulated, "unbound.tide": "stream Other { v : Float }"},
        )
    ) as served:
        assert until(lambda: served.get("commands")["commands"])[0]["status"] == "dry-run"
        assert served.post("history", query="SELECT * FROM Temperature", limit=1)["truncated"]
        served.post("deploy", files={"tidegate.toml": PLANT["tidegate.toml"]})
        assert served.post("history", query="SELECT * FROM Temperature")["rows"] == []
        assert served.get("commands")["commands"] == served.written("fans.jsonl") == []


def test_a_run_that_an_input_ended_is_started_again_by_a_roll_back(plant):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        url = f"tcp://127.0.0.1:{taken.getsockname()[1]}"
        text = f"CREATE STREAM lines (v INT) WITH (url = '{url}')"
        assert plant.refusal("streams", text=text)[1] == ["denied"]
    plant.post("streams", text="CREATE STREAM lines (v INT) WITH (url = 'a.log', follow = true)")
    (plant.folder / "a.log").write_bytes(b"PAR1")
    (why,) = until(lambda: plant.get("status")["diagnostics"])
    assert "cannot be followed" in why["message"]
    plant.post("rollback")
    plant.ingest("Temperature", HOT | {"value": 95})
    assert commands(plant, 1) == [("Fan/m1", "Start")]


def test_a_wait_for_the_columns_of_an_input_holds_up_neither_the_api_nor_a_deploy(tmp_path):
    query = "CREATE STREAM r %s WITH (url = 'ingest://')"
    with Served(write(tmp_path, {"a.sql": query % "", "other.sql": "no"}) / "a.sql") as served:
        assert served.get("status")["state"] == "starting"
        assert [each["path"] for each in served.get("files")["files"]] == ["a.sql"]
        served.post("deploy", files={"a.sql": query % "(v INT)"})
        served.ingest("r", {"v": 1})
        assert served.rows("r", 1)[0]["v"] == 1

"""A run on Spark, an export and training, through the API."""

import io
import zipfile

from tests.server.serving import PLANT, Served, codes, write
from tests.servers.process import until

SINK = "CREATE SINK warm FROM fahrenheit WITH (url = 'warm.jsonl');"
MARCH = "ts,machine,value\n2024-03-01T00:00:00Z,m1,100\n"


def test_spark_runs_the_saved_files_and_touches_neither_outputs_nor_devices(tmp_path):
    with Served(write(tmp_path, PLANT | {"sink.sql": SINK, "march.csv": MARCH})) as served:
        assert served.get("spark")["state"] == "none"
        outside = {"Temperature": "../march.csv"}
        assert served.refusal("spark", inputs=outside) == (403, ["outside-project"])
        how = {"master": "local[1]", "inputs": {"Temperature": "march.csv"}}
        assert served.post("spark", **how)["state"] == "running"
        assert served.refusal("spark", **how) == (409, ["busy"])
        assert served.call("DELETE", "spark")["state"] == "stopped"
        served.post("spark", **how)
        until(lambda: served.get("spark")["state"] != "running", timeout=240)
        done = served.get("spark")
        assert done["state"] == "finished", done["log"]
        assert [each["degrees"] for each in done["outputs"]["warm"]["rows"]] == [212]
        assert [each["status"] for each in done["outputs"]["actions"]["rows"]] == ["dry-run"]
        assert served.written("warm.jsonl") == served.written("fans.jsonl") == []


def test_an_export_holds_no_secret_and_needs_a_sound_program(tmp_path):
    query = """CREATE STREAM r (ts TIMESTAMP, v INT)
        WITH (url = 'kafka://${BROKER}/r', username = 'me', password = '${PASSWORD}');
        CREATE SINK s FROM r WITH (url = 'kafka://${BROKER}/s')"""
    env = {"BROKER": "broker.invalid", "PASSWORD": "the-password"}
    with Served(tmp_path, env=env) as served:
        answer = served.client.post("/api/export", json={"files": {"a.sql": query}})
        assert answer.is_success, answer.text
        with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
            text = b"".join(map(archive.read, archive.namelist())).decode()
        assert "PASSWORD" in text
        assert not any(secret in text for secret in env.values())
        files = {"a.sql": query.replace("FROM r", "FROM q")}
        assert codes(served.client.post("/api/export", json={"files": files}))[0] == 422


def test_a_model_is_trained_on_history_and_then_applied_live(plant):
    plant.ingest("Temperature", *({"machine": "m", "value": v} for v in (10, 11, 50, 51)))
    model = "CREATE MODEL kinds WITH (url = '%s', type = 'kmeans', clusters = 2) "
    model += "AS SELECT value FROM Temperature;"
    plant.save("model.sql", model % "../kinds.json")
    assert plant.refusal("train") == (403, ["outside-project"])
    applying = "CREATE STREAM labelled AS SELECT * FROM kinds(Temperature)"
    plant.save("model.sql", model % "kinds.json" + applying)
    trained = plant.post("train")
    assert (trained["rows"], trained["models"][0]["file"]) == (4, "kinds.json")
    plant.post("deploy")
    plant.ingest("Temperature", *({"machine": "m", "value": v} for v in (9, 12, 52)))
    low, also_low, high = (each["cluster"] for each in plant.rows("labelled", 3))
    assert low == also_low != high

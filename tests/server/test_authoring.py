"""Checks, completion, graphs, previews, test rows and windows."""

import pytest

from tests.commands import at
from tests.server.serving import PLANT, Served, write

pytestmark = pytest.mark.xdist_group("authoring")

TRIPS = "ts,km\n" + "".join(f"{at(30 * n)},{n}\n" for n in range(4))
SUMS = """CREATE STREAM trips WITH (url = 'trips.csv');
CREATE STREAM sums AS SELECT SUM(km) AS km FROM TUMBLE(trips, ts, INTERVAL '1' MINUTE)
GROUP BY window_start, window_end;
CREATE SINK kept FROM sums WITH (url = 'sums.csv')"""


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    folder = write(tmp_path_factory.mktemp("authoring"), PLANT | {"trips.csv": TRIPS})
    with Served(folder) as served:
        yield served


def test_unsaved_text_is_checked_with_the_saved_files(served):
    text = "-- 🌡\nSELECT degres FROM fahrenheit"
    (found,) = served.post("check", files={"new.sql": text})["diagnostics"]
    assert (found["file"], found["line"], found["hint"]) == (
        "new.sql",
        2,
        "did you mean `degrees`?",
    )
    assert (
        text.encode("utf-16-le")[2 * found["start"] : 2 * found["end"]].decode("utf-16-le")
        == "degres"
    )
    assert not served.post("check", files={"plant.tide": None})["ok"]
    streams = served.post("check", files={"new.sql": SUMS})["streams"]
    assert (streams["fahrenheit"]["nature"], streams["sums"]["nature"]) == ("live", "bounded")
    assert streams["sums"]["columns"] == [{"name": "km", "type": "BIGINT"}]


def test_unsaved_python_and_settings_count_too(served):
    code = "import tidegate as tg\n@tg.function\ndef twice(x: int) -> int:\n    return 2 * x\n"
    files = {
        "f.py": code,
        "new.sql": "CREATE STREAM far AS SELECT twice(km) AS km FROM trips",
        "tidegate.toml": PLANT["tidegate.toml"] + '[inputs.trips]\nurl = "trips.csv"',
    }
    found = served.post("preview", files=files, stream="far", limit=3)
    assert ([each["km"] for each in found["rows"]], found["truncated"]) == ([0, 2, 4], True)


@pytest.mark.parametrize(
    ("path", "text", "wanted", "unwanted"),
    [
        ("a.sql", "SELECT deg| FROM fahrenheit", {"degrees", "avg", "WHERE"}, {"Temperature"}),
        ("a.sql", "SELECT '🌡' FROM fa|", {"fahrenheit", "alarms"}, {"avg"}),
        ("a.sql", "SELECT f.| FROM fahrenheit AS f, Temperature", {"degrees"}, {"value", "avg"}),
        ("a.tide", "alarm A { from Temperature as t when t.|", {"value"}, {"degrees"}),
        ("a.tide", "alarm A { execute |", {"Fan"}, {"when"}),
        ("a.tide", "alarm A { execute Fan[id = t.machine].S|", {"Start", "Stop"}, {"id"}),
        ("a.tide", "stream S { v : |", {"Float"}, {"when"}),
        ("a.tide", "al|", {"alarm"}, {"Float"}),
    ],
)
def test_completion_fits_the_place(served, path, text, wanted, unwanted):
    offset = len(text.partition("|")[0].encode("utf-16-le")) // 2
    found = served.post("complete", files={path: text.replace("|", "")}, path=path, offset=offset)
    labels = {each["label"] for each in found["options"]}
    assert (wanted - labels, unwanted & labels) == (set(), set())
    assert offset - 3 <= found["start"] <= offset


def test_the_graph_of_a_file_has_its_parts_and_their_neighbours(served):
    def links(**body):
        graph = served.post("graph", **body)
        titles = {each["id"]: each["title"] for each in graph["nodes"]}
        return {(titles[each["source"]], titles[each["target"]]) for each in graph["edges"]}

    assert links(path="plant.sql") == {("Temperature", "fahrenheit")}
    assert links(path="plant.tide") > {("Temperature", "Overheat"), ("Overheat", "Fan")}
    for others in ({}, dict.fromkeys(PLANT)):
        drawn = links(files=others | {"new.sql": SUMS}, path="new.sql")
        assert drawn == {("trips", "sums"), ("sums", "kept")}


def test_a_file_is_sampled_and_previewed_and_no_sink_is_written(served):
    found = served.post("sample", url="trips.csv", limit=1)
    assert (found["time"], found["rows"], found["truncated"]) == (
        "ts",
        [{"ts": at(0), "km": 0}],
        True,
    )
    assert served.post("preview", files={"new.sql": SUMS}, stream="kept")["rows"] == [
        {"km": 1},
        {"km": 5},
    ]
    assert not (served.folder / "sums.csv").exists()


def test_a_test_row_shows_what_would_happen_and_makes_none_of_it_happen(served):
    files = {"plant.tide": PLANT["plant.tide"].replace("> 90", "> 90 for 5 min")}
    rows = [{"machine": "m1", "value": 100}, {"machine": "m2", "value": "warm"}]
    found = served.post("inject", files=files, stream="temperature", rows=rows)
    assert [each["degrees"] for each in found["streams"]["fahrenheit"]["rows"]] == [212]
    assert (found["alarms"], len(found["rejected"])) == ([], 1)
    found = served.post("inject", files=files, stream="temperature", rows=rows, wait=400)
    assert [each["state"] for each in found["alarms"]] == ["raised"]
    assert [(each["target"], each["status"]) for each in found["actions"]] == [
        ("Fan/m1", "dry-run")
    ]
    assert served.post("history", query="SELECT * FROM Temperature")["rows"] == []
    assert served.get("commands")["commands"] == served.written("fans.jsonl") == []


def test_a_window_is_pictured_as_the_engine_computes_it(served):
    def reports(window, **more):
        found = served.post("window", window=window, **more)["reports"]
        return [(each["second"], each["members"]) for each in found]

    rows = [{"second": n, "key": "ab"[n > 2]} for n in range(1, 7)]
    found = reports("[RANGE 4 second TIME SYNC 2 second TIME EVALUATE 1 second TIME]", rows=rows)
    assert found == [(4, [0, 1, 2, 3]), (5, [0, 1, 2, 3]), (6, [2, 3, 4, 5])]
    assert reports("[RANGE 1 TUPLE PARTITION BY key]", rows=rows)[-1] == (6, [1, 5])
    assert len(reports("[RANGE 2 s SYNC 10 ms]")) == 200
    assert served.refusal("window", window="[RANGE 1 s SYNC 1 ms]", rows=[{"second": 1e6}]) == (
        422,
        ["limit"],
    )
    for wrong in ("[RANGE 1]", "[1 s]; SELECT 1", "WHERE false"):
        assert served.refusal("window", window=wrong)[0] == 422


def test_a_flow_is_checked_at_its_nodes_and_previewed_while_half_drawn(served):
    assert "filter" in {each["type"] for each in served.get("catalogue")["nodes"]}
    nodes = {
        "trips": {"type": "file_in", "settings": {"url": "trips.csv"}},
        "long": {"type": "filter", "inputs": {"in": ["trips"]}, "settings": {"where": "km > 1"}},
        "far": {"type": "alarm", "inputs": {"in": ["long"]}, "settings": {"when": "km > 2"}},
        "odd": {"type": "alarm", "inputs": {"in": ["long"]}, "settings": {"when": "miles > 2"}},
    }
    files = {"a.flow.json": {"nodes": nodes}}
    found = served.post("check", files=files)
    assert [(each["node"], each["setting"]) for each in found["diagnostics"]] == [("odd", "when")]
    assert found["flows"]["a.flow.json"]["nodes"]["long"]["kind"] == "bounded"
    assert [each["km"] for each in served.post("preview", files=files, stream="LONG")["rows"]] == [
        2,
        3,
    ]
    assert served.post("preview", files=files, stream="far")["rows"][0]["time"] == at(90)
    assert not served.post("check", files={"a.flow.json": "{"})["flows"]["a.flow.json"]["ok"]


def test_a_stream_with_no_url_is_posted_to_and_so_has_the_time_of_arrival(served):
    text = "CREATE STREAM doors (open BOOLEAN); CREATE STREAM opened AS SELECT %s FROM doors"
    assert served.post("check", files={"a.sql": text % "ts"})["streams"]["opened"]["time"] == "ts"
    (found,) = served.post("check", files={"a.sql": text % "ts, shut"})["diagnostics"]
    assert "`shut`" in found["message"]

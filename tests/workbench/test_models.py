"""A newcomer's way through examples/taxi, with no broker."""

import zipfile

from playwright.sync_api import expect

from tests.models.samples import taxi, taxi_model
from tests.server.serving import Served, write
from tests.workbench.driving import flow, node


def test_the_taxi_example_runs_trains_and_exports(tmp_path, visit, cleanup):
    taxi(tmp_path)
    (tmp_path / "data/line.csv").write_text("km,fare\n1,5.5\n2,7.5\n4,11.5\n")
    price = {"method": "linear_regression", "features": ["km"], "target": "fare", "file": "p.json"}
    fares = flow(fares=node("file_in", url="data/line.csv"), price=node("train", "fares", **price))
    write(tmp_path, {"price.flow.json": fares})
    served = cleanup.enter_context(Served(tmp_path, "--profile", "files"))
    bench = visit(served, "build/count.flow.json")
    page = bench.page

    expect(page.get_by_label("The run")).to_have_text("Finished · version 1")
    expect(bench.node("totals")).to_contain_text("8 rows")
    bench.select("pickups")
    expect(bench.settings).to_contain_text("tidegate.toml overrides “Address”")
    bench.select("totals")
    expect(bench.settings).not_to_contain_text("overrides")
    bench.follow("Operations")
    expect(page.get_by_role("row", name="pickups")).to_contain_text("finished")

    page.goto(f"{served.url}/#/backtest/models")
    bench.press("Train the models")
    centres = page.get_by_role("table").filter(has_text="Centre: latitude")
    expect(centres.locator("td:last-child")).to_have_text(list(map(str, taxi_model()["sizes"])))
    weights = page.get_by_role("table").filter(has_text="Predicted fare")
    expect(weights.locator("td:last-child")).to_have_text(["3.5", "2"])
    page.screenshot(path=tmp_path / "models.png")

    page.goto(f"{served.url}/#/backtest/spark")
    with page.expect_download() as download:
        bench.press("Spark application")
    with zipfile.ZipFile(download.value.path()) as archive:
        (app,) = (name for name in archive.namelist() if name.endswith("app.py"))
        assert b"morning.jsonl" in archive.read(app)


def test_a_model_that_runs_untrained_is_named_until_a_trained_one_is_deployed(open_project):
    program = """CREATE STREAM r (id BIGINT, kwh DOUBLE);
        CREATE MODEL load WITH (type = 'kmeans', clusters = 1) AS SELECT kwh FROM r;
        CREATE STREAM scored AS SELECT * FROM load(r)"""
    bench = open_project({"a.sql": program})
    notice = bench.page.get_by_role("status").filter(has_text="Running without load.model.json")
    expect(notice).to_be_visible()
    bench.page.screenshot(path=bench.served.folder.with_name("untrained.png"))

    bench.served.ingest("r", {"id": 2**53 + 1, "kwh": 1}, {"id": 1, "kwh": 2})
    notice.get_by_role("link").click()
    bench.press("Train the models")
    expect(bench.page.get_by_text("Trained on 2 rows")).to_be_visible()
    bench.deploy()
    expect(notice).to_be_hidden()

    bench.page.goto(f"{bench.served.url}/#/operations/history?query=SELECT id FROM r")
    expect(bench.page.get_by_role("cell", name=str(2**53 + 1))).to_be_visible()

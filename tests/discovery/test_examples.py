import csv
import json
import runpy
import shutil
from collections import Counter
from datetime import datetime, timedelta
from statistics import mean

import pytest

from tests.commands import ROOT
from tests.connectors.runs.plant import Plant
from tests.servers.process import LOOPBACK, free_port, until
from tests.servers.prosody import USERS, Prosody

EXAMPLES = ROOT / "examples"


def test_traffic_finds_the_jams_that_were_put_in(shell):
    shutil.copytree(EXAMPLES / "traffic", shell.folder, dirs_exist_ok=True)
    made = runpy.run_path(str(shell.folder / "make_data.py"), run_name="__main__")
    outputs = [f"--output={name}={name}.jsonl" for name in ("vehicles", "flow", "jams")]
    assert shell("run", ".", *outputs).status == 0
    vehicles, flow, jams = (
        list(map(json.loads, shell.read(f"{name}.jsonl").splitlines()))
        for name in ("vehicles", "flow", "jams")
    )
    assert sorted(jam["section"] for jam in jams) == sorted(made["JAMS"])
    for jam in jams:
        start, end = made["JAMS"][jam["section"]]
        began = (datetime.fromisoformat(jam["began"]) - made["START"]) / timedelta(minutes=1)
        assert (began, jam["minutes"]) == pytest.approx((start, end - start), abs=3)

    loops = list(csv.reader(shell.read("data/loops.csv").splitlines()[1:], delimiter=";"))
    written = [float(row[3].replace(",", ".")) for row in loops if row[3] != "-1"]
    assert [row["kmh"] for row in vehicles if row["section"] == "bridge"] == written
    passes = [(datetime.fromisoformat(row["ts"]), row["section"], row["kmh"]) for row in vehicles]
    assert len(flow) > 300
    for row in flow:
        end = datetime.fromisoformat(row["ts"])
        start = end - timedelta(minutes=2)
        held = [kmh for at, where, kmh in passes if where == row["section"] and start < at <= end]
        assert (row["vehicles"], row["kmh"]) == pytest.approx((len(held), mean(held)), abs=0.501)


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning",
    "ignore::pytest.PytestUnraisableExceptionWarning",
    "ignore:'imghdr' is deprecated",
)
def test_surveillance_from_discovery_to_the_photo_in_the_inbox(
    tmp_path, cleanup, certificates, monkeypatch
):
    folder, port = tmp_path / "project", free_port()
    shutil.copytree(EXAMPLES / "surveillance", folder, ignore=shutil.ignore_patterns(".tidegate"))
    settings = (folder / "tidegate.toml").read_text()
    for old, new in [
        (f"upnp://{LOOPBACK}", f"upnp://{LOOPBACK}:{port}"),
        ('# ca_file = "authority.pem"', f'ca_file = "{certificates.ca}"'),
        ("profiles.chat.", ""),
        ('url = "-"', 'url = "log.jsonl"'),
        ('timeout = "3 s"', 'timeout = "30 s"'),
    ]:
        assert old in settings
        settings = settings.replace(old, new)
    prosody = cleanup.enter_context(Prosody(tmp_path, certificates, upload_limit=1 << 20))
    monkeypatch.setenv("XMPP_SERVER", f"{LOOPBACK}:{prosody.port}")
    monkeypatch.setenv("XMPP_USER", "tidegate@localhost")
    monkeypatch.setenv("XMPP_PASSWORD", USERS["tidegate"])
    monkeypatch.syspath_prepend(EXAMPLES / "surveillance")
    simulated = runpy.run_path(str(folder / "building.py"))
    building = cleanup.enter_context(simulated["Building"](port, max_age=1800))
    plant = Plant(folder, cleanup, toml=settings).start()

    def wait_for_events(*events):
        def heard():
            return {row["Event"] for row in plant.rows("log")}

        until(lambda: heard().issuperset(events), 60, lambda: f"{heard()}\n{plant.log()}")

    def alert_for(area, camera):
        building.heat[area] = fire = simulated["FIRE"]
        wait_for_events(f"area {area} is too hot: photo by {camera}")
        text, photo = prosody.inbox(2)
        assert text["body"].startswith(f"Area {area} is at 4")
        assert text["body"].endswith(f"°C\n{camera} took this photo.")
        assert prosody.file_in(photo) == simulated["picture"](f"{camera}, area {area}", fire)

    wait_for_events(*(f"{camera.name} has come" for camera in building.cameras))
    alert_for("A", "camera 0")
    building.cameras[0].switch_off()
    wait_for_events("camera 0 has gone")
    plant.stop()
    building.cameras[1].switch_off(goodbye=False)
    plant.start()
    wait_for_events("camera 1 has gone")
    alert_for("B", "camera 4")
    plant.stop()

    assert Counter(call for camera in building.cameras for call in camera.calls) == {
        ("checkPhoto", "A"): 20,
        ("takePhoto", "A"): 1,
        ("checkPhoto", "B"): 18,
        ("takePhoto", "B"): 1,
    }
    assert len(plant.rows("log")) == 20 + 2 + 2

"""examples/parking, from files, in key groups."""

from random import Random

from tests.framework.test_parking import EXAMPLE, LOTS, readings
from tests.stages.conftest import in_process  # noqa: F401 (a fixture)


def approaches(rows):
    dice = Random(0)
    for row in rows[::3]:
        car = {"carID": f"c{dice.randrange(30)}", "estArrivalTime": row["ts"] + 900_000}
        lot = dice.choice(LOTS[-3:])
        yield {"ts": row["ts"], "id": f"radar {lot}", "parkingLot": lot, "carApproaching": car}


def test_it_asks_for_the_same_actions_under_the_same_ids(shell, in_process):  # noqa: F811
    rows = list(readings(1))[:150]
    shell.write("sensors.jsonl", rows)
    shell.write("radar.jsonl", list(approaches(rows)))
    inputs = ["--input=PresenceSensor=sensors.jsonl", "--input=ParkingCommunityRadar=radar.jsonl"]
    in_process(3, split_bytes=2000)
    embedded, split = (
        shell("run", str(EXAMPLE), *inputs, "--output=actions=-", f"--engine={engine}")
        for engine in ("embedded", "spark")
    )
    assert sorted(split.rows, key=repr) == sorted(embedded.rows, key=repr)
    devices = {target.partition("/")[0] for target in split.column("target")}
    assert len(devices) == 4
    assert "one task takes all rows" not in split.err

"""Sparkplug B, with payloads from sparkplug-payload, through Mosquitto."""

import gzip
import time
from datetime import datetime

import pytest
from pydantic import ValidationError

from tests.connectors.harness import Journal
from tests.servers.process import LOOPBACK, until
from tests.servers.sparkplug import EdgeNode, metric
from tidegate.connectors.sparkplug import edges
from tidegate.connectors.sparkplug.schema import Payload
from tidegate.connectors.sparkplug.settings import SparkplugInput
from tidegate.formats.payload_batches import UNREADABLE

PRESS = "Plant/edge/press"


@pytest.fixture
def node(mosquitto, sparkplug_codec):
    return EdgeNode(mosquitto, sparkplug_codec)


@pytest.fixture
def binding(mosquitto):
    return {"url": f"sparkplug://{LOOPBACK}:{mosquitto.port}/Plant"}


@pytest.fixture
def journal(binding, cleanup):
    return Journal(cleanup).open(binding)


def be_born(node, temp=1, count=2):
    node.be_born()
    metrics = [metric("Temp", 20.5, alias=temp), metric("Count", 0, "Int16", alias=count)]
    node.send("DBIRTH", "press", metrics)


def values(journal):
    return [(row["metric"], row.get("value")) for row in journal.rows if "metric" in row]


def rejections(journal):
    unread = (each for each in journal.payloads if each.startswith(UNREADABLE))
    return [each.removeprefix(UNREADABLE).partition(b"\n")[0].decode() for each in unread]


def test_every_type_of_value(node, journal):
    table = {"numOfColumns": 2, "columns": ["a", "b"], "types": ["Int8", "String"]}
    motor = {"metrics": [metric("Rpm", -3, "Int16")], "templateRef": "Motor"}
    cases = {
        **dict.fromkeys(("Int8", "Int16", "Int32", "Int64"), (-5, (-5, None))),
        **dict.fromkeys(("UInt8", "UInt16", "UInt64"), (200, (200, None))),
        "UInt32": (4_000_000_000, (4_000_000_000, None)),
        "Float": (21.1, (21.1, None)),
        "Double": (None, (None, None)),
        "Boolean": (True, (1, None)),
        "String": ('é"', (None, 'é"')),
        "DateTime": (1_700_000_000_000, (None, "2023-11-14T22:13:20+00:00")),
        "Bytes": ([1, 2], (None, "AQI=")),
        "DataSet": (table | {"rows": [[-1, "x"]]}, (None, '[{"a":-1,"b":"x"}]')),
    }
    node.be_born(
        *(metric(kind, value, kind) for kind, (value, _) in cases.items()),
        metric("Motor", motor | {"isDefinition": True}, "Template"),
        metric("Pump", motor, "Template"),
    )
    journal.wait_for(1)
    expected = {kind: read for kind, (_, read) in cases.items()} | {"Pump/Rpm": (-3, None)}
    assert {row["metric"]: (row.get("value"), row.get("text")) for row in journal.rows} == expected


def test_what_the_encoder_cannot_make(node, journal):
    """It knows no arrays and no compression, and always sends a type."""
    be_born(node)
    arrays = {23: b"\xff\xff\x02\x00", 32: b"\x03\0\0\0\xa0", 33: b"a\0\0"}
    metrics = [{"name": str(n), "datatype": n, "bytes": data} for n, data in arrays.items()]
    inner = Payload(seq=2, metrics=[{"alias": 2, "int": 2**32 - 7}, *metrics]).SerializeToString()
    packed = Payload(uuid="SPBV1.0_COMPRESSED", body=gzip.compress(inner))
    node.send_bytes("DDATA", "press", [packed.SerializeToString()])
    journal.wait_for(3)
    read = [row.get("text") or row.get("value") for row in journal.rows[-4:]]
    assert read == [-7, "[-1,2]", "[true,false,true]", '["a",""]']
    assert not node.commands


def test_times_and_quality(node, journal):
    node.be_born(metric("Temp", 20, alias=1, timestamp=1000))
    stale, good = ({"Quality": {"type": "Int32", "value": code}} for code in (500, 192))
    old = {"timestamp": 2000, "isHistorical": True}
    node.send(
        "NDATA", None, [metric(1, 99, properties=stale), metric(1, 21, properties=good, **old)]
    )
    journal.wait_for(2)
    born, lost, past = journal.rows
    assert abs(datetime.fromisoformat(born["ts"]).timestamp() - time.time()) < 60
    assert (lost.get("value"), lost["quality"], lost["historical"]) == (None, "stale", False)
    assert (past["value"], past["ts"], past["historical"]) == (
        21,
        "1970-01-01T00:00:02+00:00",
        True,
    )


def test_a_gap_asks_once_for_a_rebirth_and_a_wrap_does_not(node, journal):
    be_born(node)
    node.send("DDATA", "press", *([metric(1, n)] for n in range(300)))
    journal.wait_for(302)
    node.settle()
    assert not node.commands
    for n in range(3):
        node.seq += 1
        node.send("DDATA", "press", [metric(1, -n)])
    journal.wait_for(305)
    (command,) = until(lambda: node.commands)
    (asked,) = command["metrics"]
    assert (asked["name"], asked["type"], asked["value"]) == (
        "Node Control/Rebirth",
        "Boolean",
        True,
    )
    assert "seq" not in command
    assert values(journal)[-1] == ("Temp", -2)
    be_born(node, temp=2, count=1)
    node.send("DDATA", "press", [metric(2, 7)])
    journal.wait(lambda: values(journal)[-1] == ("Temp", 7))
    assert len(node.commands) == 1


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_data_before_any_birth_is_rejected_and_asks_for_one(node, binding, cleanup, version):
    be_born(node)
    node.settle()
    journal = Journal(cleanup).open(binding | {"version": version})
    node.send("DDATA", "press", [metric(1, 5)])
    journal.wait_for(1)
    assert rejections(journal) == ["no birth is known that names the alias 1"]
    until(lambda: node.commands)


def test_aliases_outlast_a_restart_in_which_nothing_was_missed(node, binding, journal):
    be_born(node)
    journal.wait_for(2)
    journal.open(binding)
    until(lambda: node.commands)
    node.send("DDATA", "press", [metric(1, 5)])
    journal.wait_for(3)
    assert values(journal)[-1] == ("Temp", 5)


def test_aliases_are_not_trusted_if_a_birth_may_have_been_missed(node, binding, journal):
    be_born(node)
    node.send("DDATA", "press", [metric(1, 5)])
    journal.wait_for(3)
    journal.stop()
    be_born(node, temp=2, count=1)
    node.settle()
    for count in (4, 5):
        journal.open(binding | {"rebirth": False})
        node.send("DDATA", "press", [metric(2, 30.5)])
        journal.wait_for(count)
    assert rejections(journal) == ["no birth is known that names the alias 2"] * 2
    assert not node.commands


def test_a_death_is_the_absence_of_a_node_and_of_its_devices(node, binding, journal):
    node.session = 4
    be_born(node)
    node.send("DBIRTH", "lathe")
    node.send("DDEATH", "lathe")
    node.die(session=3)
    node.send("DDATA", "press", [metric(1, 5)])
    journal.wait_for(5)
    journal.stop()
    node.die()
    node.die()
    node.send("DDATA", "press", [metric(1, 6)], qos=1)
    journal.open(binding).wait_for(7)
    gone = [row for row in journal.rows if not row["online"]]
    assert [row["id"] for row in gone] == ["Plant/edge/lathe", "Plant/edge", PRESS]
    assert gone[-1]["ts"] >= gone[0]["ts"]
    assert len(rejections(journal)) == 1


def test_a_new_session_buries_the_devices_of_the_last(node, journal):
    be_born(node)
    node.session += 1
    node.be_born()
    journal.wait_for(3)
    assert [(r["id"], r["online"]) for r in journal.rows[-2:]] == [
        (PRESS, False),
        ("Plant/edge", True),
    ]


def test_a_message_that_comes_again_after_a_crash_is_known(node, binding, journal):
    journal.acknowledges = False
    node.send("NBIRTH", None, [metric("n", 1)], qos=1)
    journal.wait_for(1)
    journal.open(binding)
    node.send("NDATA", None, [metric("n", 2)], qos=1)
    journal.wait_for(2)
    assert (values(journal), journal.duplicates) == ([("n", 1), ("n", 2)], 1)


def test_metrics_as_columns(node, binding, cleanup):
    journal = Journal(cleanup).open(binding | {"metrics": {"t": "temp", "n": "Count"}})
    be_born(node)
    node.send("DDATA", "press", [metric(2, 1, "Int16"), metric("Other", 1)], [metric("Other", 2)])
    node.die()
    journal.wait_for(3)
    rows = [(row["id"], row["online"], row.get("t"), row.get("n")) for row in journal.rows]
    assert rows == [(PRESS, True, 20.5, 0), (PRESS, True, None, 1), (PRESS, False, None, None)]
    assert [row.get("withdrawn") for row in journal.rows] == [None, None, "t,n"]


def test_a_device_that_a_rebirth_leaves_out_has_died(node, binding, cleanup):
    journal = Journal(cleanup).open(binding | {"metrics": {"t": "temp"}})
    for devices in (["oven", "press"], ["press"]):
        node.be_born()
        for device in devices:
            node.send("DBIRTH", device, [metric("Temp", 1)])
    node.send("DDATA", "press", [metric("Temp", 2)], [metric("Temp", 3)])
    journal.wait_for(5)
    rows = [(row["id"].rpartition("/")[2], row.get("t")) for row in journal.rows[3:]]
    assert rows == [("oven", None), ("press", 2), ("press", 3)]


def test_what_is_broken_is_rejected_alone(node, journal, monkeypatch):
    monkeypatch.setattr(edges, "_BETWEEN_REQUESTS", 0)
    be_born(node)
    bomb = Payload(uuid="SPBV1.0_COMPRESSED", body=gzip.compress(bytes(33 << 20), 1))
    node.send_bytes("DDATA", "press", [b"\xff\xff", bomb.SerializeToString()])
    node.send("DDATA", "press", [metric(1, 5, timestamp=2**60)])
    node.send("DDATA", "press", [metric(1, 6)])
    node.send("DBIRTH", "press", [metric("A", 1, alias=1), metric("B", 1, alias=1)])
    node.send("DDATA", "press", [metric(1, 7)])
    journal.wait_for(8)
    starts = ["it is not a Sparkplug", "it is cut off", "its time", "the birth gives", "no birth"]
    assert all(map(str.startswith, rejections(journal), starts)), rejections(journal)
    assert values(journal)[-1] == ("Temp", 6)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"url": "sparkplug://broker/spBv1.0/Plant"}, "BROKER/GROUP/NODE"),
        ({"url": "sparkplug://broker/Plant/edge/press"}, "BROKER/GROUP/NODE"),
        ({"ca_file": "ca.pem"}, "start it with sparkplugs://"),
        ({"metrics": {"online": "Up"}}, "has a column `online` already"),
    ],
)
def test_mistakes_in_settings(settings, reason):
    with pytest.raises(ValidationError, match=reason):
        SparkplugInput.model_validate({"url": "sparkplug://broker"} | settings)

"""Line protocol from files and messages, against what InfluxDB itself makes of it."""

import gzip
import json
import random
import uuid

import pytest

from tidegate.connectors.decoding import MessageDecoder, infer_columns
from tidegate.connectors.messages import Messages
from tidegate.connectors.registry import input_model
from tidegate.connectors.settings import InputSettings
from tidegate.formats.pieces import Piece
from tidegate.formats.settings import Reading
from tidegate.formats.text import text_batches

SAMPLE = r"""# DDL
CREATE DATABASE plant

cpu,host=007,zone=a\ b usage=1,cores=4i,up=t,note="a \"b\", c=d\\" 1700000000000000000
cpu,host=008 usage=oops 1700000001000000000
disk\,x,host=009,ts=old free=18446744073709551615u,host=2.5e1 1700000002000000000
cpu,host=010 note="open 1700000003000000000
cpu,host=011 note="two
lines",usage=-.5 1700000004000000000
"""


@pytest.mark.parametrize("name", ["points.lp", "points.txt", "points.lp.gz"])
def test_columns_are_inferred_and_a_bad_line_is_rejected_alone(shell, name):
    data = SAMPLE.encode() + b'cpu note="\xff" 1700000005000000000\n'
    (shell.folder / name).write_bytes(gzip.compress(data) if name.endswith("gz") else data)
    shell.write("q.sql", "SELECT * FROM p")
    outputs = ["--output", "result=-", "--output", "rejected=bad.jsonl"]
    done = shell("run", "q.sql", "--input", f"p={name}", *outputs)
    assert [{k: v for k, v in row.items() if v is not None} for row in done.rows] == [
        {"ts": "2023-11-14T22:13:20Z", "measurement": "cpu", "host": "007", "zone": "a b"}
        | {"usage": 1.0, "cores": 4, "up": True, "note": 'a "b", c=d\\'},
        {"ts": "2023-11-14T22:13:22Z", "measurement": "disk,x", "host": "009", "ts_1": "old"}
        | {"free": 2**64 - 1, "host_1": 25.0},
        {"ts": "2023-11-14T22:13:24Z", "measurement": "cpu", "host": "011"}
        | {"usage": -0.5, "note": "two\nlines"},
    ]
    bad = list(map(json.loads, shell.read("bad.jsonl").splitlines()))
    assert [row["position"] for row in bad] == [f"{name}:{line}" for line in (5, 7, 10)]
    assert bad[0]["raw"] == "cpu,host=008 usage=oops 1700000001000000000"
    assert "a field is not" in bad[0]["reason"]
    assert "UTF-8" in bad[2]["reason"]


@pytest.mark.parametrize("size", [1, 7])
def test_records_do_not_depend_on_how_the_bytes_come(size):
    def records(step):
        data = SAMPLE.encode()
        pieces = [Piece(data[at : at + step], at) for at in range(0, len(data), step)]
        batches = text_batches(pieces, "pipe", Reading(format="influx"))
        return [text for each in batches for text in each._lines["text"]]

    assert records(size) == records(len(SAMPLE))


def decoded(payloads, arrived=0):
    settings, messages = InputSettings(url="-", format="influx"), Messages(payloads)
    schema = infer_columns(settings, [messages])
    decoder = MessageDecoder(settings, "UTC", schema, schema.names, "ts", name="p")
    return decoder.decode(messages, arrived)


def test_a_message_may_hold_several_points_and_one_with_no_time_has_its_arrival():
    payloads = [b"m v=1 1700000000\nm v=2", b'm s="a', b'm v=3,s=b" 1', b"# nothing", b"m v=4"]
    chunk, message = decoded(payloads, 1_800_000_000_000_000)
    assert message.tolist() == [0, 0, 1, 2, 3, 4]
    good = chunk.rows.filter(chunk.causes.is_null())
    assert good["v"].to_list() == [1, 2, 4]
    assert good["ts"].dt.epoch("s").to_list() == [1_700_000_000, 1_800_000_000, 1_800_000_000]


def test_a_followed_file_is_known_by_its_extension():
    values = {"url": "telegraf/*.lp", "follow": True}
    assert input_model(values).model_validate(values).format == "influx"


def test_random_points_are_read_as_influxdb_reads_them(influxdb):
    chance, database = random.Random(8), uuid.uuid4().hex

    def text(*parts):
        return "".join(chance.choices(parts, k=chance.randint(1, 5)))

    lines = [
        'm,t={} s="{}",f={},i={}i,b={} {}'.format(
            text("a", "é", '"', r"\ ", r"\,", r"\=", r"\x", "#", "7"),
            text("a", " ", ",", "=", r"\"", "\\\\", r"\n", "\n", " 12"),
            chance.choice(["1", "-2.5", "1e3", "1.E-2", ".5"]),
            chance.randint(-99, 99),
            chance.choice(["t", "F", "true", "FALSE"]),
            1_700_000_000 * 10**9 + 1000 * n,
        )
        for n in range(300)
    ]
    influxdb.query(f'CREATE DATABASE "{database}"')
    influxdb.post("/write", params={"db": database}, content="\n".join(lines)).raise_for_status()
    chunk, _ = decoded(["\n".join(lines).encode()])
    ours = chunk.rows.with_columns(time=chunk.rows["ts"].dt.epoch("ns")).drop("ts", "measurement")
    assert ours.to_dicts() == influxdb.query("SELECT * FROM m", database)

import gzip
import json
import logging
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.connectors.contract.store_peers import InfluxDb
from tests.connectors.harness import SCHEMA, Journal, open_sink, parcel
from tests.connectors.runs.plant import Plant
from tests.servers.influxdb import PASSWORD
from tests.servers.process import LOOPBACK, free_port
from tests.servers.web import WebServer
from tidegate.connectors.influxdb.settings import InfluxInput
from tidegate.connectors.live import RefusedError, UnavailableError
from tidegate.diagnostics import ProgramError
from tidegate.plan import types

NOON = datetime(2024, 1, 1, 12, 0, 0, 1, tzinfo=UTC)
TIMED = SCHEMA + types.Schema.of([("ts", types.TIMESTAMP)])


@pytest.fixture
def peer(request, influxdb):
    peer = InfluxDb(request.getfixturevalue)
    peer.rows = lambda query="SELECT * FROM results": influxdb.query(query, peer.database)
    return peer


def timed(start, stop, **columns):
    times = [NOON + timedelta(seconds=n) for n in range(start, stop)]
    return parcel(start, stop, ts=times, **columns)


def test_tags_fields_and_time_by_default_and_a_repeat_changes_nothing(peer, cleanup):
    more = [("sensor", types.BIGINT), ("v", types.DOUBLE), ("on", types.BOOLEAN)]
    sink = open_sink(cleanup, peer.output, TIMED + types.Schema.of(more))
    rows = timed(0, 2, sensor=[7, 8], v=[1e21, float("nan")], on=[True, None], id=["a", ""])
    sink.send(rows)
    sink.send(rows)
    first = 1_704_110_400_000_001_000
    assert peer.rows() == [
        {"time": first, "id": "a", "sensor": "7", "n": 0, "v": 1e21, "on": True},
        {"time": first + 10**9, "id": None, "sensor": "8", "n": 1, "v": None, "on": None},
    ]
    kinds = {row["fieldKey"]: row["fieldType"] for row in peer.rows("SHOW FIELD KEYS")}
    assert kinds == {"n": "integer", "v": "float", "on": "boolean"}


def test_names_and_values_stay_text(peer, cleanup):
    texts = ["a b,c=d", 'x" y=1i 5', "é\\n#", "two\nlines m v=1", "end\\"]
    name, settings = "a b,c=d", {"tags": "ID", "measurement": "my {n}, m"}
    schema = TIMED + types.Schema.of([(name, types.STRING)])
    sink = open_sink(cleanup, peer.output | settings, schema)
    sink.send(timed(0, 5, **{name: texts}))
    with pytest.raises(RefusedError, match="the tag `id` has a line break") as refusal:
        sink.send(timed(5, 10, id=texts, **{name: ["-"] * 5}))
    assert list(refusal.value.reasons) == [3, 4]
    rows = [peer.rows(f'SELECT * FROM "my {n}, m"')[0] for n in range(8)]
    assert [row[name] for row in rows[:5]] == texts
    assert [row["id"] for row in rows[5:]] == texts[:3]
    assert len(peer.rows("SHOW MEASUREMENTS")) == 8


def test_a_row_that_the_server_refuses_spares_the_others(peer, cleanup):
    schema = TIMED + types.Schema.of([("v", types.DOUBLE)])
    peer.rows(f'CREATE DATABASE "{peer.database}"')
    taken = "results v=1i 1704110000000000000"
    peer.server.post("/write", params={"db": peer.database}, content=taken).raise_for_status()
    with pytest.raises(RefusedError, match="field type conflict") as refusal:
        open_sink(cleanup, peer.output, schema).send(timed(0, 5, v=[None, 1.5, None, None, 2.5]))
    assert sorted(refusal.value.reasons) == [1, 4]
    assert [n for n, _ in peer.received()] == [0, 2, 3]


def test_a_wrong_password_gives_no_row_up(peer, cleanup):
    with pytest.raises(UnavailableError, match="401"):
        open_sink(cleanup, peer.output | {"password": "wrong"}).send(parcel(0, 1))


def test_rows_that_would_overwrite_each_other_are_reported(peer, cleanup, caplog):
    cleanup.callback(logging.getLogger("tidegate").removeHandler, caplog.handler)
    logging.getLogger("tidegate").addHandler(caplog.handler)
    open_sink(cleanup, peer.output, TIMED).send(parcel(0, 2, ts=[NOON, NOON]))
    assert "the same tags and time" in caplog.text


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"tags": "idd"}, "did you mean `id`"),
        ({"time": "n"}, "which is BIGINT"),
        ({"tags": ["n", "id"]}, "needs a field"),
    ],
)
def test_mistakes_in_the_roles_of_columns(cleanup, settings, said):
    with pytest.raises(ProgramError, match=said):
        open_sink(cleanup, {"url": f"influxdb://{LOOPBACK}:{free_port()}/d"} | settings)


def test_the_api_of_version_2(cleanup):
    def reply(request):
        if len(server.requests) == 0:
            return 404, b'{"code":"not found","message":"bucket \\"a b\\" not found"}', {}
        if b"n=1i" in gzip.decompress(request.body):
            return 422, b'{"message":"partial write: points beyond retention dropped=1"}', {}
        return 204, b"", {}

    server = cleanup.enter_context(WebServer(reply))
    settings = {"url": f"influxdb://{LOOPBACK}:{server.port}/a%20b", "org": "us", "token": "t0"}
    sink = open_sink(cleanup, settings, TIMED)
    with pytest.raises(UnavailableError, match='bucket "a b" not found'):
        sink.send(timed(0, 2))
    with pytest.raises(RefusedError) as refusal:
        sink.send(timed(0, 2))
    assert refusal.value.reasons == {1: "partial write: points beyond retention"}
    taken = server.requests[2]
    assert taken.path == "/api/v2/write?bucket=a+b&org=us"
    assert taken.headers["Authorization"] == "Token t0"
    assert gzip.decompress(taken.body) == b"results,id=a n=0i 1704110400000001000"


def test_who_may_write_and_in_what_precision(cleanup):
    place = f"{LOOPBACK}:{free_port()}"
    settings = {"url": f"influxdb://{place}/Plant", "token": "t0", "password": "pw"}
    journal = Journal(cleanup).open(settings | {"username": "u"})
    client = cleanup.enter_context(httpx.Client(base_url=f"http://{place}", trust_env=False))

    def write(path, **request):
        return client.post(path, content="m v=1 17\nm v=2\nm v=x 17", **request).status_code

    token = {"Authorization": "Token t0"}
    assert write("/write?db=plant") == write("/write?db=plant&u=u&p=no") == 401
    assert write("/write?db=other", headers=token) == 404
    assert write("/write?db=plant&precision=days", headers=token) == 400
    assert not journal.payloads
    assert write("/write?db=plant&precision=h", auth=("u", "pw")) == 204
    assert write("/write?db=plant&precision=u&u=u&p=pw") == 204
    assert write("/api/v2/write?org=o&bucket=plant&precision=ms", headers=token) == 204
    assert journal.payloads[::3] == [b"m v=1 %d" % (17 * n) for n in (3600 * 10**9, 10**3, 10**6)]
    assert journal.payloads[1:3] == [b"m v=2", b"m v=x 17"]


def test_it_is_not_open_to_the_network_by_default():
    with pytest.raises(ValueError, match="anyone on the network"):
        InfluxInput(url="influxdb://0.0.0.0")


def test_from_telegraf_to_a_server_that_is_restarted(tmp_path, cleanup, influxdb):
    place, database = f"{LOOPBACK}:{free_port()}", "relayed"
    program = """
        CREATE STREAM cpu (ts TIMESTAMP, host STRING, usage DOUBLE);
        CREATE STREAM mem (time TIMESTAMP, free BIGINT);"""
    settings = f"""
        inputs.cpu = {{ url = "influxdb://{place}", measurement = "CPU", token = "t0" }}
        inputs.mem = {{ url = "influxdb://{place}", measurement = "mem", token = "t0" }}
        [outputs]
        cpu.url = "{influxdb.url(database)}"
        mem.url = "mem.jsonl"
        status.url = "status.jsonl"
        rejected.url = "rejected.jsonl"
    """
    plant = Plant(tmp_path, cleanup, sql=program, toml=settings).start(inputs=2)
    client = cleanup.enter_context(httpx.Client(base_url=f"http://{place}", trust_env=False))

    def flush(n):
        stamp = (1_700_000_000 + n) * 10**9
        body = f"cpu,host=a usage={n} {stamp}\nmem free={n}i {stamp}\nnet sent=1i {stamp}\n?\n"
        headers = {"Authorization": "Token t0", "Content-Encoding": "gzip"}
        sent = {"content": gzip.compress(body.encode()), "headers": headers, "timeout": 30}
        assert client.post("/api/v2/write?bucket=telegraf&org=o", **sent).status_code == 204

    def stored():
        return [row["usage"] for row in influxdb.query("SELECT usage FROM cpu", database)]

    def is_connected():
        rows = [r for r in plant.rows("status") if (r["name"], r["kind"]) == ("cpu", "output")]
        return rows[-1]["connected"] if rows else None

    created = client.post("/query", data={"q": 'CREATE DATABASE "telegraf"'})
    assert json.loads(created.text) == {"results": [{"statement_id": 0}]}
    flush(1)
    plant.wait(lambda: stored() == [1])
    influxdb.stop()
    try:
        flush(2)
        plant.wait(lambda: is_connected() is False)
    finally:
        influxdb.start()
    flush(3)
    plant.wait(lambda: is_connected() and stored() == [1, 2, 3])
    counts = plant.stop()
    assert [row["free"] for row in plant.rows("mem")] == [1, 2, 3]
    assert plant.rows("mem")[0]["time"] == "2023-11-14T22:13:21Z"
    assert [row["raw"] for row in plant.rows("rejected")] == ["?"] * 3
    assert counts["cpu"]["filtered"] + counts["mem"]["filtered"] == 3
    assert not plant.leaks(PASSWORD)

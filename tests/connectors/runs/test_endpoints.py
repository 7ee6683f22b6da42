"""Each kind of input, output and action through the whole product."""

import json
import signal
import socket
import sqlite3
import uuid
from contextlib import closing

import httpx
import psycopg
import pytest

from tests.connectors.runs.plant import Plant, readings
from tests.servers import postgresql as postgres
from tests.servers import rabbitmq as rabbit
from tests.servers.process import LOOPBACK, free_port
from tests.servers.prosody import USERS
from tests.servers.web import LineServer, WebServer

DESIGN = """
    stream Load { ts : Timestamp  n : Long }
    action Ring { Ring(n as Long); }
    device Bell { action Ring; }
    policy Every { from Load as l when l.n > 0 execute Bell[id = 'b/1'].Ring(l.n) }
"""
FOLLOWED = "inputs.Load = { url = 'in.jsonl', follow = true }\noutputs.actions.url = 'acts.jsonl'\n"


def append(path, numbers):
    with path.open("ab") as file:
        file.writelines(line + b"\n" for line in readings(numbers))


def sending(tmp_path, cleanup, output, action, secret=None):
    """Have one row and its command delivered before a crash, and another after it."""
    (tmp_path / "in.jsonl").touch()
    settings = f"{FOLLOWED}outputs.Load = {{ {output} }}\nactions.Bell = {{ {action} }}"
    plant = Plant(tmp_path, cleanup, tide=DESIGN, toml=settings)

    def sent():
        return {row["id"]: row["args"] for row in plant.rows("acts") if row["status"] == "sent"}

    for n in (1, 2):
        plant.kill()
        append(plant.start(inputs=1).folder / "in.jsonl", [n])
        plant.wait(lambda n=n: len(sent()) == n)
    plant.stop()
    assert not (secret and plant.leaks(secret))
    return list(sent())


def numbers(payloads):
    """A row may come twice, where that is the promise."""
    return list(dict.fromkeys(json.loads(payload)["n"] for payload in payloads))


def test_webhooks(tmp_path, cleanup):
    server = cleanup.enter_context(WebServer())
    url = f"url = 'http://ann:hook-secret@{LOOPBACK}:{server.port}"
    ids = sending(tmp_path, cleanup, f"{url}/rows'", url + "/{id}', method = 'PUT'", "hook-secret")
    assert numbers(each.body for each in server.requests if each.path == "/rows") == [1, 2]
    commands = [each for each in server.requests if each.method == "PUT"]
    assert {each.path for each in commands} == {"/b%2F1"}
    assert {each.headers["Idempotency-Key"] for each in commands} == set(ids)


def test_tcp_lines(tmp_path, cleanup):
    rows, commands = (cleanup.enter_context(LineServer()) for _ in range(2))
    urls = (f"url = 'tcp://{LOOPBACK}:{each.port}'" for each in (rows, commands))
    sending(tmp_path, cleanup, next(urls), next(urls) + ", payload = 'RING {n}'")
    assert numbers(rows.lines) == [1, 2]
    assert list(dict.fromkeys(commands.lines)) == [b"RING 1\n", b"RING 2\n"]


def test_notifications(tmp_path, cleanup):
    server = cleanup.enter_context(WebServer())
    url = f"url = 'notify:json://ann:note-secret@{LOOPBACK}:{server.port}'"
    action = url + ", title = '{rule}', body = 'ring {n}'"
    sending(tmp_path, cleanup, url + ", body = 'row {n}'", action, "note-secret")
    notes = {
        (note["title"], note["message"]) for note in (json.loads(r.body) for r in server.requests)
    }
    assert notes == {("Load", "row 1"), ("Load", "row 2"), ("Every", "ring 1"), ("Every", "ring 2")}


@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_xmpp(tmp_path, cleanup, prosody, certificates):
    values = (
        f"url = 'xmpp://{LOOPBACK}:{prosody.port}/operator', username = 'tidegate@localhost', "
        f"password = '{USERS['tidegate']}', ca_file = '{certificates.ca}', title = 'Hi', "
        "body = 'n is {n}'"
    )
    sending(tmp_path, cleanup, values, values, USERS["tidegate"])
    assert {each["body"] for each in prosody.inbox(4)} <= {"Hi\nn is 1", "Hi\nn is 2"}


def test_kafka(tmp_path, cleanup, kafka):
    rows, commands = kafka.topic(), kafka.topic()
    action = f"url = '{kafka.url(commands)}', key = '{{id}}'"
    ids = sending(tmp_path, cleanup, f"url = '{kafka.url(rows)}'", action)
    assert numbers(each.value() for each in kafka.read(rows)) == [1, 2]
    heard = {(each.key(), dict(each.headers())["id"].decode()) for each in kafka.read(commands)}
    assert heard == {(b"b/1", each) for each in ids}


def test_amqp(tmp_path, cleanup, rabbitmq):
    rows, commands = uuid.uuid4().hex, uuid.uuid4().hex
    urls = (f"url = '{rabbitmq.url('')}', queue = '{queue}'" for queue in (rows, commands))
    ids = sending(tmp_path, cleanup, *urls, rabbit.PASSWORD)
    assert numbers(body for _, _, body in rabbitmq.take(rows)) == [1, 2]
    assert {properties.message_id for _, properties, _ in rabbitmq.take(commands)} == set(ids)


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    """Its URL, and a way to query it."""
    is_file = request.param == "sqlite"
    url = "sqlite:///out.db" if is_file else request.getfixturevalue("postgresql").url()

    def query(text):
        with closing(
            sqlite3.connect(tmp_path / "out.db") if is_file else psycopg.connect(url)
        ) as c:
            return c.execute(text).fetchall()

    return url, query


def test_databases(tmp_path, cleanup, database):
    url, query = database
    tables = (f"url = '{url}', table = '{table}'" for table in ("loads", "rings"))
    ids = sending(tmp_path, cleanup, *tables, postgres.PASSWORD)
    assert query("SELECT n FROM loads") == [(1,), (2,)]
    assert query("SELECT action_id, target FROM rings") == [(each, "Bell/b/1") for each in ids]


def test_a_database_in_a_run_on_files(shell, database):
    url, query = database
    shell.write("p.sql", "CREATE STREAM newest AS SELECT room, latest(n) AS n FROM r GROUP BY room")
    shell.write("tidegate.toml", f"outputs.newest = {{ url = '{url}', key = 'room' }}")
    for n in (1, 10):
        # The first attempt meets disorder, and starts again.
        shell.write("r.csv", f"ts,room,n\n2024-01-02 00:00,a,{n}\n2024-01-01 00:00,a,0\n")
        done = shell("run", ".", "--input", "r=r.csv", "--output", f"r={url}")
        assert done.status == 0, done.err
        assert postgres.PASSWORD not in done.err
        assert shell("run", ".", "--input", "r=r.csv").status == 0
        assert query("SELECT room, n FROM newest") == [("a", n)]
    assert query("SELECT COUNT(*) FROM r") == [(4,)]


def receiving(tmp_path, cleanup, settings):
    settings = f"inputs.r = {{ {settings} }}\noutputs.r.url = 'r.jsonl'"
    sql = "CREATE STREAM r (ts TIMESTAMP, id STRING, n BIGINT)"
    return Plant(tmp_path, cleanup, sql=sql, toml=settings).start(inputs=1)


def test_a_post_that_was_answered_outlasts_a_crash(tmp_path, cleanup, monkeypatch):
    monkeypatch.setenv("TOKEN", "post-secret")
    url = f"http://{LOOPBACK}:{free_port()}/in/"
    plant = receiving(tmp_path, cleanup, f"url = '{url}{{id}}', token = '${{TOKEN}}'")

    def post(token):
        headers = {"Authorization": f"Bearer {token}"}
        body = b"\n".join(readings([1, 2]))
        return httpx.post(url + "a", content=body, headers=headers, trust_env=False).status_code

    assert [post("wrong"), post("post-secret")] == [401, 202]
    plant.kill()
    assert plant.start(inputs=1).stop()["r"]["accepted"] == 2
    assert [(row["id"], row["n"]) for row in plant.rows("r")] == [("a", 1), ("a", 2)]
    assert not plant.leaks("post-secret")


def test_polling(tmp_path, cleanup):
    server = cleanup.enter_context(WebServer(lambda _: (200, readings([7])[0], {})))
    url = f"http://{LOOPBACK}:{server.port}/now?key=poll-secret"
    plant = receiving(tmp_path, cleanup, f"url = '{url}', poll = '1 s'")
    assert plant.wait_for("r", 2)[1]["n"] == 7
    plant.stop()
    assert not plant.leaks("poll-secret")


def test_a_tcp_line_in_two_packets(tmp_path, cleanup):
    port = free_port()
    plant = receiving(tmp_path, cleanup, f"url = 'tcp://{LOOPBACK}:{port}'")
    first, second = readings([1, 2])
    with socket.create_connection((LOOPBACK, port)) as sender:
        sender.sendall(first + b"\r\n" + second[:9])
        plant.wait_for("r", 1)
        sender.sendall(second[9:] + b"\n")
        assert [row["n"] for row in plant.wait_for("r", 2)] == [1, 2]


def test_the_log_tells_of_rejected_rows_and_the_counts_outlast_an_edit(tmp_path, cleanup):
    (tmp_path / "in.jsonl").touch()
    plant = receiving(tmp_path, cleanup, "url = 'in.jsonl', follow = true")
    (tmp_path / "in.jsonl").write_text('{"ts": 1700000000, "n": "many"}\n')
    plant.wait(lambda: "r: 1 rejected; the first is in.jsonl:1" in plant.log())
    append(tmp_path / "in.jsonl", [1])
    plant.wait_for("r", 1)
    (tmp_path / "more.tide").write_text("alarm Big { from r as r when r.n > 9 }")
    plant.process.send_signal(signal.SIGHUP)
    plant.wait(lambda: "the edit is deployed" in plant.log())
    append(tmp_path / "in.jsonl", [2])
    plant.wait_for("r", 2)
    plant.stop()
    assert "r: 2 rows written" in plant.log()


def test_a_csv_file_is_rotated_while_the_run_is_dead(tmp_path, cleanup):
    log = tmp_path / "log.csv"
    log.write_text("ts;id;n\n2024-01-01 00:00:01;a;1\n2024-01-01 00:00:02;a;2")
    plant = receiving(tmp_path, cleanup, "url = 'log.csv', follow = true")
    plant.wait_for("r", 1)
    plant.kill()
    with log.open("a") as file:
        file.write("2\n")
    log.rename(tmp_path / "log.csv.1")
    log.write_text("n;ts;id\n3;2024-01-01 00:00:03;a\n")
    assert [row["n"] for row in plant.start().wait_for("r", 3)] == [1, 22, 3]

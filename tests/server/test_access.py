"""Who may use the server, and which files a request can reach."""

import json
import socket
from urllib.parse import urlsplit

import pytest

from tests.server.serving import PLANT, TOKEN, Served, codes, write
from tests.servers.process import until

pytestmark = pytest.mark.xdist_group("access")

PRIVATE = "kept_from_the_server"
PASSWORD = "Hunter2-of-the-broker"
READING = {"machine": "m1", "value": 20}


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    top = tmp_path_factory.mktemp("access")
    private = f"{PRIVATE},b\n1,2\n"
    write(top, {"outside.csv": private, "outside.tide": PRIVATE, "named.csv": "named\n1\n"})
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        more = {
            "inside.csv": "a,b\n1,2\n",
            ".env": private,
            "client.key": private,
            "more.sql": f"""
                CREATE TABLE named WITH (url = '../named.csv');
                CREATE STREAM far (v INT) WITH (url = 'mqtt://me:${{PASSWORD}}@{address}/far');
                CREATE SINK hook FROM Temperature WITH (url = 'http://{address}/${{PASSWORD}}');""",
        }
        folder = write(top / "plant", PLANT | more)
        (folder / "link.csv").symlink_to(top / "outside.csv")
        (folder / "above").symlink_to(top)
        with Served(folder, env={"PASSWORD": PASSWORD}) as served:
            yield served


def everything(served):
    """Yield each method and path that the server describes, and those that it does not."""
    for path, methods in served.client.get("/openapi.json").json()["paths"].items():
        if path != "/health":
            filled = path.format_map(dict.fromkeys(["name", "alarm", "target"], "x") | FILLED)
            yield from ((method.upper(), filled) for method in methods)
    yield from (("GET", path) for path in ("/", "/openapi.json", "/assets/x.js", "/nothing"))


FILLED = {"path": "plant.tide", "stream": "Temperature"}


def snapshot(served):
    return served.get("files"), served.get("versions"), served.get("holds"), served.get("tokens")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 401),
        ({"authorization": "Bearer "}, 401),
        ({"authorization": f"Bearer {TOKEN[:-1]}"}, 401),
        ({"authorization": f"Basic {TOKEN}"}, 401),
        ({"authorization": f"Bearer {TOKEN}", "host": "elsewhere.example"}, 403),
        ({"authorization": f"Bearer {TOKEN}", "host": "localhost.elsewhere.example"}, 403),
        ({"authorization": f"Bearer {TOKEN}", "origin": "http://elsewhere.example"}, 403),
        ({"authorization": f"Bearer {TOKEN}", "origin": "http://127.0.0.1:1"}, 403),
        ({"authorization": f"Bearer {TOKEN}", "origin": "null"}, 403),
    ],
)
def test_a_stranger_can_read_and_write_nothing(served, headers, status):
    before, routes = snapshot(served), list(everything(served))
    assert len(routes) > 50
    with served.client_with(None) as stranger:
        headers = {name: value.strip() for name, value in headers.items()}
        for method, path in routes:
            response = stranger.request(method, path, headers=headers, json={"stopped": True})
            assert response.status_code == status, (method, path)
            assert "Overheat" not in response.text
            assert "access-control-allow-origin" not in response.headers
    assert snapshot(served) == before


def test_health_needs_no_token_and_its_own_pages_may_call_it(served):
    with served.client_with(None) as stranger:
        assert stranger.get("/health").json() == {"status": "ok"}
    host = f"localhost:{urlsplit(served.url).port}"
    headers = {"host": host, "origin": f"http://{host}"}
    assert served.client.get("/api/status", headers=headers).is_success


def test_the_link_opens_the_workbench_but_its_cookie_opens_no_project(served):
    with served.client_with(None) as browser:
        assert "<form" in browser.get("/?token=wrong").text
        page = browser.get(f"/?token={TOKEN}")
        assert page.is_success
        assert "default-src 'self'" in page.headers["content-security-policy"]
        assert TOKEN not in page.headers["set-cookie"]
        assert browser.get("/").text == page.text
        assert browser.get("/api/files").status_code == 401
        assert browser.get(f"/api/files?token={TOKEN}").status_code == 401
        assert browser.get("/assets/%2e%2e/%2e%2e/tokens.py").status_code == 404


def test_an_ingest_token_can_only_ingest(served):
    token = served.post("tokens", name="press 4", streams=["temperature"])["token"]
    assert token not in json.dumps(served.get("tokens"))
    assert token not in (served.folder / ".tidegate/server/tokens.json").read_text()
    with served.client_with(token) as device:
        for method, path in everything(served):
            wanted = 202 if path == "/api/ingest/Temperature" else 403
            assert device.request(method, path, json=READING).status_code == wanted, path
        assert codes(device.post("/api/ingest/far", json={"v": 1})) == (403, ["ingest-only"])
        served.call("DELETE", "tokens/press 4")
        assert device.post("/api/ingest/Temperature", json=READING).status_code == 401


@pytest.mark.parametrize(
    "path",
    [
        "%2e%2e/outside.tide",
        "a/%2e%2e/%2e%2e/outside.tide",
        "%2Foutside.tide",
        "above/outside.tide",
        ".tidegate/x.sql",
        ".env",
        "client.key",
        "x%00.sql",
        "x" * 300 + ".sql",
    ],
)
def test_no_path_leads_out_of_the_project(served, path):
    for method in ("GET", "PUT", "DELETE"):
        response = served.client.request(method, f"/api/files/{path}?version=1", json={"text": ""})
        assert codes(response) == (403, ["outside-project"])
    assert (served.folder.parent / "outside.tide").read_text() == PRIVATE


def test_links_out_of_the_project_are_not_listed(served):
    listed = {each["path"] for each in served.get("files")["files"]}
    assert listed - {"fans.jsonl"} == {*PLANT, "more.sql", "inside.csv"}
    assert served.refusal("check", files={"../x.sql": ""}) == (403, ["outside-project"])


@pytest.mark.parametrize(
    "url",
    [
        "../outside.csv",
        "{top}/outside.csv",
        "file://{top}/outside.csv",
        "../missing.csv",
        "../out*.csv",
        "**/../outside.csv",
        "link.csv",
        "li*.csv",
        "above/outside.csv",
        ".env",
        "client.key",
        ".tidegate/format.json",
        "-",
    ],
)
def test_no_url_leads_out_of_the_project(served, url):
    url = url.format(top=served.folder.parent)
    draft = {"x.sql": f"CREATE STREAM x WITH (url = '{url}'); SELECT * FROM x"}
    declared = {"x.sql": f"CREATE STREAM x (b INT) WITH (url = '{url}', follow = true)"}
    for path, body in [
        ("sample", {"url": url}),
        ("sample", {"url": url, "settings": {"follow": True}}),
        ("check", {"files": draft}),
        ("preview", {"files": draft, "stream": "x"}),
        ("inject", {"files": draft, "stream": "x", "rows": [{"b": 1}]}),
        ("deploy", {"files": draft}),
        *([] if url == "-" else [("deploy", {"files": declared})]),
        *([] if url == "-" else [("backtest", {"inputs": {"Temperature": url.split("://")[-1]}})]),
    ]:
        response = served.client.post(f"/api/{path}", json=body)
        assert "outside-project" in codes(response)[1], (path, response.text)
        assert PRIVATE not in response.text


@pytest.mark.parametrize(
    "files",
    [
        {"x.tide": 'include "../outside.tide"'},
        {"x.sql": "CREATE SINK x FROM Temperature WITH (url = '../written.csv')"},
        {"x.sql": "CREATE SINK x FROM Temperature WITH (url = '{ts:../../%Y}.csv')"},
        {"x.sql": "CREATE SINK x FROM Temperature WITH (url = 'sqlite:///../x.db', table = 'x')"},
        {"tidegate.toml": '[actions.Fan]\nurl = "../fans.jsonl"'},
    ],
)
def test_a_deploy_neither_includes_nor_writes_what_is_outside(served, files):
    assert served.refusal("deploy", files=files) == (403, ["outside-project"])


def test_files_inside_and_those_that_the_owner_named_can_be_read(served):
    assert served.post("sample", url="inside.csv")["rows"] == [{"a": 1, "b": 2}]
    assert served.post("preview", stream="named")["rows"] == [{"named": 1}]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM '../outside.csv'",
        'SELECT * FROM "../outside.csv"',
        "SELECT * FROM read_csv('../outside.csv')",
        "CREATE TABLE t WITH (url = '../outside.csv'); SELECT * FROM t",
        "CREATE SINK s FROM Temperature WITH (url = '../written.csv')",
    ],
)
def test_a_history_query_reaches_no_file(served, query):
    response = served.client.post("/api/history", json={"query": query})
    assert response.status_code == 422
    assert PRIVATE not in response.text


def test_secrets_never_appear(served):
    served.ingest("Temperature", READING)
    until(lambda: len(served.get("status")["problems"]) == 2)
    reads = [path for method, path in everything(served) if method == "GET" and "subs" not in path]
    answers = [served.client.get(path).text for path in [*reads, "/api/files/more.sql"]]
    for name in ("PASSWORD", "TIDEGATE_TOKEN"):
        draft = {"x.sql": f"CREATE STREAM x WITH (url = '${{{name}}}.csv'); SELECT * FROM x"}
        for path, body in [
            ("sample", {"url": f"${{{name}}}.csv"}),
            ("sample", {"url": "inside.csv", "settings": {"format": f"${{{name}}}"}}),
            ("check", {"files": draft}),
            ("deploy", {"files": draft}),
            ("history", {"query": "SELECT * FROM status"}),
        ]:
            answers.append(served.client.post(f"/api/{path}", json=body).text)
    told = "".join(answers) + served.log
    assert "${PASSWORD}" in told
    assert PASSWORD.lower() not in told.lower()
    assert TOKEN not in told


@pytest.mark.parametrize("path", ["ingest/Temperature", "check"])
def test_an_oversized_body_is_refused_before_it_is_sent(served, path):
    address = urlsplit(served.url)
    with socket.create_connection((address.hostname, address.port), 30) as connection:
        connection.sendall(
            f"POST /api/{path} HTTP/1.1\r\nHost: {address.netloc}\r\n"
            f"Authorization: Bearer {TOKEN}\r\nContent-Length: {10**12}\r\n\r\n".encode()
        )
        assert connection.recv(12) == b"HTTP/1.1 413"
    unmeasured = served.client.post(f"/api/{path}", content=iter([b" " * 2**20] * 9))
    assert codes(unmeasured) == (413, ["limit"])
    assert "8 MiB" in unmeasured.text


@pytest.mark.parametrize(
    "body", [b"{", b"[" * 100_000, b"\xff", b'{"files": {"a.sql": "\\ud800"}}', b'{"\\ud800": 1}']
)
def test_a_malformed_body_is_a_mistake_and_no_failure(served, body):
    headers = {"content-type": "application/json"}
    response = served.client.post("/api/check", content=body, headers=headers)
    assert response.status_code in (400, 422)
    assert codes(response)[1][0] == "bad-request"


def test_without_a_given_token_it_prints_a_link_with_a_new_one(tmp_path):
    with Served(tmp_path, "--allow-host", "gateway.example", token=None) as served:
        assert len(served.token) > 40
        named = served.client.get("/api/status", headers={"host": "gateway.example"})
        assert named.json()["state"] == "idle"

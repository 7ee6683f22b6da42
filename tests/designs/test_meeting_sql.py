"""Where designs, SQL, services and history meet."""

import pytest

from tests.commands import at
from tests.servers.web import WebServer

HOURLY = """
CREATE STREAM r (ts TIMESTAMP, v DOUBLE) WITH (url = 'sim://?instances=1&every=30 min');
CREATE STREAM hourly AS SELECT window_start AS hour, COUNT(*) AS n
FROM TUMBLE(r, ts, INTERVAL '1' HOUR) GROUP BY window_start, window_end;
"""
USUAL = """
CREATE SERVICE INTERFACE Weather { now() : (celsius DOUBLE) };
CREATE STREAM r (ts TIMESTAMP, roof STRING, celsius DOUBLE VIRTUAL)
USING BINDING PATTERNS { Weather(roof).now() : (celsius) }
WITH (url = 'sim://?instances=1&every=30 min&speed=max&duration=3 hr');
CREATE TABLE usual WITH (refresh = '1 hr', over = '1 hr') AS SELECT MAX(celsius) AS most FROM r;
SELECT celsius, most FROM r CROSS JOIN usual;
"""
APPLICATION = """
stream Response { ms : Integer }
action Scale { amount : Long }
component App { endpoint { at "%s" stream Response action Scale } }
policy Up { from Response when ms > 2000 execute App.Scale(5) }
"""


def test_a_processing_stream_has_the_time_that_a_query_left_out(shell):
    shell.write("a.sql", HOURLY)
    design = (
        "stream Total { n : Integer } stream T { from hourly create Total(sum(n)) window 2 hr }"
    )
    shell.write("a.tide", design)
    assert shell("simulate", ".", "--for", "5 hr", "--output", "Total=-").column("n") == [4, 4]


def test_a_window_is_told_which_time_a_query_left_out(shell):
    shell.write("a.sql", f"{HOURLY} SELECT * FROM TUMBLE(hourly, hour, INTERVAL '1' DAY)")
    assert "leaves out `window_time`: select that" in shell("check", ".").err


@pytest.mark.parametrize("flags", [(), ("--state", "kept"), ("--input", "r=r.jsonl")])
def test_a_table_from_history_has_the_replies_that_the_run_got(shell, flags):
    shell.write("a.sql", USUAL)
    shell.write("tidegate.toml", "services.Weather.url = 'sim://'")
    shell.write("r.jsonl", [{"ts": at(1800 * n + 60), "roof": "a"} for n in range(6)])
    done = shell("run", ".", *flags)
    readings = done.column("celsius")
    assert done.column("most")[-1] == max(readings[2:4])
    assert "6 calls" in done.err


@pytest.mark.parametrize(
    ("written", "bound", "path"),
    [("{}/app", None, "/app"), ("/app", "{}", "/app"), ("{}/app", "{}/other", "/other")],
)
def test_an_endpoint_says_where_its_actions_go(shell, written, bound, path):
    shell.write("r.jsonl", [{"ts": at(0), "ms": 2500}])
    with WebServer() as server:
        host = f"http://127.0.0.1:{server.port}"
        shell.write("a.tide", APPLICATION % written.format(host))
        shell.write("tidegate.toml", f"actions.App.url = '{bound.format(host)}'" if bound else "")
        assert shell("run", ".", "--input", "Response=r.jsonl", "--actuate").status == 0
    assert [(each.path, each.body) for each in server.requests] == [(path, b'{"amount":5}')]

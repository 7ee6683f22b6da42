"""Services that are bound to `sim://`."""

import pytest

from tests.commands import at

QUERY = """
CREATE STREAM r (ts TIMESTAMP, roof STRING, celsius DOUBLE VIRTUAL)
USING BINDING PATTERNS { Weather(roof).now() : (celsius) };
CREATE SERVICE INTERFACE Weather { now() : (celsius DOUBLE) };
SELECT hour(ts) AS hour, celsius FROM r;
"""
SETTINGS = """
inputs.r.url = "sim://?instances=1&every=6 hr&speed=max&duration=1 day"
services.Weather = { url = "mqtt://localhost/weather", qos = 0 }

[profiles.frost.services.Weather]
url = "sim://"
signals = { Celsius = { low = -30, high = -10, peak = "12:00" } }
"""


@pytest.mark.parametrize("command", [["simulate"], ["run"], ["run", "--input", "r=r.jsonl"]])
def test_a_simulated_service_follows_its_signals_at_the_time_of_each_row(shell, command):
    shell.write("a.sql", QUERY)
    shell.write("tidegate.toml", SETTINGS)
    shell.write("r.jsonl", [{"ts": at(hour * 3600), "roof": "a"} for hour in (0, 6, 12, 18)])
    rows = shell(*command, ".", "--profile", "frost").rows
    assert len(rows) == 4
    assert all(-34 < row["celsius"] < -6 for row in rows)
    assert abs(max(rows, key=lambda row: row["celsius"])["hour"] - 12) <= 4

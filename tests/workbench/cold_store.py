"""A running project with something to show on every page."""

import json
import math
from datetime import UTC, datetime, timedelta

from tests.workbench.driving import flow, node

FRIDGES = {"dairy": 3.5, "meat": 1.5, "produce": 5.0}

_SQL = """\
-- The warmest fridge of each quarter of an hour.
CREATE STREAM quarters AS
SELECT fridge, window_start, window_end, MAX(celsius) AS peak
FROM TUMBLE(fridges, ts, INTERVAL '15' MINUTE)
GROUP BY fridge, window_start, window_end;

CREATE SINK report FROM quarters WITH (url = 'out/quarters.csv');
"""
_PLACES = {
    "fridges": (0, 152),
    "too_warm": (288, 0),
    "siren": (576, 58),
    "each_minute": (288, 248),
    "means": (576, 248),
    "archive": (576, 432),
}


def files(broker):
    types = {"ts": "TIMESTAMP", "fridge": "STRING", "celsius": "DOUBLE"}
    columns = [{"name": name, "type": type_} for name, type_ in types.items()]
    mean = {"name": "mean", "value": "AVG(celsius)"}
    drawn = flow(
        fridges=node("mqtt_in", url=broker.url("cold/{fridge}"), columns=columns),
        too_warm=node("alarm", "fridges", when="celsius > 8", per=["fridge"], **{"for": "2 min"}),
        siren=node("mqtt_out", "too_warm.raised", url=broker.url("sirens/{fridge}")),
        each_minute=node("window", "fridges", size="1 min"),
        means=node("aggregate", "each_minute", by=["fridge"], results=[mean]),
        archive=node("file_out", "means", url="out/means.csv"),
    )
    drawn["positions"] = {name: {"x": x, "y": y} for name, (x, y) in _PLACES.items()}
    return {"cold-store.flow.json": drawn, "reports.sql": _SQL}


def publish_last_minutes(client, minutes=10):
    """The dairy fridge warms up, and one message is no reading."""
    now, count = datetime.now(UTC), minutes * 4
    for step in range(count + 1):
        time = now - timedelta(seconds=15 * (count - step))
        for fridge, usual in FRIDGES.items():
            warming = 9 * step / count if fridge == "dairy" else 0
            celsius = round(usual + warming + math.sin(step / 3 + usual) / 2, 1)
            reading = json.dumps({"ts": time.isoformat(), "celsius": celsius})
            client.publish(f"cold/{fridge}", [reading])
    client.publish("cold/meat", ['{"celsius": "<b>warm</b>"}'])

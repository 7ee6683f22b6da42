"""One flow that has every type of node which needs no server."""

import json
from copy import deepcopy

from tests.flows.drawing import READINGS, file_in, formulas, node, out
from tidegate.lang.flow import upstream_of

FILES = {
    "readings.jsonl": "".join(f"{json.dumps(row)}\n" for row in READINGS),
    "limits.csv": "sensor,most\na,50\nb,90\n",
    "shifts.csv": "name,days,start,end\nearly,Mon-Fri,00:00,00:02\n",
    "line.json": json.dumps(
        {"format": 1, "type": "linear_regression", "features": ["value"], "weights": [2]}
        | {"intercept": 1}
    ),
    "fans.tide": "action Cool { Start(speed as Integer); } device Fan { action Cool; }",
}
_BY = {"by": ["sensor"]}
_STEPS = [
    {"name": "hot", "where": "value > 90", "times": "1,3"},
    {"name": "cold", "where": "value < 5", "times": "never"},
]
_TIMERS = ("cooldown", "min_on", "min_off", "repeat", "escalate_after", "until_for")
NODES = {
    "r": file_in(time="ts", drop_duplicates=True),
    "limits": node("table", url="limits.csv"),
    "shifts": node("table", url="shifts.csv"),
    "hot": node("filter", "r", where="value > 90 AND sensor <> 'x'"),
    "sums": node("compute", "r", columns=formulas(value="value * 2", name="upper(sensor)")),
    "some": node("select", "sums", columns=["ts", "value"]),
    "once": node("dedup", "r", keep="last", **_BY),
    "query": node("sql", {"in": "r", "other": "hot"}, query="SELECT * FROM this WHERE value > 1"),
    "both": node("union", ["hot", "sums"], missing="null"),
    "beside": node("join", {"left": "r", "right": "limits"}, how="left", on="value > most", **_BY),
    "near": node("join", {"left": "r", "right": "some"}, match="within", within="30 s"),
    "hops": node("window", "r", shape="hop", size="2 min", every="1 min", offset="10 s"),
    "visits": node("window", "r", shape="session", gap="45 s", **_BY),
    "turns": node("window", "r", shape="periods", timetable="shifts"),
    "means": node("aggregate", "hops", results=formulas(mean="AVG(value)"), **_BY),
    "best": node("top", "visits", of="value", count=2, **_BY),
    "filled": node("gap_fill", "r", every="1 min", columns=["value"], fill="linear", **_BY),
    "recent": node("bracket_window", "r", range="2 rows", sync="1 min", evaluate="1 min", **_BY),
    "gone": node("to_stream", "recent", rows="gone"),
    "shape": node("pattern", "r", steps=_STEPS, within="1 min", overlap=True, **_BY),
    "stuck": node("template", "r", template="stuck", value="value", per=["sensor"]),
    "guess": node("apply", "r", file="line.json"),
    "alarm": node(
        "alarm",
        {"in": "r", "latest": "hot"},
        **{"when": "value > 90", "for": "10 s", "until": "value < 5", "per": ["sensor"]},
        **dict.fromkeys(_TIMERS, "20 s"),
    ),
    "changes": node("filter", "alarm.changes", where="state = 'raised'"),
    "policy": node("policy", "r", when="value > 90", cooldown="1 min", during="Mon 00:00-12:00"),
    "nightly": node("schedule", at="*/2 * * * *"),
    "fan": node("action", "policy", device="Fan", method="Start", arguments=formulas(speed="2")),
    "note": out(["alarm.raised", "alarm.cleared", "alarm.escalated"], "a.jsonl", payload="{value}"),
    "tick": out("nightly", "ticks.jsonl"),
}
_ACTING = ("fan", "note", "tick")
_RULES = ("alarm", "policy", "nightly")


def some_nodes(chance):
    """Return one node with all that feeds it, and an output."""
    last = chance.choice([name for name in NODES if name not in _RULES])
    nodes = upstream_of({"nodes": NODES}, last)["nodes"]
    nodes |= {"shifts": NODES["shifts"]} if last == "turns" else {}
    nodes |= {} if last in _ACTING else {"end": out(last)}
    return {"nodes": deepcopy(nodes)}

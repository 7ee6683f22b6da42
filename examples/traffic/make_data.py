"""Write a morning on a motorway as three operators would report it, each in a format of its own."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

START = datetime(2026, 6, 1, 7, tzinfo=ZoneInfo("Europe/Berlin"))
SECONDS = 2 * 3600
FREE_FLOW, CRAWL = 110, 15
JAMS = {"bridge": (30, 60), "tunnel": (40, 55), "junction": (85, 100)}
"""For each section, the minutes between which it is blocked."""
BRAKING = 6
"""How many minutes traffic takes to stop, and to get going again."""


def speed(section, second, chance):
    start, end = JAMS[section]
    depth = min(second / 60 - start, end - second / 60) / BRAKING + 1
    kmh = FREE_FLOW - (FREE_FLOW - CRAWL) * min(max(depth, 0), 1)
    return kmh * chance.uniform(0.93, 1.07)


def passes(section, chance):
    second = 0
    while (second := second + chance.randint(2, 8)) < SECONDS:
        yield START + timedelta(seconds=second), speed(section, second, chance)


def loops(chance):
    """CSV from a German spreadsheet: local time in two columns, and km/h with a decimal comma."""
    yield "Datum;Uhrzeit;Abschnitt;Tempo"
    for time, kmh in passes("bridge", chance):
        tempo = "-1" if chance.random() < 0.01 else f"{kmh:.1f}".replace(".", ",")
        yield f"{time:%d.%m.%Y;%H:%M:%S};bridge;{tempo}"


def radars(chance):
    """Nested JSON: epoch milliseconds, miles an hour, and heartbeats in between."""
    for number, (time, kmh) in enumerate(passes("tunnel", chance)):
        message = {"t": int(time.timestamp() * 1000), "site": {"name": "TUNNEL"}}
        yield json.dumps(message | {"type": "vehicle", "target": {"mph": round(kmh / 1.609344)}})
        if number % 100 == 0:
            yield json.dumps(message | {"type": "heartbeat"})


def probes(chance):
    """SenML: packs of ten entries, in metres a second, with times relative to a base."""
    everything = list(passes("junction", chance))
    for first in range(0, len(everything), 10):
        base = everything[first][0]
        pack = [
            {"n": "speed", "t": (time - base).seconds, "v": round(kmh / 3.6, 1)}
            for time, kmh in everything[first : first + 10]
        ]
        pack[0] |= {"bn": "junction/", "bt": base.timestamp(), "bu": "m/s"}
        yield json.dumps(pack)


if __name__ == "__main__":
    folder, chance = Path(__file__).parent / "data", random.Random(1)
    folder.mkdir(exist_ok=True)
    for name, lines in [("loops.csv", loops), ("radars.jsonl", radars), ("probes.senml", probes)]:
        (folder / name).write_text("".join(f"{line}\n" for line in lines(chance)), encoding="utf-8")

"""Write a week of readings from a shop's fridges, with the faults that real ones have."""

import json
import math
import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

START = datetime(2026, 6, 1, tzinfo=UTC) - timedelta(hours=1)  # Midnight in London.
MINUTES = 7 * 24 * 60
SET_POINTS = {"f1": 3.0, "f2": 1.5, "f3": 5.0, "f4": -20.0, "f5": 0.5, "f6": 4.5}
WARMINGS = {  # The minute at which it starts, how many it lasts, and the degrees that it gains.
    "f1": [(1890, 50, 6.0), (6300, 35, 5.0)],
    "f4": [(4440, 260, 14.0)],
    "f6": [(8130, 95, 7.5)],
}


def warming(fridge: str, minute: int) -> float:
    return sum(
        degrees * math.sin(math.pi * (minute - start) / length)
        for start, length, degrees in WARMINGS.get(fridge, [])
        if start <= minute < start + length
    )


def messages(chance: random.Random):
    meters = dict.fromkeys(SET_POINTS, 1000.0)
    for minute in range(MINUTES):
        for number, (fridge, set_point) in enumerate(SET_POINTS.items()):
            extra = warming(fridge, minute)
            celsius = set_point + 0.6 * math.sin(minute / 7 + number) + chance.gauss(0, 0.1) + extra
            meters[fridge] += (0.002 - set_point / 10_000) * (1 + extra / 4)
            if (fridge, minute) == ("f2", 5000):
                meters[fridge] = 0.0  # A power cut resets the meter.
            message = {
                "time": (START + timedelta(minutes=minute, seconds=number)).isoformat(),
                "device": fridge,
                "kind": "reading",
                "payload": {"celsius": round(celsius, 1), "kwh": round(meters[fridge], 3)},
            }
            if (fridge, minute) == ("f3", 2500):
                message["payload"]["celsius"] = "ERR"
            line = json.dumps(message)
            yield line[:60] if (fridge, minute) == ("f5", 7200) else line
            if minute % 1440 == 720:
                yield json.dumps({"time": message["time"], "device": fridge, "kind": "heartbeat"})


if __name__ == "__main__":
    path = Path(__file__).parent / "data" / "readings.jsonl"
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in messages(random.Random(1))), encoding="utf-8")

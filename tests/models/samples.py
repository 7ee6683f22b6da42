"""Rows to train on, and the taxi example in a folder of its own."""

import json
import shutil

import numpy as np

from tests.commands import ROOT

BLOBS = np.array([[-5, 1000], [0, 4000], [0, 2000], [7, 3000]], float)


def blobs(count, seed=0, spread=0.3):
    """The second feature is far wider than the first."""
    chance = np.random.default_rng(seed)
    points = BLOBS[chance.integers(0, 4, count)] + chance.normal(0, spread, (count, 2)) * [1, 200]
    return [{"x": x, "flow rate": y} for x, y in points.tolist()]


def fares(count, seed=0):
    chance = np.random.default_rng(seed)
    km, minutes = chance.uniform(1, 20, count), chance.integers(2, 60, count)
    fare = 3.5 + 2 * km + 0.4 * minutes + chance.normal(0, 0.1, count)
    rows = zip(km.tolist(), minutes.tolist(), fare.tolist(), strict=True)
    return [dict(zip(("km", "minutes", "fare"), row, strict=True)) for row in rows]


def nearest(model, point):
    """Return a point's cluster and its distance from that, by a plain loop."""
    distances = [
        sum(((x - c) / by) ** 2 for x, c, by in zip(point, centre, model["scales"], strict=True))
        for centre in model["centres"]
    ]
    return distances.index(min(distances)), min(distances) ** 0.5


def taxi(folder):
    """Return the morning's trips, as lines."""
    ignored = shutil.ignore_patterns("out", ".tidegate", "__pycache__")
    shutil.copytree(ROOT / "examples" / "taxi", folder, ignore=ignored, dirs_exist_ok=True)
    return (folder / "data/morning.jsonl").read_text().splitlines()


def taxi_model():
    return json.loads((ROOT / "examples/taxi/sectors.model.json").read_text())


def taxi_labels(lines):
    model, trips = taxi_model(), map(json.loads, lines)
    return [(x["ts"], nearest(model, (x["latitude"], x["longitude"]))[0]) for x in trips]


def window_of(ts):
    return f"{ts[:15]}0:00Z"


def numbers_of(model):
    keys = ("offsets", "scales", "centres", "weights", "intercept", "rms")
    return np.concatenate([np.ravel(model[key]) for key in keys if key in model]).tolist()

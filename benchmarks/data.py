"""Seeded input files, written once for each size. All are JSON lines with epoch milliseconds."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.workspace import made

SEED = 20231114
START_MS = 1_700_000_400_000  # On a boundary of every window that the jobs use.

PARKING_READINGS = 144
PARKING_PERIOD_MS = 600_000
PARKING_LOTS = 100
SENSOR_PERIOD_MS = 10_000
ROWS_PER_WRITE = 500_000


def parking_file(folder: Path, rows: int, *, by_device: bool = False) -> Path:
    """A day of presence readings, one from each sensor in every 10 minutes."""
    sensors, order = max(1, rows // PARKING_READINGS), "device" if by_device else "time"
    path = folder / f"parking-{sensors}-by-{order}.jsonl"
    return _written(path, lambda: _parking_frames(sensors, "lot", by_device=by_device))


def presence_file(folder: Path, rows: int, *, shuffled: bool) -> Path:
    """The same for examples/parking. `shuffled`, the sensors take new turns in each period."""
    sensors = max(1, rows // PARKING_READINGS)
    path = folder / f"presence-{sensors}-{'shuffled' if shuffled else 'regular'}.jsonl"
    return _written(path, lambda: _parking_frames(sensors, "parkingLot", shuffled=shuffled))


def fleet_file(folder: Path, sensors: int, rows: int) -> Path:
    """Many devices that say little: each has an `id`, a `site` of a hundred, and a `reading`."""
    number = pl.col("sensor").str.slice(1).cast(pl.Int64)
    columns = {"id": "sensor", "site": "site" + (number // 100).cast(pl.String)}
    path = folder / f"fleet-{sensors}-{rows}.jsonl"
    return _written(
        path, lambda: [sensor_frame("readings", sensors, rows).select("ts", "reading", **columns)]
    )


def _parking_frames(
    sensors: int, lot: str, *, by_device: bool = False, shuffled: bool = False
) -> Iterator[pl.DataFrame]:
    random = np.random.default_rng(SEED)
    takers = np.tile(np.arange(sensors, dtype=np.int32), (PARKING_READINGS, 1))
    if shuffled:
        takers = random.permuted(takers, axis=1)
    for positions in _position_ranges(sensors * PARKING_READINGS):
        if by_device:
            place, turn = np.divmod(positions, PARKING_READINGS)
        else:
            turn, place = np.divmod(positions, sensors)
        sensor = takers[turn, place]
        yield pl.select(
            ts=START_MS + turn * PARKING_PERIOD_MS + place * PARKING_PERIOD_MS // sensors,
            id=_named("s", sensor),
            **{lot: _named("lot", sensor % PARKING_LOTS)},
            presence=random.random(len(positions)) < 0.6,
        )


def sensor_file(folder: Path, name: str, keys: int, rows: int) -> Path:
    path = folder / f"{name}-{keys}-{rows}.jsonl"
    return _written(path, lambda: [sensor_frame(name, keys, rows)])


def sensor_frame(name: str, keys: int, rows: int) -> pl.DataFrame:
    """One of the inputs that features.toml declares. The table `sensors` has one row a key."""
    random = np.random.default_rng([SEED, *name.encode()])
    reports = _reports(keys, keys if name == "sensors" else rows, random)
    return SENSOR_INPUTS[name](reports, random)


def _reports(keys: int, rows: int, random: np.random.Generator) -> pl.DataFrame:
    """Every sensor reports once in each period, in a new order each time."""
    turns = np.tile(np.arange(keys), (-(-rows // keys), 1))
    sensor = random.permuted(turns, axis=1).ravel()[:rows]
    return pl.select(
        ts=START_MS + np.arange(rows) * SENSOR_PERIOD_MS // keys, sensor=_named("s", sensor)
    )


def _readings(reports: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    rows = reports.height
    return reports.with_columns(
        reading=random.integers(0, 10_000, rows) / 100,
        status=pl.Series(["ok", "warm", "hot", "fault"]).gather(random.integers(0, 4, rows)),
        meter=random.integers(0, 20, rows),
    ).with_columns(pl.col("meter").cum_sum().over("sensor") % 1_000)


def _messages(reports: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    rows = reports.height
    radio = pl.struct(
        rssi=-random.integers(40, 120, rows), gateway=_named("g", random.integers(0, 8, rows))
    )
    payload = pl.struct(battery=random.integers(0, 100, rows), radio=radio)
    return reports.with_columns(payload=payload.struct.json_encode())


def _bursts(reports: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    samples = pl.Series(random.integers(0, 1_000, (reports.height, 3)))
    return reports.with_columns(samples=samples.arr.to_list())


def _limits(reports: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    return reports.with_columns(most=random.integers(5_000, 10_000, reports.height) / 100)


def _sensors(reports: pl.DataFrame, random: np.random.Generator) -> pl.DataFrame:
    storey = random.integers(0, 10, reports.height)
    return reports.select("sensor", room=_named("room", storey * 7), storey=storey)


SENSOR_INPUTS = {
    "readings": _readings,
    "messages": _messages,
    "bursts": _bursts,
    "setpoints": _limits,
    "limits": _limits,
    "sensors": _sensors,
}


def _named(prefix: str, numbers: np.ndarray) -> pl.Series:
    return prefix + pl.Series(numbers).cast(pl.String)


def _position_ranges(rows: int) -> Iterator[np.ndarray]:
    for start in range(0, rows, ROWS_PER_WRITE):
        yield np.arange(start, min(rows, start + ROWS_PER_WRITE))


def _written(path: Path, frames: Callable[[], Iterable[pl.DataFrame]]) -> Path:
    def write(partial: Path) -> None:
        with partial.open("wb") as file:
            for frame in frames():
                frame.write_ndjson(file)

    return made(path, write)

"""The readings of 1,000 sensors, and the kinds of input that are made from them."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.data import SEED, sensor_frame
from benchmarks.workspace import made

SENSORS = 1_000
COLUMNS = "sensor STRING, reading DOUBLE, status STRING, meter BIGINT"

_ROW = pl.int_range(pl.len())
KINDS: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "plain": lambda rows: rows,
    "hot key": lambda rows: rows.with_columns(
        sensor=pl.when(chosen(rows.height, 0.9)).then(pl.lit("s0")).otherwise("sensor")
    ),
    "all keys new": lambda rows: rows.with_columns(sensor="s" + _ROW.shuffle(SEED).cast(pl.String)),
    "long keys": lambda rows: rows.with_columns(
        sensor="plant/north/line-7/" * 5 + pl.col("sensor")
    ),
    "shuffled": lambda rows: rows.sample(fraction=1, shuffle=True, seed=SEED),
}
DERIVED: dict[str, Callable[[pl.DataFrame], pl.DataFrame]] = {
    "readings": lambda rows: rows,
    "limits": lambda rows: rows.gather_every(10).select(
        pl.col("ts") - pl.duration(milliseconds=5), "sensor", most="reading"
    ),
    "sensors": lambda rows: rows.unique("sensor", maintain_order=True).select(
        "sensor", room="status"
    ),
    "messages": lambda rows: rows.select(
        "ts", "sensor", payload=pl.struct("status", radio=pl.struct("meter")).struct.json_encode()
    ),
}


@lru_cache(1)
def readings(rows: int) -> pl.DataFrame:
    """No two have the same time, so that every order by time is the same."""
    return sensor_frame("readings", SENSORS, rows)


def chosen(count: int, share: float) -> pl.Series:
    return pl.Series(np.random.default_rng(SEED).random(count) < share)


def parquet_file(folder: Path, rows: int, kind: str = "plain", name: str = "readings") -> Path:
    def write(path: Path) -> None:
        DERIVED[name](_of_kind(kind, rows)).write_parquet(path, compression="snappy")

    return made(folder / f"{name}-{kind.replace(' ', '-')}-{rows}.parquet", write)


@lru_cache(1)
def _of_kind(kind: str, rows: int) -> pl.DataFrame:
    return KINDS[kind](readings(rows).with_columns(pl.from_epoch("ts", "ms")))

"""Stateful parts filled with keys, and ready to take one row at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import perf_counter

import numpy as np
import polars as pl

import tidegate as tg
from benchmarks.data import START_MS, sensor_frame
from benchmarks.process import ProgramError
from benchmarks.suites.features import Feature
from benchmarks.workspace import REPOSITORY
from tidegate.engines.embedded import SORTED_DELAY, Engine, Feed
from tidegate.engines.embedded.groups import key_frame
from tidegate.engines.embedded.state import KeyedStore, TimerIndex
from tidegate.engines.embedded.state.timers import DUE

ACTIVE_KEYS = 100
PROBES = 500
BATCH_ROWS = 50_000
# Soon enough after the first rows that no window, session or join lets their keys go.
PROBE_START_MS = START_MS + 1_000


@dataclass(frozen=True)
class Filled:
    """`probes` each give one row. The same `ACTIVE_KEYS` keys take turns, and the rest lie idle."""

    probes: Sequence[Callable[[], object]]
    fill_seconds: float


def filled_engine(feature: Feature, folder: Path, keys: int) -> Filled:
    """A probe is one row into each of the query's streams."""
    program = folder / f"{feature.name}.sql"
    program.write_text(feature.tiny_program(folder))
    app = tg.load(program)
    inputs = feature.query.inputs
    tables = [name for name in inputs if inputs[name].is_table]
    streams = [name for name in inputs if name not in tables]
    feeds = {name: Feed(name, SORTED_DELAY) for name in (*tables, *streams)}
    engine = Engine(app.plan(app.catalog.stream("result")), feeds)
    first_rows = {name: _stamped(sensor_frame(name, keys, keys), START_MS) for name in feeds}

    started = perf_counter()
    for name, rows in first_rows.items():
        for batch in rows.iter_slices(engine.batch_rows):
            engine.step({name: batch})
        if name in tables:
            engine.end(name)
    # Moves the watermark past the first rows, so that no step still has them waiting their turn.
    engine.step({name: _stamped(first_rows[name][0], START_MS + 500) for name in streams})
    fill_seconds = perf_counter() - started
    if (held := sum(part.height for part in engine.snapshot().values())) < keys:
        raise ProgramError(f"the step holds {held:,} rows of state, so not {keys:,} keys")

    active = {name: _active(first_rows[name].sort("sensor")) for name in streams}
    arrivals = [
        {name: _stamped(rows[turn], PROBE_START_MS + turn) for name, rows in active.items()}
        for turn in range(PROBES)
    ]
    return Filled([partial(engine.step, rows) for rows in arrivals], fill_seconds)


def filled_context(keys: int) -> Filled:
    """A probe is one reading for a context that has sampled every sensor once."""
    app = tg.load(REPOSITORY / "examples" / "parking")
    plan = app.plan(app.catalog.stream("ParkingAvailability"))
    engine = Engine(plan, {"PresenceSensor": Feed("PresenceSensor", SORTED_DELAY)})
    rows = sensor_frame("readings", keys, keys).select(
        id="sensor", parkingLot="status", presence=pl.col("reading") > 40
    )

    def read(epoch_ms: int, batch: pl.DataFrame) -> object:
        return engine.step({"PresenceSensor": _stamped(batch, epoch_ms)})

    filled = _filled(partial(read, START_MS - 1_000), rows, rows.clear())
    read(START_MS + 500, rows[0])
    active = _active(rows)
    arrivals = [_stamped(active[turn], PROBE_START_MS + turn) for turn in range(PROBES)]
    probes = [partial(engine.step, {"PresenceSensor": row}) for row in arrivals]
    return Filled(probes, filled.fill_seconds)


def filled_store(keys: int) -> Filled:
    """A probe finds a string key's slot, then writes and reads its value."""
    store = KeyedStore()
    rows = sensor_frame("readings", keys, keys)

    def update(batch: pl.DataFrame) -> pl.DataFrame:
        slots, _ = store.insert(key_frame(batch, ["sensor"]))
        store.values.write(slots, batch[["reading"]])
        return store.values.read(slots)

    return _filled(update, rows, _active(rows))


def filled_timers(keys: int) -> Filled:
    """A probe sets a timer that is due before all the idle ones, and takes it."""
    timers = TimerIndex()
    idle = pl.DataFrame({DUE: PROBES + np.random.default_rng(0).permutation(keys)})
    early = pl.DataFrame({DUE: np.arange(PROBES)})

    def set_and_take(batch: pl.DataFrame) -> pl.DataFrame | None:
        timers.push(batch)
        return timers.pop(PROBES - 1)

    return _filled(set_and_take, idle.with_row_index("slot"), early.with_row_index("slot"))


def _filled(
    take: Callable[[pl.DataFrame], object], first_rows: pl.DataFrame, probed: pl.DataFrame
) -> Filled:
    started = perf_counter()
    for batch in first_rows.iter_slices(BATCH_ROWS):
        take(batch)
    fill_seconds = perf_counter() - started
    return Filled([partial(take, row) for row in probed.iter_slices(1)], fill_seconds)


def _active(rows: pl.DataFrame) -> pl.DataFrame:
    return rows[np.arange(PROBES) % ACTIVE_KEYS * (rows.height // ACTIVE_KEYS)]


def _stamped(rows: pl.DataFrame, epoch_ms: int) -> pl.DataFrame:
    return rows.with_columns(ts=pl.lit(epoch_ms * 1_000).cast(pl.Datetime("us", "UTC")))

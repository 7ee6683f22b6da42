"""What the engine refuses, and that time frees its state."""

import zipfile

import polars as pl
import pytest

from tests.cases.harness import compile_sql
from tidegate.diagnostics import RunError
from tidegate.engines.embedded import Engine, Feed
from tidegate.engines.embedded.steps.joins import base as join
from tidegate.plan.nodes import Plan
from tidegate.plan.polars_types import INSTANT
from tidegate.storage.snapshots import read_snapshot, write_snapshot

STREAM = "CREATE STREAM t (ts TIMESTAMP, k BIGINT, WATERMARK FOR ts AS ts);"
SECOND = "INTERVAL '1' SECOND"
COUNT = f"SELECT COUNT(*) FROM TUMBLE(t, ts, {SECOND}) GROUP BY k, window_start"


def engine_for(select):
    return Engine(Plan({"result": compile_sql(STREAM + select).queries[0]}), {"t": Feed("t")})


def rows(milliseconds):
    """Each row has a key of its own."""
    times = pl.Series(milliseconds)
    return {"t": pl.DataFrame({"ts": (times * 1000).cast(INSTANT), "k": times})}


@pytest.mark.parametrize(
    "select",
    [
        COUNT,
        f"SELECT COUNT(*) FROM SESSION(t PARTITION BY k, ts, {SECOND}) GROUP BY k, window_start",
        f"SELECT COUNT(*) OVER (PARTITION BY k ORDER BY ts RANGE {SECOND} PRECEDING) FROM t",
        "SELECT k FROM t QUALIFY ROW_NUMBER() OVER (PARTITION BY k, ts ORDER BY ts) = 1",
        f"SELECT * FROM t a FULL JOIN t b ON a.k = -b.k AND a.ts BETWEEN b.ts AND b.ts + {SECOND}",
    ],
)
def test_time_frees_the_state_of_keys_that_never_return(select):
    engine, held = engine_for(select), []
    for start in range(0, 50_000, 2_500):
        engine.step(rows(range(start, start + 2_500)))
        held.append(sum(part.height for part in engine.snapshot().values()))
    assert max(held) <= max(held[:2]) < 6_000


def test_a_stray_timestamp_does_not_fill_billions_of_windows():
    engine = engine_for(COUNT + " FILL(0)")
    with pytest.raises(RunError, match="the limit is 20,000,000"):
        engine.step(rows([0, 1_700_000_000_000]))


def test_a_join_with_too_many_pairs_is_refused(monkeypatch):
    monkeypatch.setattr(join, "MAX_PAIRS", 99)
    engine = engine_for("SELECT * FROM t a, t b")
    engine.step(rows(range(10)))
    with pytest.raises(RunError, match="limit of 99"):
        engine.end("t")


@pytest.fixture
def saved(tmp_path):
    engine = engine_for(COUNT)
    engine.step(rows(range(900)))
    write_snapshot(tmp_path / "state", engine.snapshot())
    return tmp_path / "state"


def test_a_snapshot_with_a_changed_byte_is_refused(saved):
    content = bytearray(saved.read_bytes())
    content[len(content) // 2] ^= 1
    saved.write_bytes(content)
    with pytest.raises(RunError, match="is damaged"):
        read_snapshot(saved)


def test_a_snapshot_of_a_later_format_is_refused(saved):
    with zipfile.ZipFile(saved, "w") as archive:
        archive.writestr("manifest.json", '{"format": 99}')
    with pytest.raises(RunError, match="has format 99"):
        read_snapshot(saved)


def test_a_snapshot_of_another_program_is_refused(saved):
    with pytest.raises(RunError, match="another program"):
        engine_for(COUNT.replace("COUNT(*)", "MAX(ts)")).restore(read_snapshot(saved))

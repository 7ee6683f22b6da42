"""A database output holds a relation as it stands."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import polars as pl
import pytest

from tests.connectors.harness import parcel
from tests.connectors.test_databases import database
from tests.live import fake
from tidegate.connectors.live import Site
from tidegate.connectors.registry import live_connector, output_model
from tidegate.plan.types import BIGINT, STRING, TIMESTAMP, Schema

__all__ = ["database"]

CHANGES = Schema.of([("ts", TIMESTAMP), ("op", STRING), ("id", STRING), ("n", BIGINT)])


def sink_of(database, cleanup, tmp_path, key):
    settings = output_model(database.output).model_validate(database.output).for_changes(key)
    site = Site("results", tmp_path, "UTC")
    return cleanup.enter_context(
        closing(live_connector(settings.url).open_sink(settings, CHANGES, site))
    )


def changes(first, *rows):
    frame = pl.DataFrame(rows, {"op": pl.String, "id": pl.String, "n": pl.Int64}, orient="row")
    return replace(parcel(first, first + len(rows)), rows=frame)


@pytest.mark.parametrize(
    ("key", "later", "left"),
    [
        (("id",), [("update", None, 4), ("delete", "a", 1), ("insert", "c", 5)], [3, 4, 5]),
        ((), [("insert", "a", 1), ("delete", "a", 1), ("delete", None, 2)], [1, 3]),
    ],
)
def test_each_change_is_applied_once(database, cleanup, tmp_path, key, later, left):
    sink = sink_of(database, cleanup, tmp_path, key)
    first = changes(0, ("insert", "a", 1), ("insert", None, 2), ("insert", "b", 3))
    for sent in first, changes(3, *later), first, changes(3, *later):
        sink.send(sent)
    assert [n for _, n in database.rows("SELECT * FROM results ORDER BY n")] == left


def table(path, name):
    with closing(sqlite3.connect(path)) as connection:
        found = connection.execute("SELECT * FROM sqlite_master WHERE name = ?", [name]).fetchall()
        return sorted(connection.execute(f"SELECT * FROM {name}")) if found else None


def test_a_live_group_by_is_kept_by_its_keys_across_a_crash(tmp_path, monkeypatch):
    topic = fake.install(monkeypatch)["r"]
    (tmp_path / "a.sql").write_text("""
        CREATE STREAM r (k STRING, v BIGINT) WITH (url = 'fake://r');
        CREATE SINK sums WITH (url = 'sqlite:///out.db') AS
        SELECT k, SUM(v) AS total FROM r GROUP BY k HAVING SUM(v) > 0;
        CREATE SINK n WITH (url = 'sqlite:///out.db') AS SELECT COUNT(*) AS n FROM r;""")

    def holds(sums, count):
        path = tmp_path / "out.db"
        return lambda: (table(path, "sums"), table(path, "n")) == (sums, [(count,)])

    topic.publish({"k": "a", "v": 1}, {"k": "b", "v": 2})
    with fake.Running(tmp_path) as running:
        running.until(holds([("a", 1), ("b", 2)], 2)).crash()
    topic.publish({"k": "a", "v": -1}, {"k": "b", "v": 2})
    with fake.Running(tmp_path) as running:
        running.until(holds([("b", 4)], 4))

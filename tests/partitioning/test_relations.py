"""Changing relations in key groups, with rows that come late."""

from random import Random

import pytest

from tests.cases.harness import Query, compile_sql
from tests.partitioning.groups import WAYS, agreed, keyed
from tests.relations.naive import COLUMNS, Window, instant, readings
from tests.relations.test_against_naive import MODES, ON_ONE, ON_TWO, WINDOWS, streaming

TIMED = f"{COLUMNS}, WATERMARK FOR ts AS ts - INTERVAL '2' SECOND"
DECLARED = f"""CREATE STREAM a ({TIMED}); CREATE STREAM b ({TIMED});
    CREATE TABLE t (k STRING, w BIGINT);
    CREATE DYNAMIC RELATION r (ts TIMESTAMP, k STRING, v BIGINT, PRIMARY KEY (k));"""
BY_CLOCK = [
    window
    for window in WINDOWS
    if all(each is None or each[0] == "time" for each in (window.sync, window.evaluate))
]
OF_TIME = Window(("time", 4))
TICKING = Window(("time", 4), ("time", 2))


def query_of(sql, seed):
    dice = Random(seed)
    rows = {
        name: [
            (instant(row.ts - dice.choice([0, 0, 0, 1, 6])), *row[1:])
            for row in readings(f"{name}{seed}", 16)
        ]
        for name in "ab"
    }
    rows["t"] = [("a", 1), ("a", 2), ("b", 3), ("z", 4)]
    rows["r"] = [
        (instant(row.ts), row.k, row.v, dice.choice([None, "delete"])) for row in readings(seed)
    ]
    catalog = compile_sql(DECLARED + sql)
    return Query(catalog, rows)


@pytest.mark.parametrize("seed", range(len(ON_ONE)))
def test_on_one_window(seed, turn):
    dice = Random(seed + turn)
    sql = streaming(ON_ONE[seed], dice.choice(MODES), s=f"a {dice.choice(BY_CLOCK)}")
    print(sql)
    agreed(query_of(sql, seed + turn), ways=WAYS[1:])


@pytest.mark.parametrize("seed", range(len(ON_TWO)))
def test_on_two_windows(seed, turn):
    dice = Random(seed + turn)
    named = {name: f"{name} {dice.choice([OF_TIME, TICKING])}" for name in "ab"}
    agreed(
        query_of(streaming(ON_TWO[seed], dice.choice(MODES), **named), seed + turn), ways=WAYS[1:]
    )


@pytest.mark.parametrize(
    ("sql", "mode", "is_split"),
    [
        (f"SELECT k, SUM(v) FROM a {OF_TIME} GROUP BY k", "INSERTION", True),
        (f"SELECT k, SUM(v) FROM a {OF_TIME} GROUP BY k", "EVERY", False),
        (f"SELECT SUM(v) FROM a {OF_TIME} GROUP BY k", "DELETION", False),
        (f"SELECT k, SUM(v) FROM a {TICKING} GROUP BY k", "EVERY", True),
        (f"SELECT k, n FROM a {Window(('tuples', 2), partitioned=True)}", "DELETION", True),
        (f"SELECT k, n FROM a {Window(('tuples', 2))}", "DELETION", False),
        (f"SELECT k, n FROM a {Window(('time', 4), ('tuples', 2))}", "DELETION", False),
        (f"SELECT a.k, b.n FROM a {OF_TIME} LEFT JOIN b {TICKING} ON a.k = b.k", "DELETION", True),
        (f"SELECT b.k FROM a {OF_TIME} LEFT JOIN b {OF_TIME} ON a.k = b.k", "INSERTION", False),
        (f"SELECT n, w FROM a {TICKING} LEFT JOIN t ON a.k = t.k", "EVERY", True),
        (f"SELECT n, w FROM a {OF_TIME} RIGHT JOIN t ON a.k = t.k", "INSERTION", False),
        (f"SELECT r.k, r.v, n FROM r JOIN a {OF_TIME} ON a.k = r.k", "DELETION", True),
    ],
)
def test_what_runs_by_key(sql, mode, is_split, turn, tmp_path):
    query = query_of(streaming(sql, mode), turn)
    assert ("Enclosed" in keyed(query.plan)) == is_split
    assert agreed(query, ways=WAYS[1:], restored_in=is_split and tmp_path).rows or turn

"""A running program's relations, when the program is edited."""

from contextlib import closing

from tests.deploy.bench import Bench, messages
from tests.live import fake

INPUTS = """
    CREATE STREAM r (ts TIMESTAMP, k STRING, v BIGINT) WITH (url = 'fake://r');
    CREATE TABLE rooms WITH (url = 'rooms.csv');"""
QUERIES = [
    "SELECT k, SUM(v) FROM r GROUP BY k",
    "SELECT k, MAX(v) FROM r [30s] GROUP BY k",
    "SELECT room, COUNT(*) FROM r [30s] JOIN rooms USING (k) GROUP BY room",
    "SELECT v FROM r ORDER BY v DESC LIMIT 2",
]


def test_queries_that_are_added_give_what_they_would_have_from_the_start(tmp_path, monkeypatch):
    fake.install(monkeypatch)
    (tmp_path / "rooms.csv").write_text("k,room\na,hall\nb,attic\n")
    sql, second = INPUTS, 0
    with closing(Bench(tmp_path)) as bench:
        for number, query in enumerate(QUERIES):
            sql += f"CREATE SINK out{number} WITH (url = 'fake://out') AS {query};"
            bench.deploy(sql=sql)
            for key in "aba":
                second += 9
                bench.at(second, messages("r", {"ts": second, "k": key, "v": second}))
            assert len(bench.given) == number + 1
            assert bench.given == bench.expected
            bench.checkpoint()

"""History queries and backtests, with the past cut into shares."""

import pytest

from tests.cases.harness import comparable
from tests.history.conftest import topics  # noqa: F401
from tests.history.plant import past_of_a_plant

QUERIES = [
    "SELECT * FROM Temperature WHERE ts > TIMESTAMP '2024-01-01 00:30:00'",
    """SELECT machine, window_start, AVG(value), latest(value)
       FROM TUMBLE(Temperature, ts, INTERVAL '10' MINUTE)
       GROUP BY machine, window_start, window_end""",
    "SELECT alarm, key, COUNT(*) FROM alarms GROUP BY alarm, key",
    "SELECT input, reason, raw FROM rejected",
    "SELECT 1 / (minute(ts) % 30) FROM Temperature",
]


@pytest.fixture
def plant(shell, topics, monkeypatch, in_process):  # noqa: F811
    past_of_a_plant(shell, topics, monkeypatch)
    in_process(3)
    return shell


def test_a_query_gives_the_embedded_rows_and_notes(plant):
    for query in QUERIES:
        embedded, found = (plant("history", query, "--engine", e) for e in ("embedded", "spark"))
        assert comparable(found.rows) == comparable(embedded.rows)
        assert found.rows
        assert ("failed on 6 of" in found.err) == ("failed on" in embedded.err)


def test_a_backtest_decodes_the_past_afresh(plant):
    for output in ("alarms=-", "actions=-"):
        call = "backtest", ".", "--set", "limit=89", "-o", output, "--engine"
        embedded, found = (plant(*call, engine).rows for engine in ("embedded", "spark"))
        assert found == embedded
        assert len(found) > 3

"""`* WITH (...)` and `UNION BY NAME`, which name columns without listing all of them."""

import pytest

import tidegate as tg

ROWS = [{"a": 1, "name": "x"}, {"a": 1, "name": "x"}]


def test_a_star_replaces_columns_in_place_and_adds_the_others():
    found = tg.sql("SELECT * EXCLUDE (name) WITH (a * 10 AS b, a + 1 AS A), name FROM t", t=ROWS)
    assert list(found.row(0, named=True).items()) == [("A", 2), ("b", 10), ("name", "x")]


@pytest.mark.parametrize(("operator", "copies"), [("UNION ALL", 2), ("UNION", 1)])
def test_a_union_by_name_widens_types_and_fills_in_null(operator, copies):
    found = tg.sql(f"SELECT * FROM t {operator} BY NAME SELECT TRUE AS c, 2.5 AS A", t=ROWS)
    assert found.columns == ["a", "name", "c"]
    assert sorted(found.rows(), key=str) == [*[(1.0, "x", None)] * copies, (2.5, None, True)]


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ("SELECT * WITH (1 AS b, 2 AS B) FROM t", "computed twice"),
        ("SELECT * FROM t UNION BY NAME SELECT TRUE AS a", "`a` is BOOLEAN on this side"),
        ("SELECT 1 a UNION BY NAME SELECT 2 a UNION SELECT 3 a", "by position"),
    ],
)
def test_mistakes(query, said):
    with pytest.raises(tg.ProgramError, match=said):
        tg.sql(query, t=ROWS)

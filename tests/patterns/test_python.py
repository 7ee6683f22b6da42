"""Users' own functions inside a pattern."""

PROGRAM = """SELECT * FROM r MATCH_RECOGNIZE (
  ORDER BY id MEASURES FIRST(id) AS since, spread(calm.v) AS width
  PATTERN (calm{2,}) DEFINE calm AS spread(calm.v) <= halved(4))"""
FUNCTIONS = """
import tidegate as tg

@tg.aggregate
def spread(values: list[float]) -> float:
    return max(values) - min(values)

@tg.function
def halved(x: float) -> float:
    return x / 2
"""


def test_an_aggregate_in_python_serves_in_conditions_and_measures(shell):
    shell.write("p/query.sql", PROGRAM)
    shell.write("p/functions.py", FUNCTIONS)
    shell.write("r.csv", "id,v\n1,5\n2,6\n3,7\n4,9\n5,20\n6,21\n")
    assert shell("run", "p", "--input", "r=r.csv").rows == [
        {"since": 1, "width": 2},
        {"since": 5, "width": 1},
    ]

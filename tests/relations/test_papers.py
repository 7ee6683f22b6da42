"""The examples of HEP and SoCQ, through the command line."""

import pytest

from tests.relations.test_databases import table
from tests.services.cameras import figure_5a, figure_5b

PRICES = [{"Time": second, "Price": 10 * second} for second in range(1, 9)]
SPEEDS = "Time,VID,Spd\n1,01,50\n1,02,50\n2,01,50\n2,02,50\n2,03,20\n"


def pairs(finished, value, time="Time"):
    return [(int(row[time][17:19]), row[value]) for row in finished.rows]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT SUM (price) AS SumPrice FROM S [{}];",
        "WINDOW w ({}); SELECT SUM(price) AS SumPrice FROM S [w]",
        "WINDOW w ({}) SELECT SUM(price) AS SumPrice FROM S [w]",
        "SELECT SUM(price) AS SumPrice FROM S [W] AS x; CREATE WINDOW w AS [{}]",
        "SELECT SUM(x.price) AS SumPrice FROM S x [w] WINDOW w AS ({})",
        "SELECT SUM(price) AS SumPrice FROM S WINDOW w ({})",
    ],
)
def test_the_sum_of_prices(shell, query):
    shell.write("s.jsonl", PRICES)
    window = "RANGE 4 second TIME SYNC 2 second TIME EVALUATE 1 second TIME"
    finished = shell("sql", query.format(window), "--input", "S=s.jsonl", "--time", "Time")
    assert pairs(finished, "SumPrice") == [(4, 100), (5, 100), (6, 180), (7, 180), (8, 260)]
    assert list(finished.rows[0]) == ["Time", "SumPrice"]


@pytest.mark.parametrize(
    ("query", "means"),
    [
        (
            "{} [RANGE Now SYNC 1 TUPLE EVALUATE 1 TUPLE]",
            [(1, 50), (1, 50), (2, 50), (2, 50), (2, 40)],
        ),
        (
            "{} [RANGE 1 RATTR TUPLE SYNC 2 SATTR TUPLES EVALUATE 4 EATTR TUPLES]",
            [(2, 50)],
        ),
        ("WINDOW w (ROWS 1) ISTREAM ({}[w])", [(1, 50), (2, 20)]),
        ("WINDOW w (ROWS 1) WITH q AS (ISTREAM ({}[w])) SELECT * FROM q", [(1, 50), (2, 20)]),
        ("ISTREAM ({}[rows 1])", [(1, 50), (2, 20)]),
        ("{} [RANGE 1 TUPLE SYNC 1 TUPLE]", [(1, 50), (1, 50), (2, 50), (2, 50), (2, 20)]),
    ],
)
def test_the_mean_speed(shell, query, means):
    shell.write("s.csv", SPEEDS)
    query = query.format("SELECT avg (Spd) as AvgSpd, Time FROM S")
    finished = shell("sql", query, "--input", "S=s.csv", "--time", "Time")
    assert pairs(finished, "AvgSpd") == means
    assert list(finished.rows[0]) == ["AvgSpd", "Time"]


@pytest.mark.parametrize(
    ("window", "counts"),
    [
        ("RANGE 5 TUPLES SYNC 1 TUPLE", [1, 2, 3, 4, 5, 5, 5]),
        ("RANGE 5 hour TIME SYNC 1 hour TIME", [5, 5, 5]),
        ("RANGE Unbounded TIME SYNC 1 hour TIME", [1, 2, 3, 4, 5, 6, 7]),
        ("RANGE 5 hour TIME SYNC 5 hour TIME", [5, 2]),
        ("RANGE Now TIME SYNC 1 TUPLE", [1] * 7),
        ("RANGE 5 hour ON FIELD TimestampAttr SYNC 1 hour TIME", [1, 2, 3, 3, 3, 3, 3]),
        ("RANGE 5 TUPLES PARTITION BY CarId SYNC 1 TUPLE", [1, 2, 3, 4, 5, 6, 7]),
        ("RANGE 10 TUPLES SYNC 1 TUPLES EVALUATE 1 hour TIME", [1, 2, 3, 4, 5, 6, 7]),
        ("RANGE 4 second TIME SYNC 4 second TIME EVALUATE 1 TUPLE", [1] * 7),
        ("RANGE Temperature > 90 ON FIELD SensorID SYNC 5 second TIME", [1] * 720 + [2] * 720),
    ],
)
def test_the_ten_types_of_window(shell, window, counts):
    rows = [
        {"ts": 3600 * n, "TimestampAttr": f"2024-01-01T{2 * n:02}:00:00Z", "CarId": n % 2}
        | {"SensorID": n % 2, "Temperature": 95 if n < 3 else 80}
        for n in range(1, 8)
    ]
    shell.write("s.jsonl", rows)
    query = f"SELECT COUNT(*) AS n FROM S [{window}]"
    given = shell("sql", query, "--input", "S=s.jsonl", "--time", "ts").column("n")
    if "Temperature" in window:
        counts = [*counts, *[1] * 720, *[0] * 2161]
    assert given == counts


def test_the_surveillance_of_temperatures(shell):
    shell.write(
        "a.sql",
        """
        CREATE INFINITE DYNAMIC RELATION Temperatures { Temperature FLOAT, Area STRING }
        WITH (url = 't.csv');
        CREATE FINITE DYNAMIC RELATION Camera { Location STRING, Latency FLOAT, Photo STRING }
        WITH (url = 'c.csv');
        """
        + f"CREATE STREAM hot AS {figure_5a()}; CREATE STREAM alerts AS {figure_5b()};",
    )
    shell.write("t.csv", "Timestamp,Temperature,Area\n16,40,A\n25,18.5,B\n27,20,A\n29,50,A\n")
    shell.write("c.csv", "ts,Location,Latency,Photo,op\n1,A,2,slow,\n2,A,1,fast,\n20,A,1,fast,-\n")
    hot, alerts = (shell("run", "a.sql", "--output", f"{name}=-") for name in ("hot", "alerts"))
    assert pairs(hot, list(hot.rows[0])[-1], "ts") == [(16, 40), (29, pytest.approx(110 / 3))]
    assert pairs(alerts, "Photo", "ts") == [(16, "fast"), (29, "slow")]


def test_a_database_holds_a_window_only_if_it_is_given_a_key(shell):
    shell.write("s.csv", SPEEDS)
    shell.write(
        "a.sql",
        """CREATE STREAM fastest AS SELECT VID, MAX(Spd) AS most FROM S [ROWS 2] GROUP BY VID;
        CREATE SINK log FROM fastest WITH (url = 'sqlite:///a.db');
        CREATE SINK current FROM fastest WITH (url = 'sqlite:///a.db', key = 'vid');""",
    )
    assert shell("run", "a.sql", "--input", "S=s.csv", "--time", "Time").status == 0
    assert len(table(shell.folder / "a.db", "log")) == 4
    assert [most for _, most in table(shell.folder / "a.db", "current")] == [50, 20]


def test_a_relation_whose_file_has_no_time_is_there_from_the_start(shell):
    shell.write("s.csv", SPEEDS)
    shell.write("owners.csv", "VID,name\n03,Ada\n03,Grace\n")
    query = """CREATE DYNAMIC RELATION owners { VID STRING PRIMARY KEY, name STRING };
        SELECT name STREAMING ON INSERTION FROM S [now] JOIN owners USING (VID)"""
    inputs = "--input", "S=s.csv", "--input", "owners=owners.csv", "--time", "Time"
    assert pairs(shell("sql", query, *inputs), "name") == [(2, "Grace")]


def test_rows_that_a_relation_cannot_take_are_rejected_with_their_cause(shell):
    shell.write("a.csv", "ts,k,km,op\n1,a,5,\n2,a,5,remove\n3,b,,\n")
    query = """CREATE STREAM s (ts TIMESTAMP, km DOUBLE) WITH (url = 'a.csv');
        CREATE DYNAMIC RELATION r (k STRING) WITH (url = 'a.csv');
        SELECT COUNT(*) FROM s [RANGE 10 ON FIELD km], r"""
    finished = shell("sql", query, "--output", "rejected=-")
    assert sorted(finished.column("reason")) == [
        "`op` is 'remove', but must be insert or delete",
        "a window cannot be measured on NULL",
    ]

import csv
import json
import shutil
import subprocess
import sys

import pytest

from tests.commands import ROOT, at, shared_data

READINGS = [{"ts": at(second), "id": "ab"[second % 2], "v": second} for second in (0, 1, 60, 61)]
PER_MINUTE = (
    "SELECT window_start, SUM(v) AS total FROM TUMBLE(r, ts, INTERVAL '1' MINUTE) "
    "GROUP BY window_start, window_end"
)


@pytest.fixture(autouse=True)
def readings(shell):
    shell.write("r.jsonl", READINGS)


def test_car_park_days_of_a_file_sorted_by_car_park(shell):
    path = shared_data("birmingham_parking.csv")
    done = shell(
        "sql",
        "SELECT SystemCodeNumber, window_start, MAX(Occupancy) AS peak "
        "FROM TUMBLE(p, LastUpdated, INTERVAL '1' DAY) "
        "GROUP BY SystemCodeNumber, window_start, window_end",
        f"--input=p={path}",
    )
    peaks = {}
    for row in csv.DictReader(path.read_text().splitlines()):
        key = row["SystemCodeNumber"], f"{row['LastUpdated'][:10]}T00:00:00Z"
        peaks[key] = max(peaks.get(key, -100), int(row["Occupancy"]))
    assert len(done.rows) == 1988
    assert {(r["SystemCodeNumber"], r["window_start"]): r["peak"] for r in done.rows} == peaks
    assert "35,717 rows read, 35,717 accepted" in done.err


def test_a_query_needs_no_input(shell):
    assert shell("sql", "SELECT 1 + 1 AS two", "--engine", "embedded").rows == [{"two": 2}]


def test_formats(shell):
    def printed(*flags):
        return shell("sql", PER_MINUTE, "--input", "r=r.jsonl", *flags).out.splitlines()

    assert json.loads(printed()[1]) == {"window_start": at(60), "total": 121}
    assert printed("--format", "csv") == ["window_start,total", f"{at(0)},1", f"{at(60)},121"]
    header, _, first, second = printed("--format", "table")
    assert header.split() == ["window_start", "total"]
    assert (first, second) == (f"{at(0)}      1", f"{at(60)}    121")


def test_a_table_shows_control_characters_and_markup_as_text(shell):
    shell.write("odd.jsonl", [{"note": "\x1b[2J[bold]a\nb[/bold]"}])
    done = shell("sql", "SELECT * FROM o", "--input", "o=odd.jsonl", "--format", "table")
    assert done.out.splitlines()[-1] == r"\x1b[2J[bold]a\nb[/bold]"


def test_an_output_on_standard_output_silences_the_rest(shell):
    shell.write("p.sql", f"CREATE STREAM m AS {PER_MINUTE}; SELECT * FROM r;")
    assert shell("run", "p.sql", "--input=r=r.jsonl", "--output=M=-").column("total") == [1, 121]


def test_several_selects_print_one_after_the_other(shell):
    done = shell("sql", "SELECT v AS a FROM r; SELECT v AS b FROM r", "--input=r=r.jsonl")
    assert [name for row in done.rows for name in row] == list("aaaabbbb")


@pytest.mark.parametrize("flag", ["result=out/m.csv", "out/m.csv"])
def test_a_query_can_go_to_a_file(shell, flag):
    done = shell("sql", PER_MINUTE, "--input=r=r.jsonl", "--output", flag)
    assert done.rows == []
    assert shell.read("out/m.csv").splitlines()[2] == f"{at(60)},121"
    assert "2 rows written to out/m.csv" in done.err


def test_set_gives_typed_values(shell):
    query = "SELECT v FROM r WHERE v > least AND id = which"
    done = shell("sql", query, "--input=r=r.jsonl", "--set", "least=0.5", "--set", "WHICH=a")
    assert done.column("v") == [60]


def test_a_program_with_no_output_says_what_to_do(shell):
    shell.write("p.sql", f"CREATE STREAM m AS {PER_MINUTE};")
    done = shell("run", "p.sql", "--input=r=r.jsonl")
    assert done.status == 2
    assert "--output m=-" in done.err


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["sql", "SELECT vv FROM r", "--input=r=r.jsonl"], "query:1:8"),
        (["sql", "SELECT * FROM r", "--input=r=r.jsnl"], "r.jsnl"),
        (["sql", "SELECT * FROM r", "--input=r.jsonl"], "--input readings=readings.csv"),
        (["sql", "SELECT * FROM r"], "--input r=FILE"),
        (["sql", "SELECT * FROM r", "--input=r=r.jsonl", "--time=tss"], "did you mean `ts`"),
        (["sql", "SELECT * FROM r", "--input=r=r.jsonl", "--output=lat=-"], "did you mean `late`"),
        (["sql", "SELECT * FROM r", "--input=r=r.jsonl", "--output=./r.jsonl"], "overwrite"),
        (["sql", "SELECT * FROM r", "--input=r=r.jsonl", "--report=r.jsonl"], "overwrite"),
        (["sql", "SELECT 1", "--output=result=a.csv", "--output=late=x/../a.csv"], "overwrite"),
        (["sql", "CREATE STREAM s (v INT); SELECT * FROM s"], "nowhere to read from"),
        (["sql", "SELECT 1", "--profile=night"], "no profile `night`"),
        (["sql", "SELECT 1", "--format=xml"], "xml"),
        (["run", "missing.sql"], "no file or folder missing.sql"),
        (["run", "r.jsonl"], "tidegate preview r.jsonl"),
        (["check", "."], "holds no program"),
    ],
)
def test_a_wrong_call_exits_with_2_and_says_why(shell, arguments, said):
    before = shell.read("r.jsonl")
    done = shell(*arguments)
    assert (done.status, done.out) == (2, "")
    assert said in done.err
    assert shell.read("r.jsonl") == before


def test_check_needs_no_data_where_columns_are_declared(shell):
    declaration = "CREATE STREAM r (ts TIMESTAMP, v INT) WITH (url = 'absent.csv');"
    shell.write("p.sql", f"{declaration} {PER_MINUTE}")
    assert shell("check", "p.sql").out == "OK: 1 input, 0 derived streams, 1 output\n"


def test_explain_names_unbounded_state(shell):
    shell.write("p.sql", "CREATE STREAM r (id STRING); SELECT id FROM r ORDER BY id;")
    assert "every row, until the input ends" in shell("explain", "p.sql").out
    assert "<svg" in shell("explain", "p.sql", "--format", "svg").out


@pytest.mark.parametrize("seconds", [(0, 100, 200), (200, 100, 0)])
def test_the_declaration_from_preview_reads_every_row(shell, seconds):
    rows = [{"ts": at(s), "from": {"a b": s}, "none": None, "v": s / 8} for s in seconds]
    shell.write("my data.jsonl", rows)
    shown = shell("preview", "my data.jsonl").out
    assert "3 rows" in shown
    assert at(100) in shown
    declaration = shown[shown.index("CREATE STREAM my_data") :]
    query = "SELECT *, LAG(v) OVER (ORDER BY ts) AS before FROM my_data"
    assert shell("sql", f"{declaration} {query}").column("before") == [None, 0, 12.5]


def test_preview_joins_a_date_and_a_time(shell):
    shell.write("air.csv", "Date;Time;CO\n10/03/2004;18.00.00;2,6\n13/03/2004;19.30.00;2\n")
    declaration = "CREATE" + shell("preview", "air.csv").out.partition("CREATE")[2]
    times = shell("sql", f"{declaration} SELECT ts FROM air").column("ts")
    assert times == ["2004-03-10T18:00:00Z", "2004-03-13T19:30:00Z"]


def test_the_report_can_be_printed(shell):
    assert '"inputs"' in shell("sql", "SELECT 1", "--report=-").out


def test_an_empty_input_is_named_as_the_cause(shell):
    shell.write("r.jsonl", "")
    assert shell("sql", "SELECT COUNT(*) AS n FROM r", "--input=r=r.jsonl").rows == [{"n": 0}]
    said = shell("sql", PER_MINUTE, "--input=r=r.jsonl").err
    assert ("`r` is empty" in said, said.count("error[")) == (True, 1)


def test_a_misspelt_input_is_not_ignored(shell):
    shell.write("p.sql", "CREATE STREAM readings WITH (url = 'r.jsonl'); SELECT * FROM readings;")
    done = shell("run", "p.sql", "--input=reading=other.jsonl")
    assert done.status == 2
    assert "did you mean `readings`" in done.err


def test_version(shell):
    assert shell("--version").out.startswith("tidegate 0.")


def test_the_first_example(shell):
    ignored = shutil.ignore_patterns("data", "out")
    shutil.copytree(ROOT / "examples" / "first", shell.folder / "first", ignore=ignored)
    subprocess.run([sys.executable, shell.folder / "first" / "make_data.py"], check=True)
    done = shell("run", "first", "--output=incidents=-", "--report=report.json")
    assert done.column("holds") == ["dairy", "ice cream", "dairy", "medicines"]
    assert shell.counts("readings") == {
        "read": 60522,
        "accepted": 60478,
        "rejected": 2,
        "filtered": 42,
    }
    assert len(shell.read("first/out/daily.csv").splitlines()) == 1 + 6 * 7

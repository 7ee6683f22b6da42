"""Runs on files as a cluster does them: cut into splits, and accounted for from a distance."""

import gzip
import json
import random

import polars as pl
import pytest

from tests.commands import at
from tests.stages.in_process import InProcess
from tidegate.runtime import engines
from tidegate.runtime.stages import tasks
from tidegate.storage.folder import StateFolder
from tidegate.storage.programs import keep_program

ROWS = [{"ts": at(7 * n), "id": f"s{n % 5}", "v": n % 4} for n in range(60)]
WINDOWS = """SELECT id, window_start, SUM(12 / v) AS s FROM TUMBLE(r, ts, INTERVAL '1' MINUTE)
             GROUP BY id, window_start, window_end"""
SET_ASIDE = "--output=rejected=rejected.jsonl", "--output=late=late.jsonl", "--report=report.json"


@pytest.fixture
def both(shell, in_process):
    """Call a command on each engine, require the same of them, and return what was printed."""
    in_process(3, split_bytes=200)

    def call(*arguments):
        found = []
        for engine in ("embedded", "spark"):
            done = shell(*arguments, *SET_ASIDE, f"--engine={engine}")
            report = json.loads(shell.read("report.json"))
            aside = [
                sorted(shell.read(f"{name}.jsonl").splitlines()) for name in ("rejected", "late")
            ]
            found.append((done.status, done.out, aside, report["inputs"], report["outputs"]))
        assert found[1] == found[0]
        return done

    return call


def csv_of(rows, note="plain"):
    return "ts;id;v;note\n" + "".join(f"{r['ts']};{r['id']};{r['v']};{note}\n" for r in rows)


@pytest.mark.parametrize("note", ["plain", '"two\nlines"'])
def test_a_csv_file_is_cut_only_between_records(shell, both, note):
    shell.write("r.csv", "Export\n\n" + csv_of(ROWS, note).replace(at(280), "soon"))
    both("sql", WINDOWS, "--input=r=r.csv")
    assert shell.counts("r") == {"read": 60, "accepted": 45, "rejected": 15}
    assert f"r.csv:{44 if note == 'plain' else 84}" in shell.read("rejected.jsonl")


def test_files_of_every_kind_are_one_input(shell, both):
    shell.write("in/a.jsonl", ROWS[:20])
    (shell.folder / "in/b.jsonl.gz").write_bytes(gzip.compress(csv_of(ROWS[20:30]).encode()))
    (shell.folder / "in/b.jsonl.gz").rename(shell.folder / "in/b.csv.gz")
    pl.DataFrame(ROWS[30:50]).write_parquet(shell.folder / "in/c.parquet")
    shell.write("in/d.json", json.dumps(ROWS[50:], indent=1))
    assert len(both("sql", "SELECT ts, id FROM r", "--input=r=in/*").rows) == 60


@pytest.mark.parametrize("seed", range(3))
def test_a_row_is_late_by_the_watermark_of_all_the_splits_before_it(shell, both, seed):
    pick = random.Random(seed)
    shell.write(
        "r.jsonl", sorted(ROWS, key=lambda row: ROWS.index(row) + 25 * (pick.random() < 0.2))
    )
    declared = "CREATE STREAM r (ts TIMESTAMP, id STRING, v INT, WATERMARK FOR ts AS ts);"
    both("sql", declared + WINDOWS, "--input=r=r.jsonl")
    assert shell.counts("r")["late"] >= 3


def test_a_file_sorted_by_device_behaves_as_if_sorted_by_time(shell, both):
    shell.write("r.jsonl", sorted(ROWS, key=lambda row: row["id"]))
    rows = both("sql", "SELECT ts, LAG(v) OVER (ORDER BY ts) AS v FROM r", "--input=r=r.jsonl").rows
    assert [row["v"] for row in rows] == [None, *(row["v"] for row in ROWS[:-1])]


def test_a_type_widens_in_a_later_split(shell, both, monkeypatch):
    monkeypatch.setattr("tidegate.connectors.files.streams.BLOCK_BYTES", 256)
    shell.write("r.jsonl", [*ROWS, {"ts": at(500), "id": "x", "v": 0.5}])
    assert both("sql", "SELECT SUM(v) AS s FROM r", "--input=r=r.jsonl").column("s") == [90.5]


def test_a_query_of_rejected_sees_the_rows_that_other_queries_failed_on(shell, both):
    shell.write("r.jsonl", "{\n" + "".join(f"{json.dumps(row)}\n" for row in ROWS))
    program = (
        f"CREATE STREAM w AS {WINDOWS}; SELECT input, COUNT(*) AS n FROM rejected GROUP BY input"
    )
    assert both("sql", program, "--input=r=r.jsonl").column("n") == [16]


def test_a_run_that_rejects_nearly_all_writes_only_why(shell, in_process):
    in_process(2)
    shell.write("r.jsonl", ROWS)
    call = "sql", "SELECT 1 / (v - v) AS x FROM r", "--input=r=r.jsonl", "--output=out.jsonl"
    done = shell(*call, *SET_ASIDE, "--engine=spark")
    assert (done.status, "60 of the 60 rows of `r` were rejected" in done.err) == (1, True)
    assert len(shell.read("rejected.jsonl").splitlines()) == 60
    assert not (shell.folder / "out.jsonl").exists()


def test_a_step_that_cannot_be_split_says_so(shell, both):
    shell.write("r.jsonl", ROWS)
    done = both("sql", "SELECT ts,\n SUM(v) OVER (ORDER BY ts) FROM r", "--input=r=r.jsonl")
    assert "one task takes all rows of `r` for a step, since it has no PARTITION BY" in done.err
    assert "one task" not in both("sql", WINDOWS, "--input=r=r.jsonl").err


@pytest.mark.parametrize(
    ("program", "said"),
    [
        (
            "SELECT * FROM r JOIN actions ON r.id = actions.id",
            "no step can read `actions` on Spark",
        ),
        (
            "CREATE STREAM k (ts TIMESTAMP) WITH (url = 'kafka://127.0.0.1:1/k', "
            "drop_duplicates = true); SELECT * FROM k",
            "a live input cannot drop duplicates on Spark",
        ),
    ],
)
def test_what_spark_cannot_run_is_refused_before_it_starts(shell, program, said):
    shell.write("r.jsonl", ROWS)
    given = ["--input=r=r.jsonl"] if " r " in program else []
    done = shell("sql", program, *given, "--engine=spark")
    assert (done.status, said in done.err) == (2, True), done.err


def test_a_master_needs_spark(shell):
    done = shell("sql", "SELECT 1", "--master=local[2]")
    assert (done.status, "add --engine spark" in done.err) == (2, True)


@pytest.mark.parametrize("engine", ["embedded", "spark"])
def test_a_state_folder_belongs_to_one_engine(shell, engine):
    shell.write(
        "a.sql",
        "CREATE STREAM k (ts TIMESTAMP) WITH (url = 'kafka://127.0.0.1:1/k'); SELECT * FROM k",
    )
    with StateFolder.claim(shell.folder / ".tidegate") as folder:
        if engine == "embedded":
            folder.spark.mkdir()
        else:
            keep_program(folder, 0, {})
    done = shell("run", ".", f"--engine={engine}")
    assert (done.status, "holds the state of a run on" in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    "call", [("ack", "Hot"), ("history", "SELECT 1"), ("why", "abc"), ("backtest", ".")]
)
def test_what_needs_a_journal_says_that_a_run_on_spark_has_none(shell, call):
    shell.write(
        "a.tide", "stream t { ts : Timestamp  v : Float }  alarm Hot { from t when v > 90 }"
    )
    with StateFolder.claim(shell.folder / ".tidegate") as folder:
        folder.spark.mkdir()
    done = shell(*call)
    assert (done.status, "a run on Spark, which" in done.err) == (2, True), done.err


class Forgetful(InProcess):
    """It loses each pile once that is read, as a cluster does with an executor."""

    def work(self, piles, to, tasks):
        make = super().work

        class Lost:
            def __iter__(self):
                return iter(make(piles, to, tasks))

        return Lost()


def test_a_result_is_not_written_again_when_an_executor_is_lost_afterwards(shell, monkeypatch):
    written, write = [], tasks._write
    monkeypatch.setattr(tasks, "_write", lambda *given: written.append(given) or write(*given))
    monkeypatch.setattr(engines, "spark_cluster", lambda master, zone: Forgetful(1))
    shell.write("r.jsonl", ROWS[:3])
    outputs = "--output=r=copy.jsonl", "--output=result=-"
    done = shell("sql", "SELECT v FROM r", "--input=r=r.jsonl", *outputs, "--engine=spark")
    assert (done.column("v"), len(written)) == ([0, 1, 2], 1)

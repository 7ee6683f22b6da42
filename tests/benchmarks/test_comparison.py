import json
import sys

import pytest

from benchmarks.__main__ import PAGE, SUITES
from benchmarks.outputs import difference, keep_output
from benchmarks.process import measure
from benchmarks.programs import Program
from benchmarks.queries import Query
from benchmarks.runner import Job, Runner
from benchmarks.tables import rewrite_section

FIRST = {"sensor": "a", "ts": "2024-01-01T00:00:00Z", "mean": 0.3}
SECOND = {"sensor": "b", "ts": "2024-01-01T00:00:00.250Z", "mean": None}

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def kept(folder, rows):
    folder.mkdir()
    (folder / "part-0").write_text(lines(rows))
    keep_output(folder, folder.with_suffix(".parquet"))
    return folder.with_suffix(".parquet")


def test_order_rounding_and_the_spelling_of_instants_make_no_difference(tmp_path):
    same = [SECOND | {"ts": "2024-01-01T00:00:00.25"}, FIRST | {"mean": 0.1 + 0.2}]
    assert difference(kept(tmp_path / "a", [FIRST, SECOND]), kept(tmp_path / "b", same)) is None


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([FIRST], "1 rows, not 2"),
        ([FIRST, FIRST], "`sensor` differs"),
        ([FIRST | {"mean": 0.3001}, SECOND], "`mean` differs"),
        ([FIRST, SECOND | {"mean": 0.0}], "`mean` differs"),
        ([FIRST, SECOND | {"ts": "2024-01-01T00:00:00.251Z"}], "`ts` differs"),
        ([FIRST | {"more": 1}, SECOND], "columns"),
    ],
)
def test_a_difference_is_named(tmp_path, rows, expected):
    assert expected in difference(kept(tmp_path / "a", [FIRST, SECOND]), kept(tmp_path / "b", rows))


def writing(name, rows):
    def command(files, output):
        return ["sh", "-c", 'printf %s "$1" > "$2"', "sh", lines(rows), output / "part-0"]

    return Program(name, name, command)


def job_of(*programs):
    return Job("job", Query({}, "SELECT 1"), 2, lambda folder, rows: {}, programs)


@needs_linux
def test_a_program_timed_alone_is_compared_with_the_saved_output_of_its_peer(tmp_path):
    peer = writing("peer", [FIRST, SECOND])
    agreeing = Runner(tmp_path)
    agreeing.run(job_of(peer, writing("ours", [SECOND, FIRST])))
    alone = Runner(tmp_path, programs=["ours"])
    alone.run(job_of(peer, writing("ours", [FIRST])))
    assert agreeing.faults == []
    assert alone.faults == ["job, ours: unlike peer: 1 rows, not 2"]


@needs_linux
def test_a_resumed_run_repeats_only_what_failed(tmp_path):
    broken = Program("ours", "ours", lambda files, output: ["false"])
    job = job_of(writing("peer", [FIRST]), broken)
    first = Runner(tmp_path)
    first.run(job)
    resumed = Runner(tmp_path, resume=True)
    resumed.run(job_of(writing("peer", [SECOND]), writing("ours", [FIRST])))
    assert "exit status 1" in first.faults[0]
    assert resumed.faults == []
    assert resumed.results.get(job.id, "ours").compared


@needs_linux
def test_writing_nothing_is_a_fault(tmp_path):
    runner = Runner(tmp_path)
    runner.run(job_of(writing("ours", [])))
    assert runner.faults == ["job, ours: it wrote no rows"]


@needs_linux
def test_memory_counts_the_children_of_any_thread(tmp_path):
    hold = "import time; held = b'x' * 100_000_000; time.sleep(1.5)"
    start = "import subprocess as s, sys, threading as t; t.Timer(0, s.run, [sys.argv[1:]]).start()"
    usage = measure([sys.executable, "-c", start, sys.executable, "-c", hold], tmp_path / "log")
    assert usage.peak_bytes > 100_000_000


@pytest.mark.parametrize("suite", SUITES)
def test_the_page_has_a_place_for_each_table(tmp_path, suite):
    page = tmp_path / "page.md"
    page.write_text(PAGE.read_text())
    rewrite_section(page, suite, "older table")
    rewrite_section(page, suite, "newer table")
    assert "older table" not in page.read_text()
    assert f"newer table\n<!-- {suite}: end -->" in page.read_text()

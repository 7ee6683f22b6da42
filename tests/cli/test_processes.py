"""What takes a process of its own: pipes, signals, terminals and start-up."""

import json
import os
import pty
import select
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

from tests.commands import COMMAND, at, spawned

COUNTS = (
    "SELECT COUNT(*) AS n, SUM(v) AS total FROM TUMBLE(r, ts, INTERVAL '1' MINUTE) "
    "GROUP BY window_start, window_end"
)


@contextmanager
def running(*arguments):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([*COMMAND, *arguments], bufsize=0, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def send(process, **row):
    process.stdin.write(json.dumps(row).encode() + b"\n")


def received(process):
    assert select.select([process.stdout], [], [], 60)[0], "no result came"
    return json.loads(process.stdout.readline())


def test_a_pipe_with_no_watermark_is_taken_as_sorted(tmp_path):
    lines = "".join(json.dumps({"ts": at(s), "v": 1}) + "\n" for s in (130, 0, 70, 1))
    done = spawned("sql", f"-- By minute.\n{COUNTS}", "--input=r=-", cwd=tmp_path, stdin=lines)
    assert done.column("n") == [2, 1, 1]


def test_a_filter_streams_widens_and_stops_on_a_signal():
    with running("sql", "SELECT v FROM r WHERE v > 20", "--input=r=-") as process:
        send(process, ts=at(9), v=21)
        assert received(process) == {"v": 21}
        send(process, ts=at(1), v=21.5)
        assert received(process) == {"v": 21.5}
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 0
        assert b"2 rows read, 2 accepted" in process.stderr.read()


def test_windows_of_a_pipe_close_as_it_flows_and_none_is_printed_twice():
    with running("sql", COUNTS, "--input=r=-", "--order=arrival") as process:
        send(process, ts=at(0), v=1)
        send(process, ts=at(65), v=2)
        assert received(process) == {"n": 1, "total": 1}
        send(process, ts=at(70), v=0.5)
        send(process, ts=at(125), v=1)
        assert received(process) == {"n": 2, "total": 2.5}
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert process.stdout.read() == b""


def test_an_interrupted_run_leaves_the_earlier_file(tmp_path):
    earlier = tmp_path / "out.csv"
    earlier.write_text("earlier")
    with running("sql", COUNTS, "--input=r=-", f"--output={earlier}") as process:
        send(process, ts=at(0), v=1)
        assert b"--order arrival" in process.stderr.readline()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 1
        assert b"Traceback" not in process.stderr.read()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [
        ("out.csv", "earlier")
    ]


def test_a_closed_pipe_ends_the_run_quietly(shell):
    shell.write("r.csv", "v\n" + "1\n" * 200_000)
    with running("sql", "SELECT * FROM r", f"--input=r={shell.folder / 'r.csv'}") as process:
        assert received(process) == {"v": 1}
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_terminal_gets_a_table_that_says_where_it_stops(shell):
    shell.write("r.csv", "v\n" + "".join(f"{n}\n" for n in range(1000, 1250)))
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, "sql", "SELECT * FROM r", "--input=r=r.csv"]
    shown = b""
    with subprocess.Popen(arguments, cwd=shell.folder, stdout=theirs, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while more := os.read(ours, 4096):
                shown += more
    os.close(ours)
    assert b"\r\n1099\r\n" in shown
    assert b"1100" not in shown
    assert b"150 more rows" in shown

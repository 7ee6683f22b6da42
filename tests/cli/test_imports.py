"""A command starts quickly because of what it does not import, and ends so without any loss."""

import subprocess
import sys

import pytest

from tests.commands import at, spawned

PROGRAM = """
CREATE STREAM r (ts TIMESTAMP, v INT) WITH (url = 'r.jsonl');
SELECT window_start, COUNT(*) AS n FROM TUMBLE(r, ts, INTERVAL '1' MINUTE)
GROUP BY window_start, window_end;
"""
DESIGN = "device Door { source open as Boolean; } alarm Ajar { from Door when open for 5 min }"
API = "import tidegate; tidegate.load('p.sql').run()"
LEAVES_A_FILE_OPEN = """
import tidegate as tg
notes = open("noted.txt", "w")

@tg.function
def noted(x: int) -> int:
    notes.write(str(x))
    return x
"""

NEVER = {"lark", "rich", "duckdb", "pandas", "pyarrow", "pyspark", "sklearn", "fastapi", "httpx"}
DATA = {"polars", "numpy", "nanoarrow", "tidegate.engines"}
LIVE = {"asyncio", "sqlite3", "ssl", "prometheus_client", "tidegate.runtime.live.run"}
OTHER_LANGUAGES = {"tidegate.lang.design", "tidegate.lang.flow.parsing", "tidegate.dialects"}
OTHER_STEPS = {
    f"tidegate.engines.embedded.steps.{name}"
    for name in ("contexts", "joins", "ordering", "patterns", "relations", "rules", "services")
}
UNCALLED = {"tomllib", "tidegate.functions.scalars.json_text", "tidegate.formats.payloads"}
CASES = {
    "--help": {*DATA, *LIVE, "pydantic", "tidegate.plan"},
    "init new": {*DATA, *LIVE, "tidegate.plan"},
    "check p.sql": DATA | LIVE | OTHER_LANGUAGES,
    "check d.tide": DATA | LIVE,
    "explain p.sql": {*LIVE, *OTHER_LANGUAGES, "tidegate.engines"},
    "run p.sql": {*LIVE, *OTHER_LANGUAGES, *OTHER_STEPS, *UNCALLED},
}


def imported(shell, *arguments):
    shell.write("r.jsonl", [{"ts": at(0), "v": 1}])
    shell.write("p.sql", PROGRAM)
    shell.write("d.tide", DESIGN)
    command = [sys.executable, "-v", *arguments]
    done = subprocess.run(command, cwd=shell.folder, capture_output=True, text=True, check=True)
    lines = done.stderr.splitlines()
    return {line.split("'")[1] for line in lines if line.startswith("import '")}


@pytest.mark.parametrize("command", CASES)
def test_a_command_imports_only_what_it_needs(shell, command):
    modules = imported(shell, "-m", "tidegate", *command.split())
    assert "tidegate.cli.commands" in modules
    assert not modules & (NEVER | CASES[command])


def test_the_python_api_imports_only_what_it_needs(shell):
    modules = imported(shell, "-c", API)
    assert "tidegate.api.entry" in modules
    assert not modules & {*NEVER, *CASES["run p.sql"], "typer"}


def test_a_file_that_a_projects_python_leaves_open_is_flushed(shell):
    shell.write("f.py", LEAVES_A_FILE_OPEN)
    shell.write("p.sql", "SELECT noted(7) AS n")
    assert spawned("run", ".", cwd=shell.folder).column("n") == [7]
    assert shell.read("noted.txt") == "7"


def test_a_file_that_a_caller_of_the_api_leaves_open_is_flushed(shell):
    script = f"{LEAVES_A_FILE_OPEN}\nnoted(tg.sql('SELECT 7').item())"
    subprocess.run([sys.executable, "-c", script], cwd=shell.folder, check=True)
    assert shell.read("noted.txt") == "7"

"""Runs the `tidegate` command as a user would."""

import json
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "tidegate"]


@dataclass
class Finished:
    status: int
    out: str
    err: str

    @property
    def rows(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def column(self, name):
        return [row[name] for row in self.rows]


def spawned(*arguments, cwd, stdin=""):
    """Run it in a process of its own, for what depends on pipes and on a fresh start."""
    done = subprocess.run(
        [*COMMAND, *arguments], cwd=cwd, input=stdin, capture_output=True, text=True, timeout=120
    )
    assert "Traceback" not in done.stderr, done.stderr
    return Finished(done.returncode, done.stdout, done.stderr)


class Shell:
    """A folder to work in. Commands run in this process, which spares each its imports."""

    def __init__(self, folder, capture):
        self.folder, self._capture = folder, capture

    def __call__(self, *arguments):
        from tidegate.cli.commands import app

        with chdir(self.folder), pytest.raises(SystemExit) as ended:
            app(list(arguments), prog_name="tidegate")
        return Finished(ended.value.code or 0, *self._capture.readouterr())

    def write(self, name, content):
        """Write a text, or rows as JSON lines."""
        if not isinstance(content, str):
            content = "".join(f"{json.dumps(row)}\n" for row in content)
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)

    def read(self, name):
        return (self.folder / name).read_text()

    def counts(self, stream):
        """Return what `--report report.json` said of a stream, without the zeros."""
        counts = json.loads(self.read("report.json"))["inputs"][stream]
        parts = (counts[name] for name in ("accepted", "rejected", "filtered", "duplicate"))
        assert counts["read"] == sum(parts)
        return {name: count for name, count in counts.items() if count}


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip("the shared data is absent")
    return path


def at(seconds):
    """Return a time, some seconds into 2024."""
    minutes, seconds = divmod(seconds, 60)
    return f"2024-01-01T{minutes // 60:02}:{minutes % 60:02}:{seconds:02}Z"

"""The commands that a test of the manual cannot run, and how much of each it checks."""

import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path
from unittest.mock import patch

import typer

from tests.commands import ROOT
from tests.docs.pages import read
from tidegate.cli.commands import app
from tidegate.cli.options import settings_from
from tidegate.connectors.registry import input_model


def parsed(words):
    """Return the values that the real command line makes of them."""
    command = typer.main.get_command(app).commands[words[1]]
    return command.make_context(words[1], words[2:]).params


def _extras_exist(reader, words):
    known = tomllib.loads(read("pyproject.toml"))["project"]["optional-dependencies"]
    assert set(re.fullmatch(r"\.\[(.*)\]", words[2])[1].split(",")) <= known.keys()


def _target_exists(reader, words):
    assert re.search(f"^{words[1]}:", read("Makefile"), re.MULTILINE)


def _benchmarks_take_it(reader, words):
    with patch.object(sys, "argv", words[2:]):
        runpy.run_path(str(ROOT / "benchmarks" / "__main__.py"))["parse_arguments"]()


def _script_takes_it(reader, words):
    usage = subprocess.check_output([sys.executable, words[1], "--help"], text=True)
    assert all(word in usage for word in words if word.startswith("--"))


def _runs_embedded(reader, words):
    parsed(words)
    reader.command(re.sub(r" --(engine|master) \S+", "", shlex.join(words)))


def _compiles(reader, words):
    compile(Path(words[1]).read_text(), words[1], "exec")


def _is_a_script(reader, words):
    assert "INSERT INTO" in Path(words[-1]).read_text()


def _project_is_sound(reader, words):
    parsed(words)
    reader.command(shlex.join(["tidegate", "check", *words[2:]]))


def _settings_are_sound(reader, words):
    given = parsed(words)
    values = {"url": given["url"], **settings_from(given["settings"])}
    input_model(values).model_validate(values)


CHECKS = {
    # They install, or take minutes.
    r"pip install ": _extras_exist,
    r"make ": _target_exists,
    r"python -m benchmarks": _benchmarks_take_it,
    # They need a JVM. tests/spark and tests/flink run such jobs.
    r"tidegate .* --engine spark": _runs_embedded,
    r"spark-submit ": _compiles,
    r"sql-client.sh ": _is_a_script,
    # They need a site's devices. Each example has a test of its own that starts those.
    r"python examples/(autoscale/experiment|surveillance/building).py": _script_takes_it,
    r"tidegate run examples/(energy|oee|surveillance)( --profile chat)?$": _project_is_sound,
    r"tidegate preview opc.tcp://": _settings_are_sound,
}

"""The README's examples run as they are written."""

import re
import shlex
from contextlib import chdir

import pytest

from tests.commands import ROOT

READINGS = "ts,fridge,celsius,kwh\n2026-06-01 00:00,f1,2,100\n2026-06-01 18:00,f1,6,101.5\n"


def snippet(language, start):
    readme = (ROOT / "README.md").read_text()
    return re.search(f"```{language}\n({start}.*?)```", readme, re.DOTALL)[1]


@pytest.fixture(autouse=True)
def _readings(shell):
    shell.write("readings.csv", READINGS)


def test_the_command(shell):
    assert shell(*shlex.split(snippet("sh", "tidegate"))[1:]).rows == [
        {"fridge": "f1", "window_start": "2026-06-01T00:00:00Z", "mean": 3, "kwh": 1.5}
    ]


def test_the_python(shell):
    names = {}
    with chdir(shell.folder):
        exec(snippet("python", "import"), names)
    assert names["warmest"].rows() == [("f1", 6)]

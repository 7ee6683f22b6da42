"""The snippets of docs/framework.md run as they are written."""

import re
import shlex

import pytest

from tests.commands import ROOT

PAGE = (ROOT / "docs" / "framework.md").read_text()
FILES = {name: text for text, name in re.findall(r"```\w*\n((?://|#) (\S+)\n.*?)```", PAGE, re.S)}
READINGS = """ts,id,room,celsius
2026-01-01 00:01,t1,hall,17
2026-01-01 00:02,t2,hall,19
2026-01-01 00:03,t3,hall,-127
2026-01-01 00:06,t1,hall,17.2
2026-01-01 00:11,t1,hall,21
"""


@pytest.fixture(autouse=True)
def _project(shell):
    shell.write("rooms.tide", FILES["rooms.tide"])
    shell.write("readings.csv", READINGS)
    assert shell("generate", ".").status == 0


def test_the_thermostat_commands_only_changes(shell):
    shell.write("components.py", FILES["components.py"])
    command = re.search("```sh\ntidegate (.*)\n", PAGE)[1]
    rows = shell(*shlex.split(command)).rows
    assert [(row["time"][11:16], row["target"], row["args"]) for row in rows] == [
        ("00:05", "Radiator/room=hall", {"level": 2}),
        ("00:15", "Radiator/room=hall", {"level": 0}),
    ]


@pytest.mark.parametrize("name", ["components.py", "columns.py"])
def test_both_forms_give_the_means(shell, name):
    shell.write("components.py", FILES[name])
    done = shell("run", ".", "--input=Thermometer=readings.csv", "--output=Warmth=-")
    assert done.column("celsius") == pytest.approx([18, 18.1, 20])

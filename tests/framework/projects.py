"""Small projects with a design and its Python."""

from textwrap import dedent

from tests.commands import at

METER = """
device Meter { attribute room as String; source watts as Integer; }
structure Load { room as String; watts as Integer; }
"""
LOADS = f"""{METER}
context Loads as Load[] {{
  when periodic watts from Meter <1 min> grouped by room
  with map as Integer reduce as Integer always publish;
}}
"""
LOADS_CODE = """
class Loads(AbstractLoads):
    @staticmethod
    def map(key: str, value: int) -> Iterator[tuple[str, int]]:
        yield key, value

    @staticmethod
    def reduce(key: str, values: list[int]) -> int:
        return sum(values)

    def on_periodic_watts(self, watts_by_room: dict[str, int]) -> list[Load]:
        return [Load(room, watts) for room, watts in watts_by_room.items()]
"""
IMPORTS = """\
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import final

import polars as pl
from tidegate.framework import over_columns, override

from generated import *
"""
READINGS = [
    {"ts": at(1), "id": "m1", "room": "hall", "watts": 5},
    {"ts": at(2), "id": "m2", "room": "hall", "watts": 7},
    {"ts": at(3), "id": "m3", "room": "attic", "watts": 0},
    {"ts": at(70), "id": "m1", "room": "hall", "watts": 1},
]


def project(shell, design, code, readings=READINGS):
    """Write a design, generate its module, and put `code` in the place of the starter."""
    shell.write("app.tide", design)
    done = shell("generate", ".")
    assert done.status == 0, done.err
    shell.write("components.py", IMPORTS + dedent(code))
    shell.write("meters.jsonl", readings)


def run(shell, output, *more):
    return shell("run", ".", "--input=Meter=meters.jsonl", f"--output={output}=-", *more)


def place(shell, text, file="components.py"):
    """Return how a diagnostic starts that is on the last line with this text."""
    lines = shell.read(file).split("\n")
    return f"{file}:{max(n for n, line in enumerate(lines, 1) if text in line)}:"


def implementation(shell, name):
    from tidegate.project.options import Options
    from tidegate.project.project import Project
    from tidegate.project.python.implementations import implementations

    loaded = Project.load([shell.folder], Options())
    return implementations(loaded.design(), loaded.python)[name]

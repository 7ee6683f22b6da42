"""Damage to one file of a state folder. It is named, or does no harm, but never crashes a reader.

No checksum covers what a query reads of history and of a program, so those may give other rows.
"""

import json
import tempfile
from contextlib import chdir
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.capped import tidegate
from tests.fuzz.mutation import Trees, damaged
from tests.fuzz.outcomes import RAN, outcome

_STATE = ("--state", "state")
_SIMULATE = ("simulate", ".", "--profile", "sim", "--speed", "max", *_STATE)
_READINGS = ("history", "SELECT * FROM Thermometer ORDER BY ts, id", *_STATE)
_RESTART = (*_SIMULATE, "--for", "2 min")
_OF_HISTORY = [
    _READINGS,
    ("history", "SELECT * FROM actions", *_STATE),
    ("backtest", ".", *_STATE),
    ("why", "Overheat/kiln", *_STATE),
    _RESTART,
]
_OF_THE_RUN = [
    ("check", ".", "--profile", "sim", *_STATE),
    ("holds", *_STATE),
    ("hold", "Fan", *_STATE),
    ("ack", "Overheat", "kiln", *_STATE),
    *[_RESTART] * 3,
]


@cache
def _sound():
    """Return the files of a project that has run twice, and its history."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for arguments in (
            ("init", "."),
            (*_SIMULATE, "--for", "70 min", "--set", "limit=60"),
            ("hold", "Fan/press", *_STATE),
            (*_SIMULATE, "--for", "10 min", "--set", "limit=60"),
            _READINGS,
        ):
            last = tidegate(*arguments)
            assert last.status == 0, last.err
        paths = sorted(path for path in Path().rglob("*") if path.is_file())
        return {path: path.read_bytes() for path in paths}, last.out


@dataclass
class Damage:
    path: Path
    content: bytes | None
    arguments: tuple

    def __repr__(self):
        return f"{self.path} is {'changed' if self.content else 'gone'}: {self.arguments}"

    def __call__(self):
        files, readings = _sound()
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for path, content in (files | {self.path: self.content}).items():
                path.parent.mkdir(parents=True, exist_ok=True)
                if content is not None:
                    path.write_bytes(content)
            finished = tidegate(*self.arguments)
        is_trusted = self.path.parts[1] in ("history", "programs")
        if (ending := outcome(finished)) == RAN and self.arguments == _READINGS and not is_trusted:
            assert finished.out == readings, f"history gave other rows, and no error: {self!r}"
        return ending


def state(chance):
    files = _sound()[0]
    kinds = {}
    for path in (path for path in files if path.parts[0] == "state" and files[path]):
        kinds.setdefault((path.parts[1], path.suffix), []).append(path)
    weights = [{".json": 2, ".sqlite": 2, "": 0.3}.get(suffix, 1) for _, suffix in kinds]
    path = chance.choice(chance.choices(list(kinds.values()), weights)[0])
    content = damaged(files[path], chance)
    if path.suffix == ".json" and chance.random() < 0.7:
        saved = json.loads(files[path])
        content = json.dumps(Trees([saved]).mutant(saved, chance)).encode()
    elif path.suffix == ".sqlite" and chance.random() < 0.8:
        content = _where_rows_are(files[path], chance)
    readers = _OF_HISTORY if path.parts[1] in ("history", "programs") else _OF_THE_RUN
    readers = [*_OF_HISTORY, *_OF_THE_RUN] if path.parts[1] == "journal" else readers
    return Damage(path, content if chance.random() < 0.93 else None, chance.choice(readers))


def _where_rows_are(data, chance):
    """Most of a database's bytes are unused, and zero."""
    at = chance.choice([index for index, byte in enumerate(data) if byte])
    return data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :]

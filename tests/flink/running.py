"""Starts Flink, sends it statements, and reads the rows that they write."""

import base64
import json
import os
import subprocess
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

from tests.commands import ROOT
from tests.servers.process import APART, program
from tidegate.plan import types

ENVIRONMENT = ROOT / ".tools" / "flink"


class FlinkError(Exception):
    pass


def apart(*command):
    """Return a command that runs another where the loopback is the only network."""
    start = f'{program("ip")} link set lo up && exec "$@"'
    return [program("unshare"), *APART, "sh", "-c", start, "sh", *map(str, command)]


def settings(folder):
    return os.environ | {
        "PATH": f"{ENVIRONMENT / 'bin'}:{os.environ['PATH']}",
        "FLINK_LOG_DIR": str(folder),
        "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    }


class Flink:
    def __init__(self, folder):
        self._log = folder / "flink.log"
        python = program(str(ENVIRONMENT / "bin" / "python"))
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                apart(python, Path(__file__).with_name("worker.py")),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                cwd=folder,
                env=settings(folder),
            )

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self._process.kill()
        self._process.__exit__(*details)

    def run(self, statements):
        print(json.dumps(statements), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        assert line, self._log.read_text()
        if "error" in (answer := json.loads(line)):
            raise FlinkError(answer["error"])
        return answer["types"]


def written(folder):
    """Return the JSON objects in the files that Flink has finished."""
    lines = (
        line for path in sorted(folder.glob("part-*")) for line in path.read_bytes().splitlines()
    )
    return [json.loads(line, parse_float=Decimal) for line in lines]


def from_json(value, type_):
    if value is None:
        return None
    match type_:
        case types.ArrayType(element):
            return [from_json(item, element) for item in value]
        case types.StructType(fields):
            return {field.name: from_json(value[field.name], field.type) for field in fields}
    readers = {
        types.DOUBLE: float,
        types.BLOB: base64.b64decode,
        types.TIMESTAMP: datetime.fromisoformat,
        types.DATE: date.fromisoformat,
        types.TIME: time.fromisoformat,
        types.INTERVAL: lambda count: timedelta(milliseconds=count),
    }
    return readers.get(type_, lambda same: same)(value)


def as_json(value):
    match value:
        case bytes():
            return base64.b64encode(value).decode()
        case timedelta():
            return value // timedelta(milliseconds=1)
        case Decimal():
            return str(value)
    return value.isoformat().replace("+00:00", "Z")

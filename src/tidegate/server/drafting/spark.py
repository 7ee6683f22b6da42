"""A run of the saved files on Spark, in a process of its own, beside whatever is deployed."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from tidegate.catalog.built_in import SET_ASIDE_STREAMS
from tidegate.connectors.fence import admitted
from tidegate.diagnostics import mistake
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.outputs import built_in_outputs
from tidegate.server.shapes import Column, Table, columns_of
from tidegate.server.workspace import Workspace, is_empty

_ROWS_SHOWN = 200
_LOG_BYTES = 16_000
_STOPPING_SECONDS = 20


State = Literal["none", "running", "finished", "failed", "stopped"]


class SparkRun(TypedDict):
    state: State
    seconds: float
    log: str
    outputs: dict[str, Table]


@dataclass
class _Job:
    process: subprocess.Popen[bytes]
    outputs: Mapping[str, tuple[Path, list[Column]]]
    secrets: Secrets
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    stopped: bool = False

    @property
    def state(self) -> State:
        if self.ended is None:
            return "running"
        return "stopped" if self.stopped else "failed" if self.process.returncode else "finished"


class Spark:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        self._workspace, self._folder = workspace, folder
        self._job: _Job | None = None
        self._lock = threading.Lock()

    def start(self, master: str | None, inputs: Mapping[str, str]) -> None:
        """It sends no action, and its outputs go to files of its own, so as to disturb nothing."""
        workspace, options = self._workspace, self._workspace.options
        if is_empty(texts := workspace.saved()):
            raise mistake("empty-project", "the project has no program yet")
        files = [(name, str(workspace.root / path)) for name, path in inputs.items()]
        with workspace.loaded(texts, inputs=files) as project:
            for _, path in files:
                admitted(Path(path))
            _, program = workspace.checked(project)
        schemas = {each.name: each.node.schema for each in program.destinations}
        schemas |= {
            name: node.schema
            for name, node in built_in_outputs(program).items()
            if name not in SET_ASIDE_STREAMS
        }
        outputs = {
            name: (self._folder / f"{number}.jsonl", columns_of(schema))
            for number, (name, schema) in enumerate(schemas.items())
        }
        flags = ["--engine=spark", "--dry-run", f"--state={self._folder / 'state'}"]
        flags += (
            f"--{name}={value}"
            for name, value in [("master", master), ("profile", options.profile)]
            if value
        )
        flags += (f"--set={name}={_typed(value)}" for name, value in options.params.items())
        flags += (f"--input={name}={path}" for name, path in files)
        flags += (f"--output={name}={path}" for name, (path, _) in outputs.items())
        with self._lock:
            if self._job and self._job.ended is None:
                raise mistake("busy", "a run on Spark is under way", hint="stop it first")
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder.mkdir()
            with (self._folder / "log").open("wb") as log:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", "tidegate", "run", str(workspace.path), *flags],
                    cwd=self._folder,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                )
            self._job = job = _Job(process, outputs, project.secrets)
            threading.Thread(target=_see_out, args=[job], daemon=True).start()

    def stop(self) -> None:
        if (job := self._job) and job.ended is None:
            job.stopped = True
            job.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                job.process.wait(_STOPPING_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(job.process.pid, signal.SIGKILL)  # Its JVM must not outlive it.
            _see_out(job)

    def described(self) -> SparkRun:
        with self._lock:
            if (job := self._job) is None:
                return {"state": "none", "seconds": 0, "log": "", "outputs": {}}
            with (self._folder / "log").open("rb") as log:
                log.seek(max(log.seek(0, os.SEEK_END) - _LOG_BYTES, 0))
                said = job.secrets.hidden(log.read().decode(errors="replace"))
            for name, (path, _) in job.outputs.items():
                said = said.replace(f" to {path}", "").replace(str(path), name)
            return {
                "state": job.state,
                "seconds": round((job.ended or time.monotonic()) - job.started, 1),
                "log": said.replace(f"{self._workspace.root}/", ""),
                "outputs": {name: _table(*each) for name, each in job.outputs.items()},
            }


def _see_out(job: _Job) -> None:
    job.process.wait()
    job.ended = job.ended or time.monotonic()


def _typed(value: object) -> str:
    return "'" + value + "'" if isinstance(value, str) else str(value)


def _table(path: Path, columns: list[Column]) -> Table:
    """A live run may be in the middle of a line."""
    lines: list[bytes] = []
    with suppress(FileNotFoundError), path.open("rb") as file:
        lines = [line for line in islice(file, _ROWS_SHOWN + 1) if line.endswith(b"\n")]
    rows = list(map(json.loads, lines[:_ROWS_SHOWN]))
    return {"columns": columns, "rows": rows, "truncated": len(lines) > _ROWS_SHOWN, "notes": []}

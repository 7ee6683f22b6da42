"""The folder in which a live run keeps all that it must not lose."""

from __future__ import annotations

import fcntl
import json
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, Self

from tidegate.diagnostics import mistake, run_error
from tidegate.storage import disk

DEFAULT_NAME = ".tidegate"
DRY_RUN = "dry-run"
"""The folder, inside a state folder, that is the state folder of its dry runs."""
FORMAT = 1
_FORMAT_FILE = "format.json"
_BEFORE_FORMAT_FILE = {"lock", ".gitignore", "lost+found"}
_LOCK_PATIENCE = 0.25
"""Seconds to wait for the lock, which `in_use` takes for an instant."""


class StateFolder:
    def __init__(self, path: Path, lock: BinaryIO | None = None) -> None:
        self.path, self._lock = path, lock
        self.identity = _identity(path / _FORMAT_FILE)
        self.journal = path / "journal"
        self.checkpoints = path / "checkpoints"
        self.history = path / "history"
        self.programs = path / "programs"
        self.outbox = path / "outbox.sqlite"
        self.spark = path / "spark"

    @classmethod
    def claim(cls, path: Path) -> StateFolder:
        """Create or open the folder, for this process alone to write."""
        with disk.failures(path):
            _refuse_other_contents(path)
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = os.fdopen(disk.open_file(path / "lock"), "r+b", buffering=0)
            try:
                _take(lock, path)
                if not (path / _FORMAT_FILE).exists():
                    _begin(path)
                folder = cls(path, lock)
                for part in (folder.journal, folder.checkpoints, folder.history, folder.programs):
                    disk.make_folder(part)
                for draft in path.glob(f"*/**/.*{disk.DRAFT}"):
                    disk.remove(draft)
            except BaseException:
                lock.close()
                raise
        return folder

    @classmethod
    def visit(cls, path: Path) -> StateFolder:
        """Open the folder to read it, whether or not a run is writing it."""
        path = located(path)
        if is_state(path / DRY_RUN) and not cls(path).outbox.exists():
            path /= DRY_RUN
        if not is_state(path):
            if path.is_dir() and not os.access(path, os.R_OK | os.X_OK):
                hint = "run this as the user who runs the program"
                raise mistake("no-state", f"{path} is private to another user", hint=hint)
            hint = f"a live run makes {DEFAULT_NAME} in its project; name another with --state DIR"
            raise mistake("no-state", f"there is no state folder at {path}", hint=hint)
        return cls(path)

    def require_journal(self, lacking: str) -> None:
        """A run on Spark keeps none, and so is `lacking` what is made from one."""
        if self.spark.exists():
            message = f"{self.path} holds the state of a run on Spark, which {lacking}"
            raise mistake("not-on-spark", message, hint="only a run with --engine embedded does")

    def in_use(self) -> bool:
        if not (self.path / "lock").exists():
            return False
        with (self.path / "lock").open("rb") as lock:
            return not _locked(lock, fcntl.LOCK_SH)

    def close(self) -> None:
        if self._lock:
            self._lock.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def default_state(paths: Sequence[Path]) -> Path | None:
    """Return the state folder of the project that these files or folders belong to."""
    folders = (path if os.path.isdir(path) else path.parent for path in paths)  # noqa: PTH112
    return next((folder / DEFAULT_NAME for folder in folders), None)


def is_state(path: Path) -> bool:
    return os.path.exists(path / _FORMAT_FILE)  # noqa: PTH110 - Path's can raise


def located(path: Path) -> Path:
    """`path` is a state folder, or the project that holds one."""
    is_project = os.path.isdir(path / DEFAULT_NAME) or path == Path()  # noqa: PTH112
    return path / DEFAULT_NAME if is_project and not is_state(path) else path


def _refuse_other_contents(path: Path) -> None:
    if not path.exists():
        return
    hint = "give --state a new or empty folder"
    if not path.is_dir():
        raise mistake("no-state", f"{path} is a file, so it cannot hold a run's state", hint=hint)
    names = {each.name for each in path.iterdir() if each.suffix != disk.DRAFT}
    if _FORMAT_FILE in names or names <= _BEFORE_FORMAT_FILE:
        return
    if {"journal", "checkpoints"} <= names:
        raise disk.damage(path, f"{_FORMAT_FILE} is missing")
    raise mistake("no-state", f"{path} holds other files, and is not a state folder", hint=hint)


def _locked(lock: BinaryIO, how: int) -> bool:
    try:
        fcntl.flock(lock, how | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _take(lock: BinaryIO, path: Path) -> None:
    deadline = time.monotonic() + _LOCK_PATIENCE
    while not _locked(lock, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            holder = lock.read().decode(errors="replace").strip()
            message = f"{path} is in use by {f'process {holder}' if holder else 'another process'}"
            hint = "stop that run, or give this one a folder of its own with --state DIR"
            raise run_error("state-in-use", message, hint=hint)
        time.sleep(0.01)
    # Writing over the old number needs no new space, so a full disk does not stop a restart.
    disk.write(lock.fileno(), f"{os.getpid():<15}\n".encode(), 0)


def _begin(path: Path) -> None:
    path.chmod(0o700)
    disk.sync_way_to(path)
    if not (path / ".gitignore").exists():
        disk.replace_file(path / ".gitignore", b"*\n")
    facts = {"format": FORMAT, "identity": os.urandom(8).hex()}
    disk.replace_file(path / _FORMAT_FILE, f"{json.dumps(facts)}\n".encode())


def _identity(path: Path) -> str:
    try:
        facts = json.loads(path.read_bytes())
        if facts["format"] == FORMAT:
            return bytes.fromhex(facts["identity"]).hex()
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise disk.damage(path, "it gives no format and identity") from error
    raise disk.other_format(path.parent, facts["format"], FORMAT)

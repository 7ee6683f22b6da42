"""Every change to a state folder passes through here, so a test can fail each one in turn."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tidegate.diagnostics import Diagnostic, RunError, run_error

DRAFT = ".draft"


class DiskError(RunError):
    """The disk refused a change. What was stored before is intact, so it can be tried again."""

    def __init__(self, path: Path, error: OSError) -> None:
        self.reason = f"cannot write {path}: {error.strerror}"
        is_full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        hint = "free some space, or set `retain` to keep less history" if is_full else None
        super().__init__([Diagnostic("disk", self.reason, hint=hint)])


class OtherFormatError(RunError):
    """A part that a later version wrote, which must be left alone."""


def damage(path: Path, what: str) -> RunError:
    hint = "restore the state folder from a backup, or move it aside to start afresh"
    return run_error("bad-state", f"{path} is damaged: {what}", hint=hint)


def other_format(path: Path, found: object, known: int) -> RunError:
    message = f"{path} has format {found}, and this version reads {known}"
    return OtherFormatError([Diagnostic("bad-state", message, hint="upgrade Tidegate")])


@contextmanager
def failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DiskError(path, error) from error


def open_file(path: Path) -> int:
    return os.open(path, os.O_RDWR | os.O_CREAT, 0o600)


def write(file: int, data: bytes, offset: int) -> None:
    written = 0
    while written < len(data):
        written += os.pwrite(file, memoryview(data)[written:], offset + written)


def sync(file: int) -> None:
    os.fsync(file)


def truncate(file: int, size: int) -> None:
    os.ftruncate(file, size)


def rename(source: Path, target: Path) -> None:
    source.replace(target)


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        sync(folder)
    finally:
        os.close(folder)


def sync_way_to(folder: Path) -> None:
    """Whoever made a folder on the way may have died, or failed, before syncing its entry."""
    for parent in folder.resolve().parents:
        if os.access(parent, os.R_OK | os.W_OK) and parent.stat().st_dev == folder.stat().st_dev:
            sync_folder(parent)


def make_folder(path: Path) -> None:
    path.mkdir(mode=0o700, exist_ok=True)
    sync_folder(path.parent)


class Draft:
    """A file that is written from start to end."""

    def __init__(self, file: int) -> None:
        self._file, self._size = file, 0

    def write(self, data: bytes, /) -> int:
        write(self._file, data, self._size)
        self._size += len(data)
        return len(data)

    def flush(self) -> None:
        """Nothing is buffered."""

    def close(self) -> None:
        os.close(self._file)


@contextmanager
def replacing(path: Path) -> Iterator[Draft]:
    """Replace the file at `path` whole, or not at all."""
    draft_path = path.with_name(f".{path.name}{DRAFT}")
    with failures(path):
        file = open_file(draft_path)
        draft = Draft(file)
        try:
            truncate(file, 0)
            yield draft
            sync(file)
            rename(draft_path, path)
        except BaseException:
            with suppress(OSError):
                remove(draft_path)
            raise
        finally:
            draft.close()
        sync_folder(path.parent)


def replace_file(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write(data)

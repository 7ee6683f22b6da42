"""Writers of files, which appear whole, and of streams, which show each row at once."""

import gzip
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, cast

import polars as pl

from tidegate.connectors.files.paths import PathTemplate
from tidegate.connectors.settings import OutputSettings
from tidegate.diagnostics import mistake, run_error
from tidegate.formats import writers
from tidegate.formats.settings import format_named_by, suffix_of
from tidegate.plan.types import Schema

MAX_OUTPUT_FILES = 100_000
GZIP_LEVEL = 4

_SLICE_ROWS = 1 << 16
_HELD_BYTES = 4 << 20
_MOST_TIMES_HELD = 16
_HELD_FRAMES = 1000
_UNSUPPORTED = (".xlsx", ".xls", ".ods", ".xml", ".zip", ".zst", ".bz2", ".avro", ".arrow", ".db")


def format_of(template: PathTemplate, settings: OutputSettings) -> str:
    """Raises for a format that cannot be written."""
    format_ = settings.format or format_named_by(template.text)
    if format_ == "senml" or (format_ is None and suffix_of(template.text) in _UNSUPPORTED):
        raise mistake(
            "unknown-format",
            f"{suffix_of(template.text)} files cannot be written",
            hint="end the name in .csv, .tsv, .jsonl, .json or .parquet, or set `format`",
        )
    if format_ == "parquet" and template.text.lower().endswith(".gz"):
        raise mistake("unknown-format", "Parquet is compressed already", hint="leave out .gz")
    return format_ or "jsonl"


def encoder_for(
    name: str, settings: OutputSettings, schema: Schema, zone: str, spill_in: Path | None
) -> writers.Encoder:
    match settings.format or format_named_by(name):
        case "csv":
            delimiter = "\t" if suffix_of(name) == ".tsv" else ","
            return writers.Csv(schema, zone, settings.csv, delimiter)
        case "json":
            return writers.JsonArray(schema, zone)
        case "parquet":
            return writers.Parquet(schema, spill_in)
        case _:
            return writers.JsonLines(schema, zone)


@contextmanager
def _writing(name: object) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except (OSError, pl.exceptions.PolarsError) as error:
        cause = getattr(error, "strerror", None) or error
        raise run_error("unwritable-file", f"cannot write {name}: {cause}") from None


class StreamWriter:
    """Writes to a device or a named pipe, or with no path to standard output."""

    revocable = False

    def __init__(
        self, path: Path | None, settings: OutputSettings, schema: Schema, zone: str
    ) -> None:
        self._path = path
        self._encoder = encoder_for(str(path), settings, schema, zone, None)
        with _writing(path):
            self._file = path.open("ab") if path else sys.stdout.buffer

    def write(self, frame: pl.DataFrame) -> None:
        with self._flushed():
            for rows in frame.iter_slices(_SLICE_ROWS):
                self._encoder.write(rows, self._file)

    def close(self) -> None:
        with self._flushed():
            self._encoder.finish(self._file)
        self.abort()

    def abort(self) -> None:
        self._encoder.discard()
        if self._path:
            with suppress(OSError):
                self._file.close()

    @contextmanager
    def _flushed(self) -> Iterator[None]:
        with _writing(self._path or "standard output"):
            try:
                yield
                self._file.flush()
            except OSError:
                # Python flushes once more at exit, and would print the same failure.
                with Path(os.devnull).open("wb") as nowhere:
                    os.dup2(nowhere.fileno(), self._file.fileno())
                raise


class _Draft:
    """A file under a hidden name beside its target, open only while it is being added to."""

    def __init__(self, target: Path, settings: OutputSettings, schema: Schema, zone: str) -> None:
        self._is_gzip = target.suffix.lower() == ".gz"
        self.target = target.resolve()
        if self.target.is_dir():
            raise mistake(
                "output-is-folder",
                f"the output {target} is a folder",
                hint=f"name a file in it, as in {target / 'result.csv'}",
            )
        folder = self.target.parent
        folder.mkdir(parents=True, exist_ok=True)
        self._path = folder / f".tidegate-{os.urandom(8).hex()}.part"
        self._path.touch()
        self._encoder = encoder_for(target.name, settings, schema, zone, folder)

    def write(self, frame: pl.DataFrame) -> None:
        with self._opened() as file:
            for rows in frame.iter_slices(_SLICE_ROWS):
                self._encoder.write(rows, file)

    def finish(self) -> None:
        with self._opened() as file:
            self._encoder.finish(file)

    def commit(self) -> None:
        with suppress(FileNotFoundError):
            shutil.copymode(self.target, self._path)
        self._path.replace(self.target)

    def discard(self) -> None:
        self._encoder.discard()
        self._path.unlink(missing_ok=True)

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with self._path.open("ab") as file:
            if not self._is_gzip:
                yield file
                return
            with gzip.GzipFile("", "wb", GZIP_LEVEL, file, mtime=0) as zipped:
                yield cast(IO[bytes], zipped)


class FileWriter:
    revocable = True

    def __init__(
        self, template: PathTemplate, settings: OutputSettings, schema: Schema, zone: str
    ) -> None:
        format_of(template, settings)
        self._template = template
        self._options = (settings, schema, zone)
        self._drafts: dict[Path, _Draft] = {}
        self._held: list[pl.DataFrame] = []
        self._held_bytes = 0
        if template.fixed:
            self._draft(template.fixed)

    def write(self, frame: pl.DataFrame) -> None:
        if frame.height:
            self._held.append(frame)
            self._held_bytes += int(frame.estimated_size())
        # Each file costs a millisecond at each flush, so more of them wait for more rows.
        enough = _HELD_BYTES * min(1 + len(self._drafts) // 32, _MOST_TIMES_HELD)
        if self._held_bytes > enough or len(self._held) > _HELD_FRAMES:
            self._flush()

    def close(self) -> None:
        try:
            self._flush()
            for step in (_Draft.finish, _Draft.commit):
                for path, draft in self._drafts.items():
                    with _writing(path):
                        step(draft)
        finally:
            self.abort()

    def abort(self) -> None:
        self._held.clear()
        while self._drafts:
            self._drafts.popitem()[1].discard()

    def _flush(self) -> None:
        held, self._held, self._held_bytes = self._held, [], 0
        for path, rows in self._template.split(pl.concat(held)) if held else ():
            with _writing(path):
                self._draft(path).write(rows)

    def _draft(self, path: Path) -> _Draft:
        if path not in self._drafts:
            if len(self._drafts) == MAX_OUTPUT_FILES:
                message = (
                    f"{self._template.text} names over the limit of {MAX_OUTPUT_FILES:,} files"
                )
                hint = "put a column with fewer different values in the path"
                raise run_error("too-many-files", message, hint=hint)
            with _writing(path):
                self._drafts[path] = _Draft(path, *self._options)
        return self._drafts[path]

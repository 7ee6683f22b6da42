"""What to write where, so as to add rows to a file that readers may have open."""

import gzip
import os
from collections import defaultdict
from collections.abc import Sequence
from io import BytesIO
from itertools import count
from pathlib import Path

import polars as pl

from tidegate.columnar.frames import without
from tidegate.connectors.files.encoding import GZIP_LEVEL, encoder_for, format_of
from tidegate.connectors.files.path_template import PathTemplate
from tidegate.connectors.files.paths import local_path
from tidegate.connectors.settings import OutputSettings
from tidegate.diagnostics import mistake
from tidegate.formats.settings import CsvWriting
from tidegate.frozen import frozen
from tidegate.plan.polars_types import no_rows
from tidegate.plan.types import Schema

PARQUET_PART_BYTES = 16 << 20
"""Parquet cannot be added to. A file is written again up to this size, and then a next begun."""
LONGEST_NAME = 240
"""In bytes. It leaves room for the name of a draft or of a next part."""

_PAYLOAD, _INDEX = "\x1fpayload", "\x1findex"
_ARRAY_END = b"\n]\n"


@frozen
class Edit:
    """Bytes for a place in a file, or with no `offset` for the whole of it."""

    path: Path
    offset: int | None
    data: bytes


class MismatchError(Exception):
    """A file that is there already holds something else."""


class Appender:
    def __init__(self, settings: OutputSettings, base: Path, schema: Schema, zone: str) -> None:
        self._settings, self._schema, self._zone = settings, schema, zone
        self.template = PathTemplate(local_path(settings.url), base, schema, zone)
        self.format = format_of(self.template, settings)
        self._is_gzip = self.template.text.lower().endswith(".gz")
        if self.format == "json" and self._is_gzip:
            message = "a zipped JSON array cannot be added to"
            raise mistake("unknown-format", message, hint="end the name in .jsonl.gz")
        if (path := self.template.fixed) and path.is_dir():
            hint = f"name a file in it, as in {path / 'result.csv'}"
            raise mistake("output-is-folder", f"the output {path} is a folder", hint=hint)

    def split(
        self, rows: pl.DataFrame, payloads: Sequence[bytes] | None
    ) -> tuple[dict[Path, pl.DataFrame], list[int]]:
        """Return the rows of each file, and the indexes of those whose file cannot exist.

        With `payloads`, each is a line in the place of its row.
        """
        if payloads is not None:
            rows = rows.hstack([pl.Series(_PAYLOAD, payloads, pl.Binary).cast(pl.String)])
        if self.template.fixed:
            return {self._file_for(self.template.fixed): rows}, []
        groups, nameless = defaultdict[Path, list[pl.DataFrame]](list), []
        for path, group in self.template.split(rows.with_row_index(_INDEX)):
            if max(len(os.fsencode(part)) for part in path.parts) > LONGEST_NAME:
                nameless += group[_INDEX].to_list()
            else:
                groups[self._file_for(path)].append(group)
        files = {
            path: without(pl.concat(parts).sort(_INDEX) if parts[1:] else parts[0], _INDEX)
            for path, parts in groups.items()
        }
        return files, nameless

    def edit(self, path: Path, rows: pl.DataFrame) -> Edit:
        size = path.stat().st_size if path.exists() else 0
        if _PAYLOAD in rows.columns:
            lines = rows[_PAYLOAD].str.replace_many(["\n", "\r"], ["\\n", "\\r"]) + "\n"
            return self._lines(path, size, lines.str.join("").item().encode())
        if self.format == "parquet":
            return self._parquet(path, size, rows)
        if self.format == "json":
            return self._array(path, size, rows)
        if self.format == "csv" and size:
            self._require_header(path)
        return self._lines(path, size, self._encoded(rows, header=not size))

    def _file_for(self, path: Path) -> Path:
        return (self._last_part(path) if self.format == "parquet" else path).resolve()

    def _encoded(self, rows: pl.DataFrame, *, header: bool) -> bytes:
        csv: CsvWriting = self._settings.csv
        update = {"csv": csv.model_copy(update={"header": header and csv.header})}
        settings = self._settings.model_copy(update=update)
        encoder = encoder_for(self.template.text, settings, self._schema, self._zone, None)
        encoder.write(rows, text := BytesIO())
        return text.getvalue()

    def _lines(self, path: Path, size: int, data: bytes) -> Edit:
        if self._is_gzip:
            return Edit(path, size, gzip.compress(data, GZIP_LEVEL, mtime=0))
        return Edit(path, size, data if not size or _ending(path, 1) == b"\n" else b"\n" + data)

    def _require_header(self, path: Path) -> None:
        header = self._encoded(no_rows(self._schema), header=True)
        with (gzip.open if self._is_gzip else open)(path, "rb") as file:
            if header and file.readline(len(header) + 1).rstrip() != header.rstrip():
                raise MismatchError(f"{path} has other columns; move it aside")

    def _array(self, path: Path, size: int, rows: pl.DataFrame) -> Edit:
        data = self._encoded(rows, header=False) + _ARRAY_END
        if size <= len(_ARRAY_END):
            return Edit(path, 0, data)
        if _ending(path, len(_ARRAY_END)) != _ARRAY_END:
            raise MismatchError(f"{path} does not end a JSON array; move it aside")
        return Edit(path, size - len(_ARRAY_END), b"," + data[1:])

    def _parquet(self, path: Path, size: int, rows: pl.DataFrame) -> Edit:
        earlier = [pl.scan_parquet(path, glob=False, hive_partitioning=False)] if size else []
        try:
            pl.concat([*earlier, rows.lazy()]).sink_parquet(data := BytesIO())
        except pl.exceptions.PolarsError:
            raise MismatchError(
                f"{path} is not Parquet with these columns; move it aside"
            ) from None
        return Edit(path, None, data.getvalue())

    def _last_part(self, path: Path) -> Path:
        def part(number: int) -> Path:
            return path.with_name(f"{path.stem}.{number:05}{path.suffix}") if number > 1 else path

        last = next(number for number in count(1) if not part(number + 1).exists())
        is_full = part(last).exists() and part(last).stat().st_size >= PARQUET_PART_BYTES
        return part(last + is_full)


def _ending(path: Path, size: int) -> bytes:
    with path.open("rb") as file:
        file.seek(-size, os.SEEK_END)
        return file.read()

"""The files that a URL names."""

import glob
import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from tidegate.connectors.fence import admitted
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.formats.rendering import as_text
from tidegate.formats.series import VALUE, evaluate
from tidegate.functions.instants import wall_clock
from tidegate.plan import types
from tidegate.plan.polars_types import polars_type
from tidegate.plan.types import Schema

_PLACEHOLDER = re.compile(r"\{([^{}:]+)(?::([^{}]+))?\}")
_UNSAFE = re.compile(r'[\x00-\x1f\x7f%/\\:*?"<>|]|^\.|\.$')
_EMPTY, _NULL = "%empty", "%null"


def local_path(url: str) -> str:
    path = unquote(url[len("file://") :]) if url.lower().startswith("file://") else url
    return os.path.expanduser(path)  # noqa: PTH111 - Path would drop a trailing slash


def input_files(pattern: str, base: Path) -> dict[str, Path]:
    """Return the matching files in order of name, under the names that messages give them."""
    path = admitted(base / pattern)
    if os.path.isdir(path):  # noqa: PTH112 - Path raises for a name that is too long
        raise mistake(
            "input-is-folder",
            f"the input {pattern} is a folder",
            hint=f"name its files with a glob, as in {Path(pattern, '*.csv')}",
        )
    if os.path.exists(path):  # noqa: PTH110
        return {pattern: path}
    names = sorted(glob.glob(pattern, root_dir=base, recursive=True))  # noqa: PTH207
    if files := {name: admitted(base / name) for name in names if (base / name).is_file()}:
        return files
    problem = "no file matches" if glob.escape(pattern) != pattern else "there is no file"
    neighbours = glob.glob("*", root_dir=path.parent)  # noqa: PTH207
    hint = did_you_mean(path.name, neighbours) or f"looked in {path.parent.absolute()}"
    raise mistake("missing-file", f"{problem} {pattern}", hint=hint)


class PathTemplate:
    """An output's path, in which `{column}` or `{column:%Y-%m-%d}` stands for a row's value."""

    def __init__(self, text: str, base: Path, schema: Schema, zone: str) -> None:
        self.text = text
        self._base = base
        self._zone = zone
        pieces = _PLACEHOLDER.split(text)
        self._literals: list[str] = pieces[::3]
        self._columns = [
            (self._column(name, pattern, schema), pattern)
            for name, pattern in zip(pieces[1::3], pieces[2::3], strict=True)
        ]

    @property
    def fixed(self) -> Path | None:
        """The one path, if no column is part of it."""
        return None if self._columns else self._base / self.text

    def may_be(self, resolved: Path) -> bool:
        return bool(self._pattern.fullmatch(str(resolved)))

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pattern = str((self._base / "\1".join(self._literals)).resolve())
        wildcard = ".+" if any(pattern for _, pattern in self._columns) else "[^/]+"
        return re.compile(re.escape(pattern).replace("\1", wildcard))

    def split(self, rows: pl.DataFrame) -> Iterator[tuple[Path, pl.DataFrame]]:
        if self.fixed:
            yield self.fixed, rows
            return
        keys = [
            self._text(rows.get_column(name), pattern).alias(f"\x1f{index}")
            for index, (name, pattern) in enumerate(self._columns)
        ]
        groups = rows.with_columns(keys).partition_by(
            [key.name for key in keys], include_key=False, as_dict=True
        )
        for values, group in groups.items():
            # A time's text is the user's own pattern, whose slashes are meant as folders.
            parts = [
                value if pattern and value else _escaped(value)
                for value, (_, pattern) in zip(values, self._columns, strict=True)
            ]
            pairs = zip(self._literals, [*parts, ""], strict=True)
            yield self._base / "".join(literal + part for literal, part in pairs), group

    def _text(self, values: pl.Series, pattern: str | None) -> pl.Series:
        if not pattern:
            return as_text(values, self._zone)
        local = (
            evaluate(values, wall_clock(VALUE, self._zone))
            if values.dtype == pl.Datetime
            else values
        )
        return local.dt.to_string(pattern)

    def _column(self, name: str, pattern: str | None, schema: Schema) -> str:
        field = schema.find(name)
        if field is None:
            raise mistake(
                "unknown-column",
                f"the path {self.text} names `{name}`, which is not a column of its rows",
                hint=did_you_mean(name, schema.names) or f"they are: {', '.join(schema.names)}",
            )
        if pattern and field.type not in (types.TIMESTAMP, types.DATE):
            raise mistake(
                "bad-path",
                f"only a time takes a pattern, and `{name}` is {field.type}",
                hint=f"write {{{name}}}",
            )
        try:
            if pattern:
                self._text(pl.Series([0]).cast(polars_type(field.type)), pattern)
        except pl.exceptions.PolarsError:
            raise mistake(
                "bad-path",
                f"`{pattern}` is not a pattern for a {field.type}",
                hint=f"write it like {{{name}:%Y-%m-%d}}",
            ) from None
        return field.name


def _escaped(value: str | None) -> str:
    """Percent-encode what would change a path's structure. Distinct values stay distinct."""
    if not value:
        return _NULL if value is None else _EMPTY
    return _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", value)

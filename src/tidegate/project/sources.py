"""Where one binding's rows come from: a URL, data in memory, or nowhere yet."""

from __future__ import annotations

from collections.abc import Collection, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from tidegate.connectors import Chunk, InputSettings, Reader, open_input
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import Mistakes, Span
from tidegate.formats.settings import format_named_by
from tidegate.plan.types import Schema
from tidegate.project.layers import Layer, Stack, deciding, merged
from tidegate.project.secrets import Secrets
from tidegate.project.validation import place_in, validated

_UNBOUND = "unbound:"


@dataclass(frozen=True, eq=False)
class InMemory:
    """A frame or a list of dicts, in the place of a URL."""

    data: object


class InputSource:
    """Settings are checked at once. Nothing is opened until rows or their columns are needed."""

    def __init__(self, name: str, stack: Stack, zone: str, secrets: Secrets) -> None:
        self._name, self._zone = name, zone
        url = merged(stack).get("url")
        self.bound = url is not None
        self.stands_in_for_live = not _is_live(url) and any(
            _is_live(layer.values.get("url")) for layer in stack
        )
        self._memory = url if isinstance(url, InMemory) else None
        self._stack = without_overridden(stack, InputSettings.model_fields)
        placeholder = () if self.bound and not self._memory else (Layer({"url": _UNBOUND}),)
        self.settings = validated(InputSettings, self._stack + placeholder, secrets)
        self._reader: Reader | None = None
        own = {
            name: paths
            for name, paths in self.settings.fields.items()
            if not self.is_about_messages("fields", paths)
        }
        self.settings = self.settings.model_copy(update={"fields": own})

    def is_about_messages(self, key: str, paths: Collection[str]) -> bool:
        """Whether a setting names fields of a live input that the table in its place lacks."""
        given, url = deciding(self._stack, key), deciding(self._stack, "url")
        is_table = format_named_by(self.settings.url) in ("csv", "parquet")
        if not (self.stands_in_for_live and is_table and given and url and paths):
            return False
        inherited = self._stack.index(given) < self._stack.index(url)
        names = (name for path in paths for name in (path, path.partition(".")[0]))
        return inherited and not any(map(self._table_columns.find, names))

    @cached_property
    def _table_columns(self) -> Schema:
        unmapped = self.settings.model_copy(update={"fields": {}})
        with closing(open_input(unmapped, base_of(self._stack), self._zone)) as reader:
            return reader.infer()

    def place(self, key: str, *deeper: str) -> Span | None:
        return place_in(self._stack, key, *deeper)

    def read_too(self, paths: Collection[str]) -> None:
        """Make fields of a message readable as columns that are named by their paths."""
        fields = {path: (path,) for path in paths} | self.settings.fields
        self.settings = self.settings.model_copy(update={"fields": fields})

    @property
    def reader(self) -> Reader:
        if self._reader is None and self._memory is not None:
            self._reader = self.reader_of(self._memory.data, whole=True)
        if self._reader is None:
            mistakes = Mistakes()
            with mistakes.gathered(self.place("url")):
                self._reader = open_input(self.settings, base_of(self._stack), self._zone)
            mistakes.raise_any()
        assert self._reader is not None
        return self._reader

    def reader_of(self, data: object, *, whole: bool = False) -> Reader:
        return _MemoryReader(data, self._name, self.settings, self._zone, whole)

    def close(self) -> None:
        if self._reader is not None:
            self._reader.close()
            self._reader = None


def base_of(stack: Stack) -> Path:
    layer = deciding(stack, "url")
    return layer.base if layer else Path()


def without_overridden(stack: Stack, known: Collection[str]) -> Stack:
    """Drop the settings that belonged to a URL that another has replaced.

    Those are a broker's own, such as its password, and a format that the new name contradicts.
    """
    top = deciding(stack, "url")
    if top is None:
        return stack
    at = stack.index(top)
    was_live = any(_is_live(layer.values.get("url")) for layer in stack[:at])
    had_url = any("url" in layer.values for layer in stack[:at])
    names_format = had_url and format_named_by(str(top.values["url"])) is not None

    def stays(key: str) -> bool:
        return not names_format if key == "format" else key in known or not was_live

    below = (
        replace(layer, values={key: value for key, value in layer.values.items() if stays(key)})
        for layer in stack[:at]
    )
    return (*below, *stack[at:])


def _is_live(url: object) -> bool:
    return isinstance(url, str) and scheme_of(url) != "file"


@dataclass(frozen=True)
class _MemoryReader:
    data: object
    name: str
    settings: InputSettings
    zone: str
    whole: bool
    is_pipe: bool = False
    size: int | None = None
    paths: Sequence[Path] = ()

    def infer(self, time_hints: Sequence[str] = ()) -> Schema:
        from tidegate.formats.frames import frame_schema

        return frame_schema(self.data, time_hints, self.settings)

    def chunks(
        self, schema: Schema, wanted: Collection[str], time_column: str | None, *, declared: bool
    ) -> Generator[Chunk]:
        from tidegate.formats.frames import frame_chunks

        yield from frame_chunks(
            self.data,
            schema,
            wanted,
            time_column,
            zone=self.zone,
            name=self.name,
            declared=declared,
            settings=self.settings,
            whole=self.whole,
        )

    def spool(self, limit: int | None = None) -> None:
        """Memory can always be read again."""

    def close(self) -> None:
        """Memory holds nothing open."""

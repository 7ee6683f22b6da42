"""What every connector provides."""

from __future__ import annotations

from collections.abc import Collection, Generator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from tidegate.connectors.settings import InputSettings, OutputSettings
from tidegate.formats.chunks import Chunk
from tidegate.plan.types import Schema

if TYPE_CHECKING:
    import polars as pl


class Reader(Protocol):
    @property
    def is_pipe(self) -> bool:
        """Whether it can be read only once, unless it is spooled."""

    @property
    def size(self) -> int | None:
        """The bytes that there are to read, where that is known."""

    @property
    def paths(self) -> Sequence[Path]:
        """The files that it reads."""

    def infer(self, time_hints: Sequence[str] = ()) -> Schema:
        """Return the columns of a sample. Hinted ones are timestamps, even if they are numbers."""

    def chunks(
        self, schema: Schema, wanted: Collection[str], time_column: str | None, *, declared: bool
    ) -> Generator[Chunk]:
        """Read from the start; a pipe that is not spooled goes on from its first undelivered row.

        Raises `SchemaWidened` when the schema was not declared and proves too narrow.
        """

    def spool(self, limit: int | None = None) -> None:
        """Keep what a pipe delivers, so that `chunks` can start over. Call it before `chunks`.

        Past `limit` bytes it keeps no more, and its columns count as declared.
        """

    def close(self) -> None: ...


@runtime_checkable
class Watched(Protocol):
    """A reader of what can change, and has no file to show it."""

    def version(self) -> object:
        """Return at once. After it has changed, `chunks` gives the new rows, or says why not."""


class Writer(Protocol):
    @property
    def revocable(self) -> bool:
        """Whether `abort` can take back everything that was written."""

    def write(self, frame: pl.DataFrame) -> None: ...

    def close(self) -> None:
        """Commit what was written."""

    def abort(self) -> None:
        """Drop what was written and can still be taken back."""


class Connector(Protocol):
    """A module, named by an entry point in the group `tidegate.connectors` for its scheme."""

    def open_input(self, settings: InputSettings, base: Path, zone: str) -> Reader: ...

    def open_output(
        self, settings: OutputSettings, base: Path, schema: Schema, zone: str
    ) -> Writer: ...

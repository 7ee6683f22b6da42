"""Rows as a table for people to read."""

from __future__ import annotations

import shutil
import sys
import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar

from rich.cells import cell_len, set_cell_size

from tidegate.catalog.built_in import ACTIONS_SCHEMA, ALARMS_SCHEMA
from tidegate.cli.terminal import counted, printable, styled
from tidegate.formats.rendering import as_text
from tidegate.plan.types import JSON, STRING, ArrayType, Schema, StructType, is_numeric

if TYPE_CHECKING:
    import polars as pl

_PAGE_ROWS = 10_000
"""The rows that are measured before any is printed. Later ones can only widen a column."""
_NARROWEST = 16
_DIGITS = 12
"""Enough for any reading, and few enough to hide the noise of floating-point sums."""
_GAP = "  "
_NULL = "NULL"
_FOR_WHY = ("kind", "version", "evidence")
"""A glance at alarms and actions leaves these out, so as to fit a terminal."""


class TableWriter:
    revocable = False
    _turn = threading.Lock()
    _latest: ClassVar[TableWriter | None] = None
    """Live tables share the terminal. One that prints after another repeats its heading."""

    def __init__(
        self,
        schema: Schema,
        *,
        zone: str,
        title: str | None = None,
        limit: int | None = None,
        at_once: bool = False,
        before_printing: Callable[[], None] = lambda: None,
    ) -> None:
        """With a `limit` it is a glance, cut to that many rows and to the terminal's width."""
        if limit is not None and schema in (ALARMS_SCHEMA, ACTIONS_SCHEMA):
            schema = schema.select(name for name in schema.names if name not in _FOR_WHY)
        self._schema, self._zone, self._title = schema, zone, title
        self._numeric = [is_numeric(field.type) for field in schema]
        self._glance = limit is not None and not at_once
        self._room = limit if self._glance else None
        self._at_once, self._before_printing = at_once, before_printing
        self._page: list[Sequence[str | None]] = []
        self._widths: list[int] = []
        self._left_out = 0

    def write(self, frame: pl.DataFrame) -> None:
        if frame.width > len(self._schema):
            frame = frame[list(self._schema.names)]
        shown = frame if self._room is None else frame.head(self._room)
        if self._room is not None:
            self._room -= shown.height
        self._left_out += frame.height - shown.height
        for rows in shown.iter_slices(_PAGE_ROWS):
            self._page += zip(*map(self._texts, rows), strict=True)
            if len(self._page) >= _PAGE_ROWS:
                self._print_page()
        if self._at_once and (self._page or not self._title):
            self._print_page()

    def close(self) -> None:
        if self._at_once and self._title:
            return
        self._print_page()
        if self._left_out:
            note = f"... and {counted(self._left_out, 'more row')}; --format table shows them all"
            print(styled(note, "dim", sys.stdout))
        if self._title:
            print(flush=True)

    def abort(self) -> None:
        self._page = []

    def _texts(self, values: pl.Series) -> list[str | None]:
        if values.dtype.is_float():
            return [None if x is None else repr(float(f"{x:.{_DIGITS}g}")) for x in values]
        return [text and printable(text) for text in as_text(values, self._zone)]

    def _print_page(self) -> None:
        names = [printable(name) for name in self._schema.names]
        rows, self._page = self._page, []
        columns = zip(names, *rows, strict=True)
        needed = [max(cell_len(_NULL if c is None else c) for c in cells) for cells in columns]
        self._widths = list(map(max, needed, self._widths or needed))
        if self._glance:
            self._fit_terminal()
        lines = [self._line(row) for row in rows]
        with self._turn:
            if TableWriter._latest is not self:
                lines = [*self._heading(names), *lines]
            TableWriter._latest = self
            if lines:
                self._before_printing()
                print("\n".join(lines), flush=True)

    def _heading(self, names: Sequence[str]) -> list[str]:
        title = [styled(printable(self._title), "cyan", sys.stdout)] if self._title else []
        gap = [""] if self._title and self._at_once else []
        header = styled(self._line(names), "bold", sys.stdout)
        rule = styled(_GAP.join("─" * width for width in self._widths), "dim", sys.stdout)
        return [*gap, *title, header, rule]

    def _fit_terminal(self) -> None:
        """Narrow the widest columns of text. Numbers and times are never cut."""
        room = shutil.get_terminal_size().columns - len(_GAP) * (len(self._widths) - 1)
        wordy = [
            index
            for index, field in enumerate(self._schema)
            if field.type in (STRING, JSON) or isinstance(field.type, ArrayType | StructType)
        ]
        for index in wordy:
            self._widths[index] = min(self._widths[index], max(room, _NARROWEST))
        while wordy and sum(self._widths) > room:
            widest = max(wordy, key=self._widths.__getitem__)
            if self._widths[widest] <= _NARROWEST:
                return
            self._widths[widest] -= 1

    def _line(self, row: Sequence[str | None]) -> str:
        cells = []
        for cell, width, is_number in zip(row, self._widths, self._numeric, strict=True):
            text = _NULL if cell is None else cell
            if (spare := width - cell_len(text)) < 0:
                text = set_cell_size(text, width - 1) + "…"
            padding = " " * spare
            text = styled(text, "dim", sys.stdout) if cell is None else text
            cells.append(padding + text if is_number else text + padding)
        return _GAP.join(cells).rstrip()

"""A running project at a glance: its latest results, its raised alarms and its last commands."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
from rich import box
from rich.columns import Columns
from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from tidegate.cli.terminal import counted, printable
from tidegate.formats.rendering import as_text
from tidegate.plan.nodes import Node
from tidegate.plan.types import is_numeric
from tidegate.plan.windows import SECOND
from tidegate.runtime.report import Report

_KEPT_ROWS = 40
_BAR_WIDTH = 12
_CELL_WIDTH = 26
_MOST_COLUMNS = 4


class Latest:
    """The rows of a stream's last instant, if it has windows or periods, and else its last few."""

    def __init__(self, name: str, node: Node, zone: str) -> None:
        self._name, self._schema, self._zone = name, node.schema, zone
        window = node.window
        self._time = (window and (window.end or window.start)) or (
            "time" if "time" in node.times else None
        )
        self._rows = pl.DataFrame()
        self._count = 0
        self._scale = 0.0

    def take(self, rows: pl.DataFrame) -> None:
        rows = pl.concat([self._rows, rows]) if self._rows.height else rows
        if self._time:
            rows = rows.filter(pl.col(self._time) == rows[self._time][-1])
        self._rows = rows.head(_KEPT_ROWS) if self._time else rows.tail(_KEPT_ROWS)
        self._count = rows.height

    def panel(self, room: int) -> Panel:
        if not self._rows.height:
            return _panel(self._name, Text("nothing yet", "dim"))
        names = [f.name for f in self._schema if f.name not in (self._time, "window_start")]
        names = names[:_MOST_COLUMNS]
        numbers = [name for name in names if is_numeric(self._schema.types[name])]
        table = Table(box=None, pad_edge=False, header_style="dim")
        for name in names:
            justify = "right" if name in numbers else "left"
            table.add_column(_text(name), justify=justify, no_wrap=True, max_width=_CELL_WIDTH)  # type: ignore[arg-type]
        shown = self._rows.head(room) if self._time else self._rows.tail(room)
        cells = [list(map(_text, self._texts(shown[name]))) for name in names]
        if len(numbers) == 1:
            table.add_column(width=_BAR_WIDTH, no_wrap=True)
            cells.append(self._bars(shown[numbers[0]]))
        for row in zip(*cells, strict=True):
            table.add_row(*row)
        notes = [_clock(self._rows[self._time][0], self._zone)] if self._time else []
        notes += [f"{self._count - room:,} more"] * (self._count > room and bool(self._time))
        return _panel(self._name, table, ", ".join(notes))

    def _texts(self, values: pl.Series) -> list[str]:
        values = values.round(2) if values.dtype.is_float() else values
        return as_text(values, self._zone).fill_null("").to_list()

    def _bars(self, values: pl.Series) -> list[Text]:
        numbers = values.cast(pl.Float64).clip(0, 1e300).fill_nan(0).fill_null(0).to_list()
        self._scale = max(self._scale, *numbers)
        return [Text("▇" * round(_BAR_WIDTH * x / (self._scale or 1)), "cyan") for x in numbers]


class View:
    def __init__(self, title: str, zone: str, streams: Sequence[Latest], *, acts: bool) -> None:
        self._title, self._zone, self._streams, self._acts = title, zone, streams, acts
        self._raised: dict[tuple[str, str], datetime] = {}
        self._commands: dict[str, tuple[datetime, str, str, str]] = {}

    def take_alarms(self, rows: pl.DataFrame) -> None:
        for time, alarm, key, state in rows.select("time", "alarm", "key", "state").iter_rows():
            if state == "raised":
                self._raised[alarm, key] = time
            elif state == "cleared":
                self._raised.pop((alarm, key), None)

    def take_actions(self, rows: pl.DataFrame) -> None:
        last = rows.unique("target", keep="last", maintain_order=True).tail(_KEPT_ROWS)
        for target, *command in last.select("target", "time", "action", "args", "status").rows():
            self._commands.pop(target, None)
            self._commands[target] = tuple(command)
        for target in list(self._commands)[:-_KEPT_ROWS]:
            del self._commands[target]

    def drawn(self, console: Console, now: int, report: Report) -> RenderableType:
        """Give each panel as many rows as the terminal has room for."""
        for room in (12, 8, 6, 5, 4, 3, 2, 1):
            page = Group(*self._parts(now, report, room))
            if not console.is_terminal or len(console.render_lines(page)) < console.height:
                break
        return page

    def _parts(self, now: int, report: Report, room: int) -> Iterator[RenderableType]:
        clock = datetime.fromtimestamp(now // SECOND, ZoneInfo(self._zone))
        total = report.total
        counts = [counted(total.read, "reading")]
        counts += (f"{n:,} {kind}" for kind in ("rejected", "late") if (n := getattr(total, kind)))
        yield Text.assemble(
            (printable(self._title), "bold"),
            (f"  {clock:%a %Y-%m-%d %H:%M:%S}  ", "bold cyan"),
            (", ".join(counts), "dim"),
        )
        panels = [stream.panel(room) for stream in self._streams]
        yield Columns([*panels, *self._alarms(room)], padding=0)
        if self._acts:
            yield self._last_commands(room)

    def _alarms(self, room: int) -> Iterator[Panel]:
        if self._raised:
            table = Table.grid(padding=(0, 2))
            for (alarm, key), since in list(self._raised.items())[-room:]:
                table.add_row(_text(alarm, "red"), _text(key or ""), _clock(since, self._zone))
            yield _panel("raised alarms", table, f"{len(self._raised):,}", "red")

    def _last_commands(self, room: int) -> Panel:
        # Each kind of device gets its turn, so that a busy one does not hide the others.
        turns: dict[str, int] = {}
        ranked = []
        for target in reversed(self._commands):
            device = target.partition("/")[0]
            turns[device] = turns.get(device, 0) + 1
            ranked.append((turns[device], target))
        table = Table.grid(padding=(0, 2))
        for _ in range(3):
            table.add_column(no_wrap=True)
        table.add_column(no_wrap=True, ratio=1)
        table.expand = True
        for target in sorted(target for _, target in sorted(ranked)[:room]):
            time, method, arguments, status = self._commands[target]
            values = ", ".join(
                json.dumps(x, ensure_ascii=False) for x in json.loads(arguments).values()
            )
            style = "green" if status in ("sent", "confirmed") else "yellow"
            cells = (_text(target), _text(status, style), _text(f"{method}({values})"))
            table.add_row(_clock(time, self._zone), *cells)
        return _panel("last commands", table if self._commands else Text("none yet", "dim"))


def _panel(title: str, body: RenderableType, note: str = "", style: str = "dim") -> Panel:
    return Panel(
        body,
        box.ROUNDED,
        title=_text(title, "bold not dim"),
        title_align="left",
        subtitle=note or None,
        subtitle_align="right",
        border_style=style,
    )


def _text(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _clock(time: datetime, zone: str) -> str:
    return f"{time.astimezone(ZoneInfo(zone)):%a %H:%M}"

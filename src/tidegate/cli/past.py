"""`history`, and what it shares with `backtest` and `why`."""

import sys
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from tidegate.cli.flags import Format
from tidegate.cli.running import ROWS_ON_A_TERMINAL
from tidegate.cli.settling import settle_in
from tidegate.cli.table import TableWriter
from tidegate.cli.terminal import counted, printable, say
from tidegate.connectors import OutputSettings, Writer, open_output
from tidegate.connectors.registry import scheme_of
from tidegate.diagnostics import io_errors, mistake
from tidegate.plan.types import Schema
from tidegate.project.options import Options
from tidegate.project.program import STANDARD_STREAM
from tidegate.storage.folder import StateFolder


def visited(path: Path) -> StateFolder:
    settle_in()
    folder = StateFolder.visit(path)
    folder.require_journal("keeps no history")
    return folder


def query_history(
    text: str, state: Path, url: str | None, printing: Format | None, options: Options
) -> None:
    from tidegate.tools.history import HistoryQuery

    folder = visited(state)
    require_a_file(url or STANDARD_STREAM, folder.path)
    query = HistoryQuery(text, folder)
    rows = query.rows_on_spark(options.master) if options.engine == "spark" else query.rows()
    show(rows, query.schema, query.zone, url or STANDARD_STREAM, printing)
    for note in query.notes:
        say(printable(note))


def require_a_file(url: str, state: Path | None) -> None:
    if scheme_of(url) != "file":
        raise mistake("bad-option", "this command sends nothing", hint="write to a file, or to -")
    if state and Path(url).resolve().is_relative_to(state.resolve()) and url != STANDARD_STREAM:
        raise mistake("overwrite", f"{url} is inside the state folder", hint="write it elsewhere")


def is_table(url: str, printing: Format | None) -> bool:
    return url == STANDARD_STREAM and (printing == "table" if printing else sys.stdout.isatty())


def show(
    frames: Iterable[pl.DataFrame],
    schema: Schema,
    zone: str,
    url: str,
    printing: Format | None,
    title: str | None = None,
) -> None:
    """Print rows, or write them to a file that is replaced only once they have all come."""
    writer: Writer
    if is_table(url, printing):
        limit = None if printing else ROWS_ON_A_TERMINAL
        writer = TableWriter(schema, zone=zone, title=title, limit=limit)
    else:
        chosen = printing if url == STANDARD_STREAM else None
        settings = OutputSettings.model_validate({"url": url, "format": chosen})
        writer = open_output(settings, Path(), schema, zone)
    count = 0
    with io_errors(), ExitStack() as unfinished:
        unfinished.callback(writer.abort)
        for rows in frames:
            writer.write(rows)
            count += rows.height
        writer.close()
        unfinished.pop_all()
    if url != STANDARD_STREAM:
        say(printable(f"{counted(count, 'row')} written to {url}"))

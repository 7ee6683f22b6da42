"""`preview`."""

import sys
from collections.abc import Sequence
from contextlib import closing

import polars as pl

from tidegate.cli.logs import logging_to_stderr
from tidegate.cli.table import TableWriter
from tidegate.cli.terminal import counted, printable, styled
from tidegate.plan.types import STRING, Schema
from tidegate.project.preview import Preview, preview, preview_messages, project_for, type_name
from tidegate.runtime.clock import WallClock
from tidegate.runtime.launch import Launch

_PATIENCE = 30
"""The seconds to wait for a live input's first message."""


def show_preview(url: str, rows: int, times: Sequence[str]) -> None:
    with logging_to_stderr():
        found = _look(url, rows, times)
    columns = pl.DataFrame(
        {
            "column": found.schema.names,
            "type": [type_name(field.type) for field in found.schema],
        }
    )
    print(printable(_headline(found)))
    if found.rejected:
        warning = f"{found.rejected:,} would be rejected; the first is {found.first_cause}"
        print(styled(printable(warning), "yellow", sys.stdout))
    _print_table(columns, Schema.of((name, STRING) for name in columns.columns))
    _print_table(found.rows, found.schema)
    print("", *map(printable, found.declaration.split("\n")), sep="\n")


def _look(url: str, rows: int, times: Sequence[str]) -> Preview:
    with closing(Launch(project_for(url, times), _PATIENCE)) as launch, launch.project.discreet():
        (binding,) = launch.project.compile().bindings
        if not binding.source.live:
            return preview(launch.project, binding, url, rows)
        from tidegate.runtime.live.decoding import FeedDecoder

        decoder, now = FeedDecoder(binding, "UTC", binding.schema.names), WallClock().now()
        chunks = (decoder.decode(each, now)[0] for each in launch.samples[binding.stream])
        return preview_messages(binding, url, chunks, rows)


def _headline(found: Preview) -> str:
    if found.live:
        timed = f"by {found.time_column}" if found.time_column else "by their arrival"
        return f"{found.url}: {counted(found.examined, 'row')} heard, timed {timed}"
    size = f"{'' if found.whole else 'at least '}{counted(found.examined, 'row')}"
    if parts := found.date_and_time:
        return f"{found.url}: {size}, with the time in {' and '.join(parts)}"
    if found.time_column is None:
        return f"{found.url}: {size}, with no evident time column (--time names one)"
    return f"{found.url}: {size}, {'' if found.in_order else 'not '}in order of {found.time_column}"


def _print_table(rows: pl.DataFrame, schema: Schema) -> None:
    print()
    table = TableWriter(schema, zone="UTC", limit=rows.height if sys.stdout.isatty() else None)
    table.write(rows)
    table.close()

"""`preview`."""

import sys
from collections.abc import Sequence

import polars as pl

from tidegate.cli.logs import logging_to_stderr
from tidegate.cli.table import TableWriter
from tidegate.cli.terminal import counted, printable, styled
from tidegate.plan.types import STRING, Schema
from tidegate.project.preview import Preview, project_for, type_name
from tidegate.tools.sampling import sample

_PATIENCE = 30
"""The seconds to wait for a live input's first message."""


def show_preview(url: str, rows: int, times: Sequence[str]) -> None:
    with logging_to_stderr():
        found, _ = sample(project_for(url, times), url, rows, _PATIENCE)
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

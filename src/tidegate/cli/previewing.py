"""`preview`."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

import polars as pl

from tidegate.cli.logs import logging_to_stderr
from tidegate.cli.options import settings_from
from tidegate.cli.table import TableWriter
from tidegate.cli.terminal import counted, printable, styled
from tidegate.connectors.registry import input_model
from tidegate.connectors.settings import Secret
from tidegate.plan.types import STRING, Schema
from tidegate.project.inputs.preview import Preview, project_for, type_name
from tidegate.tools.sampling import browse, sample

_PATIENCE = 30
"""The seconds to wait for a live input's first message."""
_LISTED = 200


def show_preview(url: str, rows: int, times: Sequence[str], given: Sequence[str]) -> None:
    settings = settings_from(given)
    with logging_to_stderr():
        project, most = project_for(url, times, settings), max(rows, _LISTED)
        _print_offers(browse(project, url, settings, most + 1), most)
        found, _ = sample(project, url, rows, _PATIENCE)
    shown = ((name, _discreet(url, name, value)) for name, value in settings.items())
    found = replace(found, settings=tuple(shown))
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


def _print_offers(offers: Sequence[Mapping[str, str]], most: int) -> None:
    if offers:
        _print_table(pl.DataFrame(offers[:most]), Schema.of((name, STRING) for name in offers[0]))
        if len(offers) > most:
            print("There are more. List a part with --with browse=PATH, or more with --rows.")
        print(flush=True)


def _discreet(url: str, name: str, value: object) -> object:
    """A secret that was typed out is not printed back."""
    field = input_model({"url": url}).model_fields.get(name)
    is_secret = field and Secret.__name__ in str(field.annotation) and "${" not in str(value)
    return f"${{{name.upper()}}}" if is_secret else value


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

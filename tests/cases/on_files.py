"""Runs a query case as a user would, from files, on the engine of their choice."""

import os
import warnings

import polars as pl
import pytest

import tidegate as tg
from tests.cases.case_files import typed_rows
from tests.cases.harness import comparable, compile_sql
from tidegate.formats.rendering import json_objects
from tidegate.plan.polars_types import polars_schema

EVERY_EXPORT = os.environ.get("TIDEGATE_EXPORTS") == "all"
in_full = pytest.mark.skipif(not EVERY_EXPORT, reason="`make exports` runs it")


def inputs_of(case):
    """Yield each input's name, the program's catalog, and the input's rows."""
    catalog = compile_sql(case.program, case.zone)
    for name, cells in case.inputs.items():
        schema = catalog.inputs[name].shape.schema
        yield (
            name,
            catalog,
            pl.DataFrame(typed_rows(cells, schema), polars_schema(schema), orient="row"),
        )


def project_of(case, arranged=lambda name, catalog, rows: rows):
    """Return the texts of a project that reads JSON lines, by the names of their files."""
    files = {"query.sql": case.program, "tidegate.toml": f'timezone = "{case.zone}"\n'}
    for name, catalog, rows in inputs_of(case):
        lines = json_objects(
            arranged(name, catalog, rows), "UTC", catalog.inputs[name].shape.schema
        )
        files[f"{name}.jsonl"] = "".join(f"{each}\n" for each in lines)
        files["tidegate.toml"] += f'inputs.{name}.url = "{name}.jsonl"\n'
    return files


def write_case(case, folder):
    """Return its program's file, and one file of JSON lines for each input."""
    files = {}
    for name, _, rows in inputs_of(case):
        is_plain = not any(
            type_.is_float() and not rows[n].is_finite().all() for n, type_ in rows.schema.items()
        )
        is_plain &= not any(type_ in (pl.Binary, pl.Duration) for type_ in rows.dtypes)
        files[name] = folder / f"{name}.{'jsonl' if is_plain else 'parquet'}"
        (rows.write_ndjson if is_plain else rows.write_parquet)(files[name])
    (folder / "case.sql").write_text(case.program)
    return folder / "case.sql", files


def outcome(program, files, zone, engine, **options):
    """Return all that a run shows: its rows in order, its account, and the rows set aside."""
    app = tg.load(program, timezone=zone, engine=engine, **options, **files)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tg.SetAsideWarning)
        try:
            results = app.run()
        except tg.RunError as error:
            return {"error": [each.message for each in error.diagnostics]}
    rows = {name: [comparable(row) for row in frame.rows()] for name, frame in results.items()}
    aside = {name: sorted(rows.pop(name), key=repr) for name in ("rejected", "late")}
    return {**rows, **aside, "inputs": results.report.inputs, "failed": results.report.failed}

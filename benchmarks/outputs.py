"""Puts the programs' outputs in one form, and compares them."""

from pathlib import Path

import duckdb
import polars as pl

from benchmarks.process import ProgramError

EVERYTHING = "SELECT * FROM output"
TOLERANCE = 1e-9
# Each engine prints an instant in its own way, which inference cannot be trusted to recognise.
TIME_COLUMNS = {"ts", "time", "window_start", "window_end", "last_seen"}


def keep_output(folder: Path, kept: Path, compared: str = EVERYTHING) -> None:
    """Saves the part of a folder's JSON lines that `compared` selects, sorted, as Parquet."""
    files = [str(path) for path in folder.glob("[!._]*") if path.stat().st_size]
    if not files:
        raise ProgramError("it wrote no rows")
    with duckdb.connect() as database:
        database.execute("SET TimeZone = 'UTC'")
        rows = database.read_json(files, format="newline_delimited", sample_size=-1)
        columns = [f"{c}::TIMESTAMPTZ AS {c}" if c in TIME_COLUMNS else c for c in rows.columns]
        rows.select(", ".join(columns)).create_view("output")
        database.sql(f"SELECT * FROM ({compared}) ORDER BY ALL").write_parquet(str(kept))


def difference(expected_file: Path, actual_file: Path) -> str | None:
    """The first way in which two kept outputs differ, if they do."""
    expected, actual = pl.read_parquet(expected_file), pl.read_parquet(actual_file)
    if expected.columns != actual.columns:
        return f"columns {actual.columns}, not {expected.columns}"
    if expected.height != actual.height:
        return f"{actual.height:,} rows, not {expected.height:,}"
    if expected.is_empty():
        return "no rows to compare"
    for name in expected.columns:
        unequal = (~_equal(expected[name], actual[name])).arg_true()
        if len(unequal):
            first = unequal[0]
            return (
                f"`{name}` differs in {len(unequal):,} rows; "
                f"the first is {actual.row(first)}, not {expected.row(first)}"
            )
    return None


def _equal(expected: pl.Series, actual: pl.Series) -> pl.Series:
    if expected.dtype.is_float() and actual.dtype.is_float():
        close = expected.is_close(actual, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
        return close.fill_null(expected.is_null() & actual.is_null())
    return expected.cast(pl.String).eq_missing(actual.cast(pl.String))

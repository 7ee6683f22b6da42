"""The most that a reader takes in."""

from tidegate.diagnostics import RunError, run_error

MAX_RECORD_BYTES = 32 << 20
MAX_RECORDS = 1_000_000
"""In one line, message or HTTP body. Each takes far more memory than its bytes."""
MAX_COMMAS = 4_000_000
MAX_NESTING = 64
MAX_INFERRED_COLUMNS = 10_000

TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_NESTING} levels"
TOO_MANY_RECORDS = f"it has more than the limit of {MAX_RECORDS:,} records"
TOO_MANY_COMMAS = f"the JSON has more than the limit of {MAX_COMMAS:,} commas"


def record_too_long(name: str, line: int) -> RunError:
    return run_error(
        "line-too-long",
        f"{name}:{line}: the line is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB",
        hint="check that the input has one record on each line",
    )


def no_start(name: str) -> RunError:
    return run_error(
        "no-start",
        f"{name} starts with too much that is neither a header nor a record",
        hint="remove the blank lines, NUL bytes or other text before them",
    )


def require_few_fields(width: int) -> None:
    if width > MAX_INFERRED_COLUMNS:
        raise run_error(
            "too-many-columns",
            f"the input has more than the limit of {MAX_INFERRED_COLUMNS:,} different fields",
            hint="declare the columns that you need with CREATE STREAM",
        )

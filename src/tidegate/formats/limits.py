"""The most that a reader takes in."""

from tidegate.diagnostics import RunError, run_error

MAX_RECORD_BYTES = 32 << 20
MAX_NESTING = 64
MAX_INFERRED_COLUMNS = 10_000

TOO_DEEP = f"the JSON is nested deeper than the limit of {MAX_NESTING} levels"


def unreadable(code: str, message: str, hint: str | None = None) -> RunError:
    """Return the error for an input that cannot be read any further."""
    return run_error(code, message, hint=hint)


def record_too_long(name: str, line: int) -> RunError:
    return unreadable(
        "line-too-long",
        f"{name}:{line}: the line is longer than the limit of {MAX_RECORD_BYTES >> 20} MiB",
        hint="check that the input has one record on each line",
    )

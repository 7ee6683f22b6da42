"""Mistakes as data: where they are, what is wrong, and what to do about it."""

from tidegate.diagnostics.diagnostic import (
    Diagnostic,
    Mistakes,
    did_you_mean,
    io_errors,
    mistake,
    placed,
    run_error,
)
from tidegate.diagnostics.errors import ProgramError, RunError, TidegateError, UserCodeError
from tidegate.diagnostics.span import Source, Span

__all__ = [
    "Diagnostic",
    "Mistakes",
    "ProgramError",
    "RunError",
    "Source",
    "Span",
    "TidegateError",
    "UserCodeError",
    "did_you_mean",
    "io_errors",
    "mistake",
    "placed",
    "run_error",
]

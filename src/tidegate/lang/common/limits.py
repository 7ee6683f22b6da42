"""How large and how deep a program may be."""

import sys

from tidegate.diagnostics import ProgramError, Source, Span, mistake

MAX_CHARACTERS = 4_000_000
MAX_TOKENS = 250_000
MAX_DEPTH = 256
MAX_TYPE_DEPTH = 64
MAX_TERMS = 250_000
"""Of one expression, with each use of a shared part counted."""
MAX_MISTAKES = 100
"""In one list or file, after which no more are looked for."""

SPLIT_IT = "split it into several files, and keep long lists of values in a table"
_PYTHON_FRAMES = 64 * MAX_DEPTH


def require_short(source: Source) -> None:
    if len(source.text) > MAX_CHARACTERS:
        message = f"this is too long; the limit is {MAX_CHARACTERS:,} characters"
        raise mistake("limit", message, Span(source, 0, 1), SPLIT_IT)


def too_deep(span: Span | None) -> ProgramError:
    return mistake(
        "limit",
        f"this is nested too deeply; the limit is {MAX_DEPTH} levels",
        span,
        "brackets, operators, joins and subqueries add to it: compute it in steps, with views",
    )


def is_limit(error: ProgramError) -> bool:
    return any(diagnostic.code == "limit" for diagnostic in error.diagnostics)


def allow_deepest_program() -> None:
    """Let Python recurse through whatever these limits admit, at several frames to a level."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _PYTHON_FRAMES))

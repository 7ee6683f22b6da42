"""Lets the server keep a program that came in a request away from files outside its project."""

from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path

from tidegate.diagnostics import mistake

FENCE: ContextVar[Callable[[Path], None] | None] = ContextVar("fence", default=None)
"""Raises for a path or a glob that is out of bounds."""


def admitted(path: Path) -> Path:
    """Call it before looking at any path that a program names."""
    if "\0" in str(path):
        raise mistake("bad-setting", "a path cannot hold the character NUL", hint="remove it")
    if require := FENCE.get():
        require(path)
    return path

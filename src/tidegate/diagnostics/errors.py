"""The exceptions that reach users."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from tidegate.diagnostics.render import render_all

if TYPE_CHECKING:
    from tidegate.diagnostics.diagnostic import Diagnostic


class TidegateError(Exception):
    """Carries one or more diagnostics, and prints as their rendering."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        super().__init__(self.diagnostics)

    def __str__(self) -> str:
        return render_all(self.diagnostics)


class ProgramError(TidegateError):
    """The program, its settings or the call is wrong."""


class RunError(TidegateError):
    """A valid program could not finish on its input."""


class UserCodeError(RunError):
    """The user's own Python raised the exception that is this one's cause."""

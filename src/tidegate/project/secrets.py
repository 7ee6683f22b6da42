"""`${NAME}` in a setting: a value from the environment, which is never printed."""

import os
import re
from dataclasses import replace
from typing import Any

from tidegate.diagnostics import Diagnostic, Span, mistake

_REFERENCE = re.compile(r"\$\{(\w+)\}")
_SHORTEST_SECRET = 4
"""Hiding a value such as `1` or `;` would garble every message, and so give it away."""


class Secrets:
    """Fills references in, and remembers their values so as to take them out of messages."""

    def __init__(self) -> None:
        self.references: dict[str, str] = {}
        self.needed = True
        """False for a test or a simulation, which connect to nothing."""

    def filled(self, value: Any, span: Span | None) -> Any:
        match value:
            case str():
                return _REFERENCE.sub(lambda reference: self._look_up(reference, span), value)
            case dict():
                return {key: self.filled(item, span) for key, item in value.items()}
            case list():
                return [self.filled(item, span) for item in value]
            case _:
                return value

    def hidden(self, text: str) -> str:
        for value in sorted(self.references, key=len, reverse=True):
            text = text.replace(value, self.references[value])
        return text

    def hidden_in(self, diagnostic: Diagnostic) -> Diagnostic:
        hint = diagnostic.hint and self.hidden(diagnostic.hint)
        return replace(diagnostic, message=self.hidden(diagnostic.message), hint=hint)

    def _look_up(self, reference: re.Match[str], span: Span | None) -> str:
        name = reference[1]
        if name not in os.environ and not self.needed:
            return "1" if reference.start() else f"unset://{name}"
        if name not in os.environ:
            raise mistake(
                "unset-variable",
                f"the environment variable {name} is not set",
                span,
                f"set it first: export {name}=...",
            )
        value = os.environ[name]
        if len(value) >= _SHORTEST_SECRET:
            self.references[value] = reference[0]
        return value

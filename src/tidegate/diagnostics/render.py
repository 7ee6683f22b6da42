"""Diagnostics as text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidegate.diagnostics.diagnostic import Diagnostic
    from tidegate.diagnostics.span import Span

_EXCERPT_WIDTH = 100


def render_all(diagnostics: Iterable[Diagnostic]) -> str:
    return "\n\n".join(render(diagnostic) for diagnostic in diagnostics)


def render(diagnostic: Diagnostic) -> str:
    span = diagnostic.span
    place = f"{span}: " if span else ""
    lines = [f"{place}error[{diagnostic.code}]: {diagnostic.message}"]
    if span:
        lines += _excerpt(span)
    if diagnostic.hint:
        lines.append(f"  hint: {diagnostic.hint}")
    return "\n".join(lines)


def _excerpt(span: Span) -> list[str]:
    offset = span.column - 1
    line = span.source.text[span.start - offset :].partition("\n")[0].rstrip().replace("\t", " ")
    skipped = max(0, min(offset - _EXCERPT_WIDTH // 2, len(line) - _EXCERPT_WIDTH))
    shown = line[skipped : skipped + _EXCERPT_WIDTH]
    indent = offset - skipped
    width = max(1, min(span.end - span.start, len(shown) - indent))
    before = "..." if skipped else ""
    after = "..." if skipped + _EXCERPT_WIDTH < len(line) else ""
    number = str(span.line)
    return [
        f"  {number} | {before}{shown}{after}",
        f"  {' ' * len(number)} | {' ' * (len(before) + indent)}{'^' * width}",
    ]

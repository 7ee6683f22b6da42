"""Diagnostics as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tidegate.diagnostics.diagnostic import Diagnostic
    from tidegate.diagnostics.span import Span

MAX_SHOWN = 100
_EXCERPT_WIDTH = 100
_LONGEST_TEXT = 2_000


def render_all(diagnostics: Sequence[Diagnostic]) -> str:
    more = len(diagnostics) - MAX_SHOWN
    rest = [f"... and {more:,} more; the first {MAX_SHOWN} are shown"] if more > 0 else []
    return "\n\n".join([*map(render, diagnostics[:MAX_SHOWN]), *rest])


def render(diagnostic: Diagnostic) -> str:
    span = diagnostic.span
    place = f"{span}: " if span else ""
    lines = [f"{place}error[{diagnostic.code}]: {_shortened(diagnostic.message)}"]
    if span:
        lines += _excerpt(span)
    if diagnostic.hint:
        lines.append(f"  hint: {_shortened(diagnostic.hint)}")
    return "\n".join(lines)


def _shortened(text: str) -> str:
    """What it quotes may be of any length, and the point is often made after that."""
    return text if len(text) <= _LONGEST_TEXT else f"{text[:200]}...{text[-200:]}"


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

"""Markdown tables of results, and their places in the documentation."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.results import Result

ABSENT = "n/a"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def number(value: float | None) -> str:
    if value is None:
        return ABSENT
    return f"{value:.2f}" if value < 10 else f"{value:,.1f}"


def ratio(numerator: float | None, denominator: float | None) -> float | None:
    return numerator / denominator if numerator and denominator else None


def usage_cells(result: Result | None) -> list[str]:
    """Seconds, seconds without start-up, and peak megabytes."""
    if result is None:
        return [ABSENT] * 3
    return [number(result.seconds), number(result.net_seconds), f"{result.peak_bytes / 1e6:,.0f}"]


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def checked_verdict(result: Result | None, met: bool | None) -> str:
    """A time counts only where the output that came with it equals a peer's."""
    if result and result.fault:
        return "**outputs differ**"
    return verdict(met) if result and result.compared and met is not None else ABSENT


def rewrite_section(page: Path, name: str, text: str) -> None:
    markers = re.compile(rf"(<!-- {name}: begin -->\n).*?(<!-- {name}: end -->)", re.DOTALL)
    rewritten, found = markers.subn(lambda match: f"{match[1]}{text}\n{match[2]}", page.read_text())
    if not found:
        raise LookupError(f"{page} has no markers for {name}")
    page.write_text(rewritten)

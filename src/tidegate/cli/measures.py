"""What was measured of a run's calls to services, as text for people."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tidegate.cli.terminal import counted, printable

_SLOWEST = 10


def usage(measured: Mapping[str, Any]) -> str:
    parts = [counted(measured["calls"], "call")]
    parts += (f"{measured[kind]:,} {kind}" for kind in ("failed", "shared") if measured[kind])
    if measured["calls"]:
        parts.append(f"{measured['latency'] * 1000:,.1f} ms each")
    return ", ".join(parts)


def measures_in(file: Path) -> str:
    """Return nothing unless a live run has left its measures there."""
    if not file.is_file():
        return ""
    return "\n".join(map(printable, _lines(json.loads(file.read_bytes()))))


def _lines(measures: Mapping[str, Any]) -> Iterator[str]:
    yield "Measured in the last live run:"
    yield from (f"  {method}: {usage(each)}" for method, each in measures["methods"].items())
    services = sorted(measures["services"].items(), key=lambda each: -each[1]["latency"])
    yield "  Latency by service, slowest first:"
    yield from (f"    {service}: {usage(each)}" for service, each in services[:_SLOWEST])
    if others := services[_SLOWEST:]:
        yield f"    and {len(others):,} more"
    for step in measures["checks"]:
        changes = f", after {counted(step['switches'], 'change')}" * bool(step["switches"])
        yield f"  Selectivity of conditions, in their present order{changes}:"
        for check in step["order"]:
            share = check["selectivity"]
            passing = "no row has reached it" if share is None else f"{share:.0%} pass"
            yield f"    {check['condition']}: {passing} ({', '.join(check['calls'])})"

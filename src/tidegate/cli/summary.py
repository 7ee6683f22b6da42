"""What standard error shows of a run: its progress, and its account at the end."""

from __future__ import annotations

import math
import sys
import time
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.cli.measures import usage
from tidegate.cli.terminal import counted, printable, say, styled

if TYPE_CHECKING:
    from tidegate.runtime.bounded.run import Run
    from tidegate.runtime.report import Counts, Report

_BAR_WIDTH = 24
_REASON_WIDTH = 300


class Progress:
    """One line that is redrawn on a terminal, and a line now and then in a log."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._period = 0.1 if self._redraws else 5.0
        self._started = time.monotonic()
        self._due = self._started + max(0.5, self._period)
        self._shown = False

    def update(self, run: Run) -> None:
        now = time.monotonic()
        if now < self._due:
            return
        self._due = now + self._period
        report, share = run.report, run.share_read
        parts = [] if share is None else [_bar(min(share, 1))]
        if report.total.read:
            parts.append(f"{counted(report.total.read, 'row')} read")
        if report.sorted:
            parts.append("sorting by time")
        line = "  ".join([*parts, f"{now - self._started:.0f} s"])
        if self._redraws:
            self._shown = True
            print(f"\r\x1b[K{line}", end="", file=sys.stderr, flush=True)
        else:
            say(line)

    def silence(self) -> None:
        """Show nothing more: results are about to use the same terminal."""
        self.clear()
        self._due = math.inf

    def clear(self) -> None:
        if self._shown:
            self._shown = False
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)


def summary(
    report: Report,
    written: dict[str, str],
    seconds: float,
    *,
    live: bool = False,
    models: Collection[str] = (),
) -> str:
    """`written` says where the outputs that were written to files went, `models` among them."""
    lines = account_of_inputs(report)
    decided = {"alarms": report.alarms, "actions": report.actions}
    for name, rows in report.outputs.items():
        if decided.get(name) and name not in written:
            continue
        place = f" written to {written[name]}" if name in written else ""
        what = _model(written[name]) if name in models else counted(rows, "row")
        lines.append(printable(f"{name}: {what}{place}"))
    for name, by_status in decided.items():
        if by_status:
            lines.append(f"{name}: {', '.join(map(_status, by_status.items()))}")
    lines += (f"  {printable(failure[:_REASON_WIDTH])}" for failure in report.failures)
    if "dry-run" in report.actions and not live:
        lines.append(styled("To deliver actions from files, add --actuate", "dim", sys.stderr))
    for stream, count in (
        ("rejected", report.total.rejected + report.failed),
        ("late", report.total.late),
    ):
        if count and stream not in report.outputs:
            lines.append(
                styled(f"To list the {stream} rows, add --output {stream}=-", "dim", sys.stderr)
            )
    return "\n".join([*lines, styled(f"Took {seconds:.1f} s.", "dim", sys.stderr)])


def _model(file: str) -> str:
    from tidegate.lang.sql.models.saved import read_model
    from tidegate.project.files import read_source

    model = read_model(read_source(Path(file)))
    skipped = f" ({model['skipped']:,} skipped)" if model["skipped"] else ""
    return f"a model of {counted(model['rows'], 'row')}{skipped}, with rms {model['rms']:.3g},"


def account_of_inputs(report: Report) -> list[str]:
    lines = []
    for name, counts in report.inputs.items():
        order = ", sorted by time" if name in report.sorted else ""
        lines.append(f"{printable(name)}: {_account(counts)}{order}")
        lines += _causes(report, {name})
    if report.failed:
        lines.append(_warning(f"{counted(report.failed, 'derived row')} rejected"))
        lines += _causes(report, {cause.input for cause in report.causes} - report.inputs.keys())
    lines += (
        _warning(f"{printable(name)}: no time column was found, so every row is timed now")
        + f"; name one with --time {printable(name)}.COLUMN"
        for name in report.untimed
    )
    lines += (f"{printable(name)}: no input is bound to it" for name in report.unbound)
    lines += (
        f"{printable(method)}: {usage(each)}"
        for method, each in report.calls.get("methods", {}).items()
    )
    return lines


def _account(counts: Counts) -> str:
    parts = [f"{counted(counts.read, 'row')} read", f"{counts.accepted:,} accepted"]
    if counts.late:
        parts[-1] += _warning(f" ({counts.late:,} late)")
    if counts.rejected:
        parts.append(_warning(f"{counts.rejected:,} rejected"))
    parts += (f"{n:,} {kind}" for kind in ("filtered", "duplicate") if (n := getattr(counts, kind)))
    return ", ".join(parts)


def _status(counted_status: tuple[str, int]) -> str:
    status, count = counted_status
    text = f"{count:,} {status}"
    return _warning(text) if status in ("failed", "expired") else text


def _causes(report: Report, inputs: set[str]) -> Iterator[str]:
    for cause in report.causes:
        if cause.input in inputs:
            yield f"  {_warning(cause.stream)} {printable(str(cause)[:_REASON_WIDTH])}"


def _warning(text: str) -> str:
    return styled(text, "yellow", sys.stderr)


def _bar(share: float) -> str:
    filled = round(share * _BAR_WIDTH)
    return f"[{'#' * filled}{'.' * (_BAR_WIDTH - filled)}] {share:4.0%}"

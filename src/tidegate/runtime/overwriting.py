"""Refusing an output whose file is an input's, or another output's."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tidegate.diagnostics import Diagnostic, Mistakes
from tidegate.runtime.delivery import Outlet

_HINT = "write it to a file of its own"


def refuse_overwriting(
    outlets: Iterable[Outlet], read: Sequence[Path], report: Path | None
) -> None:
    mistakes = Mistakes()
    taken = dict.fromkeys(read, "the run reads it")
    if report is not None:
        if report.resolve() in map(Path.resolve, read):
            message = f"the report would overwrite {report}, but the run reads it"
            mistakes.add(Diagnostic("overwrite", message, hint=_HINT))
        taken[report] = "the report is written there"
    for outlet in outlets:
        destination = outlet.output.destination
        if destination is None or destination.path is None:
            continue
        if clash := next(filter(outlet.writer.overwrites, taken), None):
            message = f"`{destination.name}` would overwrite {clash}, but {taken[clash]}"
            mistakes.add(Diagnostic("overwrite", message, destination.span, _HINT))
        taken[destination.path] = f"`{destination.name}` is written there"
    mistakes.raise_any()

"""`simulate`."""

import logging
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl
from rich.console import Console
from rich.live import Live

from tidegate.catalog.built_in import ACTIONS, ALARMS
from tidegate.cli.flags import Format
from tidegate.cli.running import run_project
from tidegate.cli.view import Latest, View
from tidegate.connectors.sim.settings import Faults
from tidegate.diagnostics import did_you_mean, mistake
from tidegate.plan.nodes import Node
from tidegate.project.options import Options
from tidegate.project.program import STANDARD_STREAM, Program
from tidegate.runtime.live.run import LiveRun
from tidegate.runtime.outputs import Output, Taker
from tidegate.tools.simulation import SimulatedProject

_USUAL_SHARE = "0.05"
_WATCHED_SPEED = 3600
_REDRAWING = 0.1
_MOST_PANELS = 6

_log = logging.getLogger("tidegate")


def overrides_from(flags: Mapping[str, object], faults: Sequence[str]) -> dict[str, Any]:
    pairs = [fault.lower().partition("=") for each in faults for fault in each.split(",")]
    kinds = list(Faults.model_fields)
    for kind, _, _ in pairs:
        if kind not in kinds:
            hint = did_you_mean(kind, kinds) or "the faults are silence, late, garbage and clock"
            raise mistake("bad-option", f"there is no fault `{kind}`", hint=hint)
    given = {name: value for name, value in flags.items() if value is not None}
    return given | {"faults": {kind: share or _USUAL_SHARE for kind, _, share in pairs}}


def simulate_project(
    paths: Sequence[Path],
    options: Options,
    overrides: Mapping[str, Any],
    state: Path | None,
    printing: Format | None,
    report_file: Path | None,
    *,
    view: bool,
) -> None:
    prints = printing or any(url == STANDARD_STREAM for _, url in options.outputs)
    is_watched = sys.stdout.isatty() and not prints
    options = replace(options, state=state, state_chosen=state is not None)
    project = SimulatedProject.at(
        paths, options, overrides, _WATCHED_SPEED if is_watched else "max"
    )
    if not (view or is_watched):
        return run_project(project, printing, report_file)
    with closing(_Screen(paths[0].resolve().name)) as screen:
        run_project(project, printing, report_file, shown=screen.outputs, on_turn=screen.update)
    return None


class _Screen:
    def __init__(self, title: str) -> None:
        self._title, self._console = title, Console()
        self._live = Live(console=self._console, auto_refresh=False)
        self._run: LiveRun | None = None
        self._due = 0.0
        _log.addFilter(_is_trouble)

    def outputs(self, program: Program) -> list[Output]:
        catalog, nodes = program.catalog, dict(list(_shown(program).items())[:_MOST_PANELS])
        streams = [Latest(name, node, program.zone) for name, node in nodes.items()]
        self._view = View(self._title, program.zone, streams, acts=catalog.requests is not None)
        watched = [
            *zip(nodes, nodes.values(), (stream.take for stream in streams), strict=True),
            (ALARMS, catalog.stream(ALARMS), self._view.take_alarms),
            (ACTIONS, catalog.stream(ACTIONS), self._view.take_actions),
        ]
        return [_watching(name, node, take) for name, node, take in watched]

    def update(self, run: LiveRun) -> None:
        self._run = run
        if self._console.is_terminal and time.monotonic() >= self._due:
            self._draw()
            self._due = time.monotonic() + _REDRAWING

    def close(self) -> None:
        self._draw()
        self._live.stop()
        _log.removeFilter(_is_trouble)

    def _draw(self) -> None:
        if self._run is not None:
            self._live.update(self._view.drawn(self._console, self._run.now, self._run.report))
            self._live.start()
            self._live.refresh()


def _is_trouble(record: logging.LogRecord) -> bool:
    return record.levelno >= logging.WARNING


def _shown(program: Program) -> Mapping[str, Node]:
    """Return the contexts and queries, or else the readings."""
    catalog = program.catalog
    printed = {each.name: each.node for each in program.destinations if each.printed}
    own = {name: node for name, node in printed.items() if name not in (ALARMS, ACTIONS)}
    simulated = {b.stream: catalog.stream(b.stream) for b in program.bindings if b.source.live}
    derived = {name: node for name, node in program.derived_streams.items() if name != ALARMS}
    return {**own, **derived} or simulated


def _watching(name: str, node: Node, take: Callable[[pl.DataFrame], None]) -> Output:
    return Output(name, node, lambda _: Taker(take))

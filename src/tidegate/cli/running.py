"""`run` and `sql`."""

from __future__ import annotations

import gc
import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.cli.exits import stop_on_signals
from tidegate.cli.flags import Format
from tidegate.cli.logs import logging_to_stderr
from tidegate.cli.settling import settle_in
from tidegate.cli.summary import Progress, summary
from tidegate.cli.terminal import counted, say
from tidegate.connectors import Writer
from tidegate.diagnostics import RunError, io_errors, mistake, run_error
from tidegate.plan.types import Schema
from tidegate.project.program import STANDARD_STREAM, Destination, Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.run import Run
from tidegate.runtime.launch import Launch
from tidegate.runtime.outputs import Output, output_to

if TYPE_CHECKING:
    from tidegate.runtime.live.run import LiveRun

ROWS_ON_A_TERMINAL = 100
_PATIENCE = 3.0
"""The seconds after which a run that waits for the end of a pipe says so."""
_PIPE_NOTICE = (
    "Results come when the pipe ends, since its rows may need sorting. "
    "To stream them, add --order arrival or declare a WATERMARK."
)


def run_project(
    project: Project,
    printing: Format | None,
    report_file: Path | None,
    *,
    shown: Callable[[Program], Sequence[Output]] | None = None,
    on_turn: Callable[[LiveRun], None] | None = None,
    monitor: str | None = None,
) -> None:
    """`shown` gives outputs in the place of the printed ones, and `on_turn` watches a live run."""
    settle_in()
    with logging_to_stderr():
        _Session(project, printing, report_file, shown).run(on_turn, monitor)


class _Session:
    def __init__(
        self,
        project: Project,
        printing: Format | None,
        report_file: Path | None,
        shown: Callable[[Program], Sequence[Output]] | None,
    ) -> None:
        self._launch, self._shown = Launch(project), shown
        self._printing, self._report_file = printing, report_file
        self._progress = Progress()
        self._files: dict[str, str] = {}
        self._models: list[str] = []

    def run(self, on_turn: Callable[[LiveRun], None] | None, monitor: str | None) -> None:
        started = time.monotonic()
        try:
            self._run = run = self._launch.run(self._outputs, also_written=self._report_file)
        except KeyboardInterrupt:
            if not self._launch.is_listening:
                raise
            say("Stopped before the first message.")
            return
        try:
            if isinstance(run, Run):
                self._drive(run)
            else:
                _drive_live(run, on_turn, monitor)
        except KeyboardInterrupt:
            if not run.streaming:
                raise
        except (RunError, BrokenPipeError):
            self._write_report()
            raise
        self._write_report()
        seconds = time.monotonic() - started
        text = summary(
            run.report, self._files, seconds, live=not isinstance(run, Run), models=self._models
        )
        say(self._launch.project.secrets.hidden(text))
        if isinstance(run, Run) and self._launch.project.options.actuate:
            _require_delivered(run.report.actions)

    def _drive(self, run: Run) -> None:
        notice = threading.Timer(_PATIENCE, self._explain_wait, [run])
        notice.daemon = True
        notice.start()
        try:
            with closing(run.steps()) as steps:
                for _ in steps:
                    if not run.streaming:
                        self._progress.update(run)
        finally:
            notice.cancel()
            self._progress.clear()

    def _explain_wait(self, run: Run) -> None:
        if run.spooling:
            self._progress.clear()
            say(_PIPE_NOTICE)

    def _outputs(self, program: Program) -> list[Output]:
        printed = [each for each in program.destinations if each.printed]
        self._files = {each.name: str(each.path) for each in program.destinations if each.path}
        trained = (each.name for each in program.catalog.trainings)
        self._models = [name for name in trained if self._files.get(name, "").endswith(".json")]
        if self._shown:
            written = (each for each in program.destinations if not each.printed)
            return [*self._shown(program), *(output_to(each, program.zone) for each in written)]
        if not (program.live and self._launch.project.options.state):
            _require_an_output(program)
        return [
            self._printer(each, program.zone, titled=len(printed) > 1)
            if each.printed
            else output_to(each, program.zone)
            for each in program.destinations
        ]

    def _printer(self, destination: Destination, zone: str, *, titled: bool) -> Output:
        settings = destination.settings
        assert settings is not None
        default = "table" if sys.stdout.isatty() else "jsonl"
        chosen = self._printing or settings.format or default
        if chosen != "table":
            if sys.stdout.isatty():
                self._progress.silence()
            settings = settings.model_copy(update={"format": chosen})
            return output_to(replace(destination, settings=settings), zone)

        def table(schema: Schema) -> Writer:
            from tidegate.cli.table import TableWriter

            return TableWriter(
                schema,
                zone=zone,
                title=destination.name if titled else None,
                limit=None if self._printing else ROWS_ON_A_TERMINAL,
                at_once=self._run.streaming,
                before_printing=self._progress.clear,
            )

        return Output(destination.name, destination.node, table)

    def _write_report(self) -> None:
        if self._report_file is None:
            return
        text = json.dumps(self._run.report.to_dict(), indent=2) + "\n"
        if str(self._report_file) == STANDARD_STREAM:
            sys.stdout.write(text)
            return
        with io_errors(f"write the report to {self._report_file}"):
            self._report_file.parent.mkdir(parents=True, exist_ok=True)
            self._report_file.write_text(text, encoding="utf-8")


def _require_delivered(actions: Mapping[str, int]) -> None:
    if lost := actions.get("failed", 0) + actions.get("expired", 0):
        message = f"{counted(lost, 'action')} could not be delivered"
        raise run_error("undelivered", message, hint="--output actions=- says why")


def _drive_live(
    run: LiveRun, on_turn: Callable[[LiveRun], None] | None, address: str | None
) -> None:
    from tidegate.runtime.live.monitor import Monitor

    def stop(*_: object) -> None:
        """A second signal does not wait. The next run then recovers as from a crash."""
        run.stop()
        stop_on_signals()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, stop)
    with closing(Monitor(address)) as monitor, closing(run.steps()) as steps:
        for turn, _ in enumerate(steps):
            if turn == 0:
                gc.freeze()  # A collection that went through all of start-up would delay a message.
            monitor.update(run)
            if on_turn:
                on_turn(run)


def _require_an_output(program: Program) -> None:
    if not program.destinations:
        name = next(reversed([*program.catalog.inputs, *program.derived_streams]), "NAME")
        raise mistake(
            "no-output",
            "the program has no bare SELECT and no sink, so there is nothing to show",
            hint=f"add --output {name}=- to print a stream, or end with SELECT * FROM {name}",
        )

"""`run` and `sql`."""

import gc
import json
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from tidegate.cli.exits import stop_on_signals
from tidegate.cli.flags import Format
from tidegate.cli.summary import Progress, summary
from tidegate.cli.terminal import say
from tidegate.connectors import Writer
from tidegate.diagnostics import Diagnostic, RunError, mistake
from tidegate.plan.types import Schema
from tidegate.project.program import STANDARD_STREAM, Destination, Program
from tidegate.project.project import Project
from tidegate.runtime.outputs import Output, output_to
from tidegate.runtime.run import Run

ROWS_ON_A_TERMINAL = 100
_PATIENCE = 3.0
"""The seconds after which a run that waits for the end of a pipe says so."""
_PIPE_NOTICE = (
    "Results come when the pipe ends, since its rows may need sorting. "
    "To stream them, add --order arrival or declare a WATERMARK."
)


def run_project(project: Project, printing: Format | None, report_file: Path | None) -> None:
    stop_on_signals()  # Importing Polars replaced the handler.
    gc.freeze()
    gc.enable()
    _Session(project, printing, report_file).run()


class _Session:
    def __init__(self, project: Project, printing: Format | None, report_file: Path | None) -> None:
        self._project, self._printing, self._report_file = project, printing, report_file
        self._run = Run(project, self._outputs, also_written=report_file)
        self._progress = Progress()
        self._files: dict[str, str] = {}

    def run(self) -> None:
        started = time.monotonic()
        try:
            self._drive()
        except KeyboardInterrupt:
            if not self._run.streaming:
                raise
        except (RunError, BrokenPipeError):
            self._write_report()
            raise
        self._write_report()
        text = summary(self._run.report, self._files, time.monotonic() - started)
        say(self._project.secrets.hidden(text))

    def _drive(self) -> None:
        notice = threading.Timer(_PATIENCE, self._explain_wait)
        notice.daemon = True
        notice.start()
        try:
            with closing(self._run.steps()) as steps:
                for _ in steps:
                    if not self._run.streaming:
                        self._progress.update(self._run)
        finally:
            notice.cancel()
            self._progress.clear()

    def _explain_wait(self) -> None:
        if self._run.spooling:
            self._progress.clear()
            say(_PIPE_NOTICE)

    def _outputs(self, program: Program) -> list[Output]:
        _require_an_output(program)
        printed = [each for each in program.destinations if each.printed]
        self._files = {each.name: str(each.path) for each in program.destinations if each.path}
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
        try:
            self._report_file.parent.mkdir(parents=True, exist_ok=True)
            self._report_file.write_text(text, encoding="utf-8")
        except OSError as error:
            message = f"cannot write the report to {self._report_file}: {error.strerror}"
            raise RunError([Diagnostic("io-error", message)]) from None


def _require_an_output(program: Program) -> None:
    if not program.destinations:
        name = next(reversed([*program.catalog.inputs, *program.derived_streams]), "NAME")
        raise mistake(
            "no-output",
            "the program has no bare SELECT and no sink, so there is nothing to show",
            hint=f"add --output {name}=- to print a stream, or end with SELECT * FROM {name}",
        )

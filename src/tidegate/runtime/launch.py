"""Compiles a project, and chooses between the live and the bounded runtime."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from tidegate.catalog.built_in import BUILT_IN_STREAMS
from tidegate.connectors.messages import Messages
from tidegate.plan.nodes import Plan
from tidegate.project.inputs.sources import InputSource
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.run import Run
from tidegate.runtime.engines import Outputs, bounded_run, live_run
from tidegate.runtime.live.stand_ins import is_trial_on_files
from tidegate.runtime.outputs import Output, scanned

if TYPE_CHECKING:
    from tidegate.runtime.live.reception import Reception
    from tidegate.runtime.live.run import LiveRun


class Launch:
    def __init__(self, project: Project, patience: float | None = None) -> None:
        """`patience` is how many seconds to wait for the message that shows an input's columns."""
        self.project = copy(project)
        self.project.options = replace(project.options, listener=self.first_messages)
        self.samples: dict[str, Sequence[Messages]] = {}
        self._patience = patience
        self._reception: Reception | None = None

    @property
    def is_listening(self) -> bool:
        return self._reception is not None

    def first_messages(self, source: InputSource) -> Sequence[Messages]:
        from tidegate.runtime.live.reception import Reception

        self._reception = self._reception or Reception(self.project)
        self.samples[source.name] = self._reception.first_messages(source, self._patience)
        return self.samples[source.name]

    def run(
        self, outputs: Outputs, *, also_written: Path | None = None, rules: bool = True
    ) -> Run | LiveRun:
        """Without `rules`, a run on files computes only what its outputs need."""
        try:
            with self.project.discreet():
                program = self.project.compile()
                is_live = program.live and self._needs_live_input(program, outputs(program), rules)
        except BaseException:
            self.close()
            raise
        if not is_live:
            self._stop_listening()
            return bounded_run(
                self.project, outputs, also_written=also_written, rules=rules, program=program
            )
        return live_run(self.project, program, outputs, self._reception, also_written)

    def give_up(self, error: Exception) -> None:
        """From another thread, have a wait for an input's first message raise."""
        if self._reception:
            self._reception.inlet.failure = error

    def close(self) -> None:
        self._stop_listening()
        self.project.close()

    def _stop_listening(self) -> None:
        if self._reception:
            self._reception.close()

    def _needs_live_input(self, program: Program, outputs: Sequence[Output], rules: bool) -> bool:
        """Asking for a result of files alone connects to nothing."""
        options = self.project.options
        everything = options.actuate or (rules and not (options.outputs or options.training))
        if is_trial_on_files(program, outputs, rules=everything):
            return False
        if everything:
            return True
        read = scanned(Plan({output.name: output.node for output in outputs}))
        live = {each.stream for each in program.bindings if each.source.live}
        return not read.isdisjoint(live | (BUILT_IN_STREAMS.keys() - program.catalog.inputs.keys()))

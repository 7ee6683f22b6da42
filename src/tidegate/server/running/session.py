"""One run of the served project, on a thread of its own."""

import logging
import shutil
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl

from tidegate.connectors.fence import FENCE
from tidegate.diagnostics import Diagnostic, RunError, TidegateError, run_error
from tidegate.engines.embedded.steps.rules.standing import Standing
from tidegate.plan.types import Schema
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.bounded.run import Run
from tidegate.runtime.clock import WallClock
from tidegate.runtime.launch import Launch
from tidegate.runtime.live.assembly import Assembly
from tidegate.runtime.live.embedded import EmbeddedLiveRun
from tidegate.runtime.live.monitor import Monitor
from tidegate.runtime.live.run import LiveRun
from tidegate.runtime.live.simulated import is_simulated
from tidegate.runtime.outputs import Output, Taker, output_to
from tidegate.runtime.released import Released
from tidegate.server.running.taps import Taps
from tidegate.server.running.watching import TAP, watchable
from tidegate.server.workspace import Texts, Workspace

log = logging.getLogger("tidegate")

State = Literal["idle", "starting", "running", "finished", "failed"]

_PATIENCE = 2.0
"""The seconds that a request waits for the run's next turn, before it makes do with older news."""
_GLANCE = 0.05
_STOPPED = Diagnostic("stopped", "the run has stopped")


class Session:
    def __init__(
        self, workspace: Workspace, taps: Taps, texts: Texts, simulations: Path, *, trusted: bool
    ) -> None:
        """A `trusted` project is the one that the server's owner started it on."""
        self._workspace, self._taps, self._simulations = workspace, taps, simulations
        self.state: State = "starting"
        self.failure: TidegateError | None = None
        self.run: Run | LiveRun | None = None
        self.simulated = False
        self.folder = workspace.folder.path
        self.began = threading.Event()
        """It is set once the run takes input, or has ended."""
        self._launch: Launch | None = None
        self._parts: Assembly | None = None
        self._stopping = False
        self._drafts = ExitStack()
        self._asked: deque[Future[None]] = deque()
        self._raised: tuple[object, pl.DataFrame | None] = None, None
        self._thread = threading.Thread(target=self._work, args=[texts, trusted], name="run")
        self._thread.start()

    @property
    def live(self) -> EmbeddedLiveRun | None:
        return (
            self.run if isinstance(self.run, EmbeddedLiveRun) and self.state == "running" else None
        )

    @property
    def on_files(self) -> bool:
        return isinstance(self.run, Run)

    @property
    def waits_for_columns(self) -> bool:
        return self.run is None and bool(self._launch and self._launch.is_listening)

    def edit(self, texts: Texts) -> list[str]:
        """Have other texts take over from those that run, and return what that did."""
        assert isinstance(self.run, EmbeddedLiveRun)
        edit = self.run.deploy(partial(self._load, texts))
        self.run.wake()
        while not edit.settled.wait(_GLANCE):
            if not self._thread.is_alive():
                raise self.failure or RunError([_STOPPED])
        if edit.refusal:
            raise edit.refusal
        return list(map(edit.parts.project.secrets.hidden, edit.deployment.said))

    def raised(self) -> pl.DataFrame | None:
        """Return the alarms that are raised, as the engine has them between two turns."""
        if (run := self.live) and self._raised[0] != self._alarm_mark():
            self._asked.append(answer := Future[None]())
            run.wake()
            with suppress(TimeoutError):
                answer.result(_PATIENCE)
        return self._raised[1]

    def stop(self) -> None:
        self._stopping = True
        while self._thread.is_alive():
            if isinstance(self.run, LiveRun):
                self.run.stop()
                self.run.wake()
            elif self._launch and self.run is None:
                self._launch.give_up(RunError([_STOPPED]))
            self._thread.join(_GLANCE)

    def _work(self, texts: Texts, trusted: bool) -> None:
        try:
            with self._drafts:
                self._run(texts, trusted)
        except TidegateError as error:
            self.failure = error
        except Exception as error:
            log.exception("the run failed")
            self.failure = run_error("internal", f"the run failed: {type(error).__name__}")
        if self.failure and not self._stopping:
            for line in str(self.failure).splitlines():
                log.error("%s", line)
        self._taps.sightings.save()
        self.state = "failed" if self.failure else "finished"
        self.began.set()

    def _run(self, texts: Texts, trusted: bool) -> None:
        fence = self._workspace.fence
        project = self._load(texts, fence.trust if trusted else None)
        self._keep_simulation_apart(project)
        self._launch = Launch(project)
        self.run = run = self._launch.run(self._outputs)
        self._taps.begin(real=not (self.simulated or self.on_files))
        if isinstance(run, EmbeddedLiveRun):
            run.watch = self._watch
        with closing(Monitor(None)) as monitor, closing(run.steps()) as steps:
            for _ in steps:
                if isinstance(run, LiveRun):
                    monitor.update(run)
                elif self._stopping:
                    return
                if self.state == "starting" and (isinstance(run, Run) or run.health().running):
                    FENCE.set(fence.require)
                    self.state = "running"
                    self.began.set()
                self._taps.note_time()
                self._answer()
            self._note_raised()

    def _load(self, texts: Texts, fence: Callable[[Path], None] | None = None) -> Project:
        """The texts go on standing, as the run compiles them later, and may do so again."""
        self._drafts.close()
        self._drafts.enter_context(self._workspace.standing(texts, fence))
        return self._workspace.servable()

    def _keep_simulation_apart(self, project: Project) -> None:
        """Its made-up past starts afresh, and stays out of the real one."""
        with suppress(TidegateError):
            self.simulated = is_simulated(project.compile())
        if self.simulated:
            shutil.rmtree(self._simulations, ignore_errors=True)
            self.folder = self._simulations
            project.options = replace(
                project.options, state=self.folder, state_chosen=True, dry_run=False
            )

    def _outputs(self, program: Program) -> Sequence[Output]:
        """Nothing is printed. A run on files gives rows to writers, and a live one by rounds."""
        outputs = [
            Output(each.name, each.node) if each.printed else output_to(each, program.zone)
            for each in program.destinations
        ]
        if self.on_files:
            self._taps.expect(program)
        return outputs + [
            Output(TAP + name, node, partial(self._writer, name) if self.on_files else None)
            for name, node in watchable(program).items()
        ]

    def _writer(self, name: str, _: Schema) -> Taker:
        """A run on files that starts again opens another."""
        recent = self._taps.streams[name].recent
        recent.clear()
        recent.count = 0
        return Taker(lambda rows: self._taps.add(name, rows, WallClock().now()), revocable=True)

    def _watch(self, parts: Assembly, released: Released) -> None:
        if parts is not self._parts:
            self._parts = parts
            self._taps.expect(parts.program)
        if parts.driver:
            self._taps.take(released.outputs, WallClock().now())
        elif released.arrived >= self._taps.started:  # A replay brings no news.
            self._taps.take(released.outputs, released.arrived)

    def _answer(self) -> None:
        if self._asked:
            self._note_raised()
            while self._asked:
                self._asked.popleft().set_result(None)

    def _note_raised(self) -> None:
        if self._parts:
            steps = self._parts.core.engine.steps.values()
            self._raised = self._alarm_mark(), Standing(steps).raised()

    def _alarm_mark(self) -> object:
        return self._parts, self._taps.named("alarms")[1].recent.count

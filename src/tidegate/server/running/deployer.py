"""Decides which texts run, and changes that. A deploy that fails changes nothing."""

import logging
import threading
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Literal

from typing_extensions import TypedDict

from tidegate.diagnostics import Mistakes, TidegateError, mistake
from tidegate.project.actions.binder import require_bound
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.project.settings.secrets import unset_variable
from tidegate.runtime.deploy.preview import preview
from tidegate.runtime.live.simulated import is_simulated
from tidegate.server.running.session import Session, State
from tidegate.server.running.taps import Taps
from tidegate.server.running.versions import Version, Versions
from tidegate.server.running.watching import results_of
from tidegate.server.workspace import (
    Texts,
    Workspace,
    is_empty,
    require_version,
    uses_simulator,
    version_of,
)
from tidegate.storage.folder import StateFolder, is_state

log = logging.getLogger("tidegate")

_GLANCE = 0.02


class Change(TypedDict):
    path: str
    change: Literal["added", "changed", "removed"]


class Outlook(TypedDict):
    changed: list[Change]
    effects: list[str]


class Deployed(Outlook):
    version: int
    time: str
    note: str | None


class Deployer:
    def __init__(self, workspace: Workspace, folder: Path) -> None:
        """`folder` is the server's own, in the state folder."""
        self._workspace, self._simulations = workspace, folder / "simulation"
        self.versions, self.taps = Versions(folder), Taps(folder)
        self.session: Session | None = None
        self.running: Version | None = None
        self.refusal: TidegateError | None = None
        """Why the saved files did not start, while an earlier version runs in their place."""
        self.deploying = threading.RLock()

    @property
    def state(self) -> State:
        return self.session.state if self.session else "idle"

    @property
    def texts(self) -> Texts:
        return self.running.files if self.running else {}

    @property
    def folder(self) -> StateFolder:
        """Where the history of what runs is."""
        if self.session and is_state(self.session.folder):
            return StateFolder(self.session.folder)
        return self._workspace.folder

    def begin(self) -> None:
        """Run the files. If they are a draft or have mistakes, run what was deployed last."""
        saved, last = self._workspace.saved(), self.versions.last()
        if self.versions.is_draft(saved) and saved != (last.files if last else {}):
            log.warning("the files have changes that were saved but not deployed, which do not run")
        else:
            try:
                self._start(saved, trusted=True)
                self.running = (
                    None if is_empty(saved) else self.versions.add(saved, "as at the start")
                )
                return
            except TidegateError as error:
                self.refusal = error
        if last and last.files != (saved if self.refusal else None):
            log.warning("version %d runs, as it was deployed at %s", last.version, last.time)
            self._restart(last, trusted=True)

    def outlook(self, texts: Texts) -> Outlook:
        """Raise what a deploy would, as far as that can be known without connecting."""
        effects: list[str] = []
        if not is_empty(texts):
            with self._workspace.compiled(texts) as (project, program):
                _require_runnable(project, program)
                _, lines = preview(project, self._workspace.folder, results_of)
                effects = list(map(project.secrets.hidden, lines))
        self._can_take_over(texts)
        return {"changed": changes(self.texts, texts), "effects": effects}

    def deploy(self, texts: Texts, note: str | None, base: Texts) -> Deployed:
        """Run `texts`, and then write those that differ from `base`, the files as read."""
        workspace, written = self._workspace, [each["path"] for each in changes(base, texts)]
        with self.deploying, workspace.editing if written else nullcontext():
            saved = workspace.saved()
            for name in written:
                require_version(
                    name, saved.get(name), version_of(base[name]) if name in base else None
                )
            changed, effects = changes(self.texts, texts), self._take_over(texts)
            self.running = version = self.versions.add(texts, note)
            self.refusal = None
            for name in written:
                workspace.write(name, texts.get(name))
            with workspace.editing:
                if workspace.saved() == texts:
                    self.versions.forget_draft()
        log.info("version %d is deployed", version.version)
        return {
            "version": version.version,
            "time": version.time,
            "note": version.note,
            "changed": changed,
            "effects": effects,
        }

    def stop(self) -> None:
        if self.session:
            self.session.stop()

    def require_no_draft(self, saved: Texts, hint: str) -> None:
        if names := [each["path"] for each in changes(self.texts, saved)]:
            message = f"there are saved changes that are not deployed, in {', '.join(names)}"
            raise mistake("undeployed-changes", message, hint=hint)

    def _take_over(self, texts: Texts) -> list[str]:
        session, program, was_running = self.session, self.taps.program, self.state == "running"
        if session and self._can_take_over(texts):
            return session.edit(texts)
        effects = self.outlook(texts)["effects"]
        self.stop()
        try:
            self._start(texts, trusted=False)
        except TidegateError:
            self.session = session
            self.taps.expect(program)
            if self.running and was_running:
                self._restart(self.running, trusted=False)
            raise
        return effects

    def _can_take_over(self, texts: Texts) -> bool:
        """Whether these can take the place of the running program without a stop."""
        is_real = has_simulator = False
        if not is_empty(texts):
            with self._workspace.compiled(texts) as (_, program):
                is_real = program.live and not is_simulated(program)
                has_simulator = uses_simulator(program)
        session = self.session
        parts = session.live.parts if session and session.live else None
        if session is None or parts is None or session.simulated:
            return False
        raised = session.raised()
        if not is_real and raised is not None and raised.height and parts.program.actions:
            raise mistake(
                "stranded-device",
                f"`{raised['alarm'][0]}` is raised, and this would end the run that can clear it",
                hint="remove the alarm in one deploy, and the last live input in the next",
            )
        return is_real and not (has_simulator or parts.simulation)

    def _start(self, texts: Texts, *, trusted: bool) -> None:
        if is_empty(texts):
            self.session = None
            self.taps.expect(None)
            return
        self.session = session = Session(
            self._workspace, self.taps, texts, self._simulations, trusted=trusted
        )
        while not (session.began.wait(_GLANCE) or session.waits_for_columns):
            pass
        if session.failure:
            raise session.failure

    def _restart(self, version: Version, *, trusted: bool) -> None:
        """If it fails too, its session says why."""
        self.running = version
        with suppress(TidegateError):
            self._start(version.files, trusted=trusted)


def _require_runnable(project: Project, program: Program) -> None:
    mistakes = Mistakes()
    for name in sorted(project.secrets.unset):
        with mistakes.gathered():
            raise unset_variable(name, None)
    for source in (each.source for each in program.bindings):
        with mistakes.gathered():
            if source.bound and not source.live:
                _ = source.reader
    with mistakes.gathered():
        if program.live and not (project.options.dry_run or is_simulated(program)):
            require_bound(program)
    mistakes.raise_any()


def changes(old: Texts, new: Texts) -> list[Change]:
    return [
        {
            "path": name,
            "change": "added" if name not in old else "changed" if name in new else "removed",
        }
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]

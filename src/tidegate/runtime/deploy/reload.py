"""An edit of a program that is running. Until it takes over, a mistake changes nothing."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from tidegate.connectors.messages import Messages
from tidegate.diagnostics import TidegateError, mistake
from tidegate.project.inputs.sources import InputSource
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.deploy.deployment import Deployment
from tidegate.runtime.live.assembly import Assembly
from tidegate.runtime.live.files import with_settled_columns
from tidegate.runtime.live.reception import Reception
from tidegate.runtime.live.samples import saved_samples
from tidegate.runtime.live.tenure import Tenure
from tidegate.runtime.outputs import Output

log = logging.getLogger("tidegate")

_RESTART = "stop the run, and start it again"


class Reload:
    def __init__(
        self,
        load: Callable[[], Project],
        outputs: Callable[[Program], Sequence[Output]],
        reception: Reception,
        also_written: Path | None,
    ) -> None:
        self._load, self._outputs = load, outputs
        self._reception, self._also_written = reception, also_written
        self._project: Project | None = None
        self.refusal: TidegateError | None = None
        self.settled = threading.Event()
        """It is set once the edit has taken over, or has been refused."""

    def prepare(self, tenure: Tenure) -> Iterator[None]:
        """Check and rebuild. The running program takes a turn at each pause."""
        running, committer = tenure.parts, tenure.committer
        with self._refusing():
            if (state := committer.state) is None or running.simulation:
                what = "keeps no state" if state is None else "is simulated"
                raise mistake("no-deploy", f"a run that {what} cannot be edited", hint=_RESTART)
            self._project = project = self._load()
            listener = partial(known_messages, saved_samples(state.folder.path))
            project.options = replace(project.options, listener=listener)
            with project.discreet():
                self._assemble(project, running)
                committer.checkpoint(running.clock.now())
                covered = committer.dispatch.position
                checkpoint = state.checkpoints.load(at_most=covered)
                self.deployment = Deployment(
                    project, self.parts.core, self.parts.new_core, state.folder, checkpoint, covered
                )
                yield from self.deployment.prepare()
                for _ in self.deployment.succession.catch_up(committer.dispatch.position):
                    yield

    def is_agreed(self, tenure: Tenure) -> bool:
        """Have the running program take its last round, unless the edit is refused after all."""
        state, dispatch = tenure.committer.state, tenure.committer.dispatch
        if state and not self.refusal:
            tenure.pause()
            with self._refusing(), self.parts.project.discreet():
                deque(self.deployment.decide(state.journal, dispatch.position, self.parts.clock), 0)
                self._reception.try_out(self.sources)
        return not self.refusal

    def _assemble(self, project: Project, running: Assembly) -> None:
        program = with_settled_columns(project, project.compile())
        if not program.live:
            raise mistake("no-deploy", "the edited program has no live input", hint=_RESTART)
        outputs = self._outputs(program)
        self.parts = parts = Assembly(
            project, program, outputs, self._reception, self._also_written
        )
        if parts.simulation:
            raise mistake("no-deploy", "a simulation cannot join a run", hint=_RESTART)
        parts.clock = running.clock
        parts.check_sinks()
        self.sources = self._reception.changed(parts.sources)

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        try:
            yield
        except TidegateError as error:
            self.refusal = error
            if self._project:
                self._project.close()
            for line in str(error).splitlines():
                log.error("%s", line)
            log.error("the edit is not deployed, and the program goes on as it was")
            self.settled.set()


def known_messages(
    samples: Mapping[str, Sequence[Messages]], source: InputSource
) -> Sequence[Messages]:
    """Return the messages from which a run has learnt an input's columns."""
    if source.name not in samples:
        message = f"the columns of `{source.name}` are neither declared nor learnt yet"
        hint = "list them in CREATE STREAM, or start the run again, which learns them"
        raise mistake("undeclared-columns", message, source.place("url"), hint)
    return samples[source.name]

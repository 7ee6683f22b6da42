"""Puts the parts of a live run together, which finds every mistake before a message is taken."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.runtime.clock import Clock, WallClock
from tidegate.runtime.dispatch import Dispatch, witnessed_streams
from tidegate.runtime.live.core import Core
from tidegate.runtime.live.reception import Reception
from tidegate.runtime.live.simulated import is_real, is_simulated, simulation_for
from tidegate.runtime.outputs import Output
from tidegate.runtime.overwriting import refuse_overwriting


class Assembly:
    def __init__(
        self,
        project: Project,
        program: Program,
        outputs: Sequence[Output],
        reception: Reception,
        also_written: Path | None,
    ) -> None:
        options, secrets = project.options, project.secrets
        nodes = {output.name: output.node for output in outputs}
        self.core = Core(program, nodes, witnessed=witnessed_streams(program), secrets=secrets)
        sources = (each.source for each in self.core.wiring.bindings)
        files = (path for s in sources if s.bound and not s.live for path in s.reader.paths)
        refuse_overwriting(outputs, program.actions, [*project.files, *files], also_written)
        simulated = is_simulated(program)
        if options.state_chosen or not simulated:
            reception.claim_state()
        state = reception.state
        after = state.journal.arrived if state else 0
        simulation = simulation_for(program, secrets, after)
        self.driver = simulation if simulated else None
        """The simulation, if it is what moves the clock."""
        self.clock: Clock = self.driver or WallClock(after)
        for binding in program.bindings:
            if binding.source.live:
                reception.open(binding.feed, binding.source, simulation)
        reception.keep_samples()
        self.dispatch = Dispatch(
            program,
            outputs,
            clock=self.clock,
            secrets=secrets,
            folder=state.folder.path if state else None,
            identity=state.folder.identity if state else "",
            simulation=simulation,
            dry_run=options.dry_run or (simulated and not options.actuate and is_real),
            fallback="sim://" if simulated else None,
            threads=not simulated,
            wake=reception.inlet.nudge,
        )

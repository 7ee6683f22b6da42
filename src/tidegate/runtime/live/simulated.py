"""The simulator's part in a live run."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tidegate.connectors.registry import scheme_of
from tidegate.project.program import Program
from tidegate.project.settings.secrets import Secrets
from tidegate.runtime.clock import WallClock
from tidegate.runtime.live.files import Reading

if TYPE_CHECKING:
    from tidegate.connectors.sim.simulation import Simulation
    from tidegate.project.actions.binding import ActionBinding

SCHEME = "sim"
_INSTANCES = ".instances"


def is_simulated(program: Program) -> bool:
    """Whether all that is live about a program is the simulator, which then gives it its clock."""
    urls = [each.source.settings.url for each in program.bindings if each.source.live]
    return bool(urls) and all(scheme_of(url) == SCHEME for url in urls)


def is_real(action: ActionBinding) -> bool:
    return scheme_of(action.url or "") != SCHEME


def simulation_for(program: Program, secrets: Secrets, after: int) -> Simulation | None:
    """`after` is when the journal's last round arrived."""
    inputs = {
        each.feed: (each.stream, each.source.settings)
        for each in program.bindings
        if scheme_of(each.source.settings.url) == SCHEME
    }
    if not inputs and all(map(is_real, program.actions)):
        return None
    from tidegate.connectors.sim.simulation import Simulation

    declared = {
        each.stream.removesuffix(_INSTANCES): Reading(
            each, program.zone, secrets, WallClock()
        ).whole()
        for each in program.bindings
        if each.stream.endswith(_INSTANCES)
    }
    alone = is_simulated(program)
    return Simulation(
        program.catalog, program.zone, inputs, alone=alone, after=after, declared=declared
    )

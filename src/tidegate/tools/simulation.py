"""A project with the simulator in the place of every device, so that nothing real is touched."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tidegate.connectors.sim.settings import SimInput
from tidegate.diagnostics import mistake
from tidegate.plan.names import spelling
from tidegate.project.inputs.sources import InputSource
from tidegate.project.options import Options
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.project.settings.validation import checked

_USUAL_DURATION = "1 day"


class SimulatedProject(Project):
    """It writes only the outputs that its options name."""

    _overrides: Mapping[str, Any]
    _usual_speed: float | str

    @classmethod
    def at(
        cls,
        paths: Sequence[Path],
        options: Options,
        overrides: Mapping[str, Any],
        speed: float | str,
    ) -> "SimulatedProject":
        """`overrides` are settings of `sim://`. `speed` is for where nothing else gives one."""
        project = cls.load(paths, replace(options, simulated=True))
        project.secrets.needed = False
        project._overrides, project._usual_speed = overrides, speed
        commanded = (name for name, device in project.design().devices.items() if device.methods)
        project.options = replace(project.options, actions=dict.fromkeys(commanded, "sim://"))
        return project

    def compile(self) -> Program:
        program = super().compile()
        sources = [b.source for b in program.bindings if isinstance(b.source.settings, SimInput)]
        rules = (rule for rule in program.catalog.rules.values() if rule.schedule)
        scheduled = sorted({command.device for rule in rules for command in rule.commands})
        if scheduled and not (sources or self.options.inputs):
            # With nothing to sense, the devices that a schedule commands keep the time.
            return self.with_inputs([(name, "sim://?every=1 hr") for name in scheduled]).compile()
        if not sources:
            hint = "declare a device with a source, or a stream with its columns"
            raise mistake("no-input", "the program has no input to simulate", hint=hint)
        self._override(sources)
        asked = [name for name, _ in self.options.outputs if name]
        wanted = (
            each
            for each in program.destinations
            if spelling(each.name, asked)
            or each.settings is None
            or each.printed
            or any(name is None and url == each.settings.url for name, url in self.options.outputs)
        )
        return replace(program, destinations=tuple(wanted))

    def _override(self, sources: Sequence[InputSource]) -> None:
        stated = [source.settings.model_dump(exclude_unset=True) for source in sources]
        for source, values in zip(sources, stated, strict=True):
            faults = values.get("faults", {}) | self._overrides.get("faults", {})
            values |= {**self._usual(stated), **self._overrides, "faults": faults, "url": "sim://"}
            source.settings = checked(SimInput, values, ())

    def _usual(self, stated: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        given = {key: value for each in (*stated, self._overrides) for key, value in each.items()}
        speed = given.get("speed", self._usual_speed)
        usual = {"speed": speed} | ({} if speed in (1, "1") else {"duration": _USUAL_DURATION})
        return {key: value for key, value in usual.items() if key not in given}

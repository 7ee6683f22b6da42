"""One backtest: of a program, of two versions of it, or of several values of its parameters."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import product
from math import prod
from pathlib import Path
from zoneinfo import ZoneInfo

import polars as pl

from tidegate.diagnostics import mistake
from tidegate.frozen import frozen
from tidegate.plan.datetimes import to_instant
from tidegate.project.files import find_files
from tidegate.project.models import no_model_in
from tidegate.project.options import Options
from tidegate.project.program import STANDARD_STREAM
from tidegate.project.project import Project
from tidegate.project.texts import mentions
from tidegate.tools.backtest import running
from tidegate.tools.backtest.past import with_its_past
from tidegate.tools.backtest.trial import Trial

MAX_TRIALS = 100


@frozen
class Backtest:
    paths: Sequence[Path]
    options: Options
    sweep: Mapping[str, Sequence[object]]
    """The parameters that are given several values."""
    against: Path | None = None
    since: str | None = None
    until: str | None = None
    plots: bool = False

    def trials(self) -> Iterator[Trial]:
        """Yield one for each combination of values, or else the old version's and the new one's."""
        self._check()
        if self.against:
            yield self.trial("old", {}, self._old(self.against))
        for values in product(*self.sweep.values()):
            params = dict(zip(self.sweep, values, strict=True))
            label = ", ".join(f"{name} = {value}" for name, value in params.items())
            project = self._loaded(self.paths, {**self.options.params, **params})
            yield self.trial("new" if self.against else label, params, project)

    def _check(self) -> None:
        count = prod(map(len, self.sweep.values()))
        if count > MAX_TRIALS:
            message = f"--set gives {count:,} combinations of values; the limit is {MAX_TRIALS}"
            raise mistake("limit", message, hint="try a few values, then more near the best")
        if self.against and self.sweep:
            message = "--against compares two versions, so each --set takes one value"
            raise mistake("bad-option", message, hint="try the values first, and compare after")
        is_piped = any(url == STANDARD_STREAM for _, url in self.options.inputs)
        if is_piped and (self.against or self.sweep):
            message = "standard input can be read only once, and this needs several passes"
            raise mistake("bad-option", message, hint="save it to a file first")

    def _loaded(self, paths: Sequence[Path], params: Mapping[str, object]) -> Project:
        return Project.load(paths, replace(self.options, params=params))

    def _old(self, path: Path) -> Project:
        """It has the new version's settings if it has none, and the flags that it has a use for."""
        settings = None if find_files([path]).settings else find_files(self.paths).settings
        project = self._loaded([path, settings] if settings else [path], {})
        text = "\n".join(source.text for source in project.sources)
        project.options = replace(
            project.options,
            params={n: value for n, value in self.options.params.items() if mentions(text, n)},
            inputs=[each for each in self.options.inputs if mentions(text, each[0].split(".")[-1])],
        )
        return project

    def trial(self, label: str, params: Mapping[str, object], project: Project) -> Trial:
        project, program, folder = with_its_past(project)
        with project.discreet(), closing(project):
            if program.untrained:
                raise no_model_in(program.untrained[0])
            since = time_of_flag("--from", self.since, program.zone)
            until = time_of_flag("--to", self.until, program.zone)
            if since is not None and until is not None and since >= until:
                raise mistake("bad-option", "--from must be before --to")
            if folder is None:
                found = running.over_files(project, self.plots)
            else:
                found = running.over_history(project, program, folder, self.plots)
            read = (each.source for each in program.bindings if each.stream in found.report.inputs)
            sources = [each for each in read if each.bound and not each.live and not folder]
            files = [*project.files, *(path for each in sources for path in each.reader.paths)]
        alarms, actions = pl.concat(found.alarms), pl.concat(found.actions)
        return Trial(
            label,
            params,
            found.program,
            files,
            found.report,
            found.values,
            alarms,
            actions,
            since,
            until,
        )


def time_of_flag(flag: str, text: str | None, zone: str) -> int | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        hint = f'write it as in {flag} 2024-03-01 or {flag} "2024-03-01 18:30"'
        raise mistake("bad-option", f"`{text}` is not a time", hint=hint) from None
    return to_instant(moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)))

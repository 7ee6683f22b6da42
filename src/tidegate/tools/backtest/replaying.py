"""The rounds that a program would have been given, had it been running."""

from collections.abc import Iterator

import polars as pl

from tidegate.columnar.frames import stacked
from tidegate.diagnostics import Mistakes, mistake
from tidegate.plan.names import spelling
from tidegate.plan.polars_types import no_rows
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.project.schedules import schedules_of
from tidegate.runtime.clock import WallClock
from tidegate.runtime.history.past import StoredPast
from tidegate.runtime.history.programs import Programs
from tidegate.runtime.history.supply import supply_from
from tidegate.runtime.history.tables import ScheduledTables
from tidegate.runtime.live import marks
from tidegate.runtime.live.files import Reading
from tidegate.runtime.live.wiring import is_table
from tidegate.runtime.services.recorded import Recorded
from tidegate.storage.entries import Content, Entry, Round, Rows
from tidegate.storage.folder import StateFolder
from tidegate.storage.replay import first_kept, rounds
from tidegate.tools.backtest.past import inputs_needed, is_flagged


def rounds_for(project: Project, program: Program, folder: StateFolder) -> Iterator[Round]:
    """Yield the journal's rounds, with the tables that the journal lacks added to them."""
    needed, programs = inputs_needed(program), Programs(folder)
    require_history(program, needed, programs)
    files = {b.stream for b in program.bindings if b.stream in needed and not b.source.live}
    start = first_kept(folder, needed - files)
    computed = ScheduledTables(program, _unlike_the_run(program, needed, programs))
    recorded = Recorded(folder)
    given = {name for name in files if is_flagged(project, name)}
    journalled = rounds(folder, start, streams=needed - given - computed.schedules.keys())
    for count, round_ in enumerate(journalled):
        position, arrived = round_[0].position, round_[0].arrived
        added: list[Content] = []
        if not count:
            for name in sorted(files - computed.schedules.keys()):
                added += _first_rows(project, program, name, folder, start)
        for name in computed.take_due(arrived):
            past = StoredPast(folder, computed.sources, programs, position)
            rows = computed.compute(name, arrived, supply_from(past, program), recorded)
            added.append(Rows(name, rows))
        if start and not count:
            live = (each.feed for each in program.bindings if each.source.live)
            added += (marks.connected(feed, [""]) for feed in live)
        yield [*(Entry(position, arrived, content) for content in added), *round_]


def require_history(program: Program, needed: set[str], programs: Programs) -> None:
    """A stream that was never journalled would pass for one that was quiet."""
    kept = [name for each in programs.newest_first() for name in each["feeds"]]
    mistakes = Mistakes()
    for binding in program.bindings:
        with mistakes.gathered():
            if binding.source.live and binding.stream in needed and binding.feed not in kept:
                similar = spelling(binding.feed, kept)
                hint = f"it is spelt `{similar}` there" if similar else "use --input to give files"
                raise mistake("no-history", f"history has nothing of `{binding.feed}`", hint=hint)
    mistakes.raise_any()


def _unlike_the_run(program: Program, needed: set[str], programs: Programs) -> list[str]:
    """Return the scheduled tables whose journalled rows were not all computed as they now are."""
    return [
        name
        for name, schedule in schedules_of(program).items()
        if name in needed
        and any(
            each["inputs"].get(name, {}).get("schedule") != schedule.identity
            for each in programs.newest_first()
        )
    ]


def _first_rows(
    project: Project, program: Program, name: str, folder: StateFolder, start: int
) -> Iterator[Content]:
    """Yield a table or a file as it was at the start, unless the journal is about to give it."""
    past = StoredPast(folder, [name], end=start)
    facts = (past.programs.in_force(start) or {}).get("inputs", {}).get(name)
    bindings = [each for each in program.bindings if each.stream == name]
    is_journalled = (
        facts and (facts["bound"] or facts["schedule"]) and not is_flagged(project, name)
    )
    if is_journalled and not start:
        return
    if is_journalled and is_table(bindings[0]):
        schema = program.catalog.inputs[name].shape.schema
        rows = stacked(past.table(name, schema))
        yield Rows(name, no_rows(schema) if rows is None else rows)
    elif bound := [each for each in bindings if each.source.bound]:
        readings = (Reading(each, program.zone, project.secrets, WallClock()) for each in bound)
        yield Rows(name, pl.concat((each.whole() for each in readings), how="diagonal_relaxed"))
        if not is_table(bound[0]):
            yield from (marks.ended(each.feed) for each in bound)

"""Files in the place of live inputs, as a profile or `--input` gives them for a trial."""

from collections.abc import Sequence

from tidegate.catalog.built_in import STATUS
from tidegate.diagnostics import mistake
from tidegate.project.program import Program
from tidegate.project.schedules import with_sources
from tidegate.runtime.outputs import Output, plan_for, scanned
from tidegate.storage.folder import StateFolder
from tidegate.storage.programs import program_starts


def is_trial_on_files(program: Program, outputs: Sequence[Output], *, rules: bool) -> bool:
    """A live input that nothing but a `confirm` reads does not make such a run live."""
    if not (files := _stand_ins(program)):
        return False
    read = with_sources(program, scanned(plan_for(program, outputs, rules=rules)))
    read.update(filter(None, (output.built_in for output in outputs)))
    live = {each.stream for each in program.bindings if each.source.live}
    return bool(read & files) and read.isdisjoint({*live, STATUS})


def refuse_stand_ins(program: Program, folder: StateFolder) -> None:
    """The real run's state would take a trial for an edit, and command devices to match it."""
    if (files := _stand_ins(program)) and (starts := program_starts(folder)):
        from tidegate.runtime.history.reading import read_description

        feeds = read_description(folder, starts[-1])["feeds"]
        were_live = {feed["stream"] for feed in feeds.values()}
        if names := files & were_live:
            raise mistake(
                "bad-option",
                f"a file stands in for `{min(names)}`, which is live in {folder.path}",
                hint="give this run its own folder with --state DIR, or use `tidegate backtest`",
            )


def _stand_ins(program: Program) -> set[str]:
    return {each.stream for each in program.bindings if each.source.stands_in_for_live}

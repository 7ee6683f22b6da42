"""Readies a project to train its models: on its files, or on the history of its live inputs."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tidegate.connectors import OutputSettings, open_output
from tidegate.diagnostics import mistake
from tidegate.plan.nodes import Plan, Scan
from tidegate.project.program import Program
from tidegate.project.project import Project
from tidegate.project.settings.layers import Layer
from tidegate.runtime.deploy.preview import use_learnt_columns
from tidegate.runtime.history.past import Period, StoredPast
from tidegate.runtime.history.supply import supply_from
from tidegate.runtime.outputs import scanned
from tidegate.storage.folder import StateFolder, is_state
from tidegate.tools.backtest.versions import time_of_flag

_AS_STORED: dict[str, object] = {
    "fields": {},
    "where": None,
    "time_format": None,
    "drop_duplicates": False,
}
"""History has been through these already."""


@contextmanager
def on_bounded_data(project: Project, since: str | None, until: str | None) -> Iterator[Project]:
    """Yield the project with a file of its history in the place of each live input that it needs.

    So either engine trains on history as it does on any file. Its options must say `training`.
    """
    state = project.options.state
    folder = StateFolder.visit(state) if state and is_state(state) else None
    if folder:
        use_learnt_columns(project, folder)
    project.secrets.needed = False
    with closing(project), project.discreet():
        program = project.compile()
    if not program.destinations:
        hint = "add a `train` node to a flow, or write CREATE MODEL name WITH (...) AS SELECT ..."
        raise mistake("no-model", "the program has no model to train", hint=hint)
    read = scanned(Plan(program.results))
    live = sorted(read & {each.stream for each in program.bindings if each.source.live})
    if not live:
        if since or until:
            message = "--from and --to choose a part of history, and these models read files"
            raise mistake("bad-option", message, hint="filter the rows by their time")
        yield project.with_inputs([])
        return
    if folder is None:
        hint = (
            f"run it for a while, name a state folder with --state, or add --input {live[0]}=FILE"
        )
        raise mistake("no-state", f"`{live[0]}` is live, and {state} has no history", hint=hint)
    first = time_of_flag("--from", since, program.zone)
    end = time_of_flag("--to", until, program.zone)
    past, period = StoredPast(folder, live), (first, None if end is None else end - 1)
    # Beside the state folder, where any worker that can see the project can see it.
    with TemporaryDirectory(prefix=".training-", dir=folder.path.parent) as scratch:
        files = {name: Path(scratch, f"{place}.parquet") for place, name in enumerate(live)}
        for name, path in files.items():
            _copy(past, program, program.catalog.inputs[name].scan, period, path)
        layers = (Layer({"url": path.name, **_AS_STORED}, path.parent) for path in files.values())
        ready = project.with_inputs(list(zip(files, layers, strict=True)))
        ready.options = replace(ready.options, recorded=folder.path)
        yield ready


def _copy(past: StoredPast, program: Program, scan: Scan, period: Period, path: Path) -> None:
    writer = open_output(OutputSettings(url=path.name), path.parent, scan.schema, program.zone)
    for rows in supply_from(past, program)(scan, period):
        writer.write(rows.select(scan.schema.names))
    writer.close()

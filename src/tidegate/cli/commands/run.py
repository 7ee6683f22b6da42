"""The commands that run a program."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from tidegate.cli import flags
from tidegate.cli.exits import exit_statuses

app = Typer()


@app.command()
def run(
    paths: flags.Paths,
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    times: flags.Times = None,
    printing: flags.Printing = None,
    report: flags.ReportFile = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
    order: flags.Ordering = None,
    state: flags.StateFolder = None,
    dry_run: flags.DryRun = False,
    actuate: flags.Actuate = False,
    monitor: flags.MonitorAddress = None,
    log: flags.LogForm = "plain",
    engine: flags.EngineName = "embedded",
    master: flags.Master = None,
) -> None:
    """Run a project. It prints queries, writes outputs, and acts on rules."""
    from tidegate.cli.json_logs import logs_as

    with logs_as(log), exit_statuses():
        from tidegate.cli.hangup import DeployAtHangup
        from tidegate.cli.options import options_from, with_acting
        from tidegate.cli.running import run_project
        from tidegate.project.project import Project
        from tidegate.storage.folder import default_state

        options = options_from(inputs, outputs, times, params, profile, order)
        options = replace(options, engine=engine, master=master)
        options = with_acting(
            options, state, default_state(paths), dry_run=dry_run, actuate=actuate
        )
        load = partial(Project.load, paths, options)
        run_project(load(), printing, report, monitor=monitor, on_turn=DeployAtHangup(load))


@app.command()
def sql(
    query: Annotated[str, Argument(metavar="QUERY", help="One or more SQL statements.")],
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    times: flags.Times = None,
    printing: flags.Printing = None,
    report: flags.ReportFile = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
    order: flags.Ordering = None,
    state: flags.StateFolder = None,
    dry_run: flags.DryRun = False,
    actuate: flags.Actuate = False,
    engine: flags.EngineName = "embedded",
    master: flags.Master = None,
) -> None:
    """Run one query. Columns are inferred from the inputs."""
    with exit_statuses():
        from tidegate.cli.options import options_from, with_acting
        from tidegate.cli.running import run_project
        from tidegate.project.files import settings_in
        from tidegate.project.project import Project

        options = options_from(inputs, outputs, times, params, profile, order)
        options = replace(options, engine=engine, master=master)
        options = with_acting(options, state, None, dry_run=dry_run, actuate=actuate)
        run_project(
            Project.of_query(query, options, settings=settings_in(Path())), printing, report
        )

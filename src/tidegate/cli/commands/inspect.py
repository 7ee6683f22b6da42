"""The commands that look at data or a program, and run nothing."""

from dataclasses import replace
from typing import Annotated

from typer import Argument, Option, Typer

from tidegate.cli import flags
from tidegate.cli.exits import exit_statuses

app = Typer()


@app.command()
def preview(
    url: Annotated[str, Argument(metavar="URL", help="A URL, a file, a glob, or - for a pipe.")],
    rows: Annotated[int, Option("--rows", "-n", min=0, help="How many rows to show.")] = 5,
    times: flags.Times = None,
    settings: Annotated[
        list[str] | None,
        Option("--with", metavar="SETTING=VALUE", help="A setting of the input, as in TOML."),
    ] = None,
) -> None:
    """Show an input's columns and first rows. Also write its declaration."""
    with exit_statuses():
        from tidegate.cli.previewing import show_preview

        show_preview(url, rows, times or (), settings or ())


@app.command()
def check(
    paths: flags.Paths,
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    times: flags.Times = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
    state: flags.StateFolder = None,
) -> None:
    """Report every mistake in a project. Also say what deploying it would change."""
    with exit_statuses():
        from tidegate.cli.inspecting import check_project
        from tidegate.cli.options import options_from, with_acting
        from tidegate.project.project import Project
        from tidegate.storage.folder import default_state

        options = options_from(inputs, outputs, times, params, profile)
        options = with_acting(options, state, default_state(paths), dry_run=False, actuate=False)
        check_project(Project.load(paths, options))


@app.command()
def explain(
    paths: flags.Paths,
    picture: Annotated[
        flags.Picture, Option("--format", help="Text, or a picture to redirect to a file.")
    ] = "text",
    plan: Annotated[
        bool, Option("--plan", help="Show the plan's steps, and not the design's graph.")
    ] = False,
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    times: flags.Times = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
    state: flags.StateFolder = None,
) -> None:
    """Show a project's design and plan. It names the steps whose state has no bound."""
    with exit_statuses():
        from tidegate.cli.inspecting import explain_project
        from tidegate.cli.options import options_from
        from tidegate.project.project import Project
        from tidegate.storage.folder import default_state

        options = options_from(inputs, outputs, times, params, profile)
        options = replace(options, state=state or default_state(paths))
        explain_project(Project.load(paths, options), picture, only_plan=plan)

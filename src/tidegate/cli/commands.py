"""The commands and their options. Each imports its work only when it is called."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from tidegate.cli import flags
from tidegate.cli.exits import exit_statuses
from tidegate.cli.unsupported import RefusingUnsupported

app = Typer(
    cls=RefusingUnsupported,
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog='Try: tidegate sql "SELECT COUNT(*) FROM r" --input r=readings.csv',
)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tidegate {version('tidegate')}")
        raise Exit


@app.callback()
def tidegate(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Streaming SQL for sensor data."""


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
    engine: flags.EngineName = "embedded",
) -> None:
    """Run a project: print its bare SELECTs and write its sinks."""
    with exit_statuses():
        from tidegate.cli.options import options_from
        from tidegate.cli.running import run_project
        from tidegate.project.project import Project

        options = options_from(inputs, outputs, times, params, profile, order)
        run_project(Project.load(paths, options), printing, report)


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
    engine: flags.EngineName = "embedded",
) -> None:
    """Run one query. Columns are inferred from the inputs."""
    with exit_statuses():
        from tidegate.cli.options import options_from
        from tidegate.cli.running import run_project
        from tidegate.project.files import settings_in
        from tidegate.project.project import Project

        options = options_from(inputs, outputs, times, params, profile, order)
        run_project(
            Project.of_query(query, options, settings=settings_in(Path())), printing, report
        )


@app.command()
def preview(
    url: Annotated[str, Argument(metavar="URL", help="A file, a glob, or - for standard input.")],
    rows: Annotated[int, Option("--rows", "-n", min=0, help="How many rows to show.")] = 5,
    times: flags.Times = None,
) -> None:
    """Show a file's inferred columns, its first rows, and a declaration to paste."""
    with exit_statuses():
        from tidegate.cli.previewing import show_preview

        show_preview(url, rows, times or ())


@app.command()
def check(
    paths: flags.Paths,
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    times: flags.Times = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
) -> None:
    """Report every mistake in a project, with its file, line, column and a hint."""
    with exit_statuses():
        from tidegate.cli.inspecting import check_project
        from tidegate.cli.options import options_from
        from tidegate.project.project import Project

        check_project(Project.load(paths, options_from(inputs, outputs, times, params, profile)))


@app.command()
def explain(
    paths: flags.Paths,
    picture: Annotated[
        flags.Picture, Option("--format", help="Text, or a picture to redirect to a file.")
    ] = "text",
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    times: flags.Times = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
) -> None:
    """Show the plan of a project, and the steps whose state has no bound."""
    with exit_statuses():
        from tidegate.cli.inspecting import explain_project
        from tidegate.cli.options import options_from
        from tidegate.project.project import Project

        options = options_from(inputs, outputs, times, params, profile)
        explain_project(Project.load(paths, options), picture)

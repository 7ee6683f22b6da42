"""The commands that look into the past."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

from tidegate.cli import flags
from tidegate.cli.commands.operate import State
from tidegate.cli.exits import exit_statuses

app = Typer()


@app.command()
def history(
    query: Annotated[str, Argument(metavar="QUERY", help="One SELECT.")],
    state: State = Path(),
    output: Annotated[
        str | None, Option("--output", "-o", metavar="FILE", help="Write the rows to a file.")
    ] = None,
    printing: flags.Printing = None,
    engine: flags.EngineName = "embedded",
    master: flags.Master = None,
) -> None:
    """Query what a live run has received, raised and sent. It may be running."""
    with exit_statuses():
        from tidegate.cli.past import query_history
        from tidegate.project.options import Options

        query_history(query, state, output, printing, Options(engine=engine, master=master))


@app.command()
def backtest(
    paths: flags.Paths,
    inputs: flags.Inputs = None,
    state: Annotated[
        Path | None,
        Option("--state", metavar="DIR", help="Whose history to use. By default the project's."),
    ] = None,
    since: Annotated[
        str | None,
        Option("--from", metavar="TIME", help="Report from this time. Earlier rows warm it up."),
    ] = None,
    until: Annotated[
        str | None, Option("--to", metavar="TIME", help="Report up to, but not at, this time.")
    ] = None,
    params: Annotated[
        list[str] | None,
        Option("--set", metavar="PARAM=V1,V2", help="Give a parameter a value, or try several."),
    ] = None,
    against: Annotated[
        Path | None,
        Option(
            "--against", metavar="OLD_PATH", help="Show which actions differ from this version."
        ),
    ] = None,
    html: Annotated[
        Path | None, Option("--html", metavar="FILE", help="Also write a page with plots.")
    ] = None,
    outputs: Annotated[
        list[str] | None,
        Option(
            "--output",
            "-o",
            metavar="NAME=FILE",
            help="Write `alarms`, `actions`, `summary` or `differences`. With -, print only that.",
        ),
    ] = None,
    times: flags.Times = None,
    printing: flags.Printing = None,
    profile: flags.Profile = None,
    engine: flags.EngineName = "embedded",
    master: flags.Master = None,
) -> None:
    """Show what the rules would have done. It reads history or files, and sends nothing."""
    with exit_statuses():
        from tidegate.cli.backtesting import report, swept
        from tidegate.cli.options import options_from, with_acting
        from tidegate.storage.folder import default_state, located
        from tidegate.tools.backtest.versions import Backtest

        single, sweep = swept(params or ())
        options = options_from(inputs, outputs, times, single, profile)
        options = replace(options, engine=engine, master=master)
        options = with_acting(
            options, state and located(state), default_state(paths), dry_run=True, actuate=False
        )
        report(Backtest(paths, options, sweep, against, since, until, bool(html)), html, printing)


@app.command()
def train(
    paths: flags.Paths,
    inputs: flags.Inputs = None,
    outputs: flags.Outputs = None,
    state: Annotated[
        Path | None,
        Option("--state", metavar="DIR", help="Whose history to use. By default the project's."),
    ] = None,
    since: Annotated[
        str | None, Option("--from", metavar="TIME", help="Use history from this time.")
    ] = None,
    until: Annotated[
        str | None, Option("--to", metavar="TIME", help="Use history up to, but not at, this time.")
    ] = None,
    times: flags.Times = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
    engine: flags.EngineName = "embedded",
    master: flags.Master = None,
) -> None:
    """Train a project's models, from files or from history."""
    with exit_statuses():
        from tidegate.cli.options import options_from
        from tidegate.cli.running import run_project
        from tidegate.project.project import Project
        from tidegate.storage.folder import default_state, located
        from tidegate.tools.training import on_bounded_data

        options = options_from(inputs, outputs, times, params, profile)
        folder = located(state) if state else default_state(paths)
        options = replace(options, training=True, state=folder, engine=engine, master=master)
        with on_bounded_data(Project.load(paths, options), since, until) as project:
            run_project(project, None, None)


@app.command()
def why(
    subject: Annotated[
        str, Argument(metavar="ID", help="An action's id or its first digits, or ALARM/KEY.")
    ],
    state: State = Path(),
    printing: Annotated[Literal["text", "json"], Option("--format", help="How to print.")] = "text",
) -> None:
    """Explain an action or an alarm. It shows the rule, the values, and what followed."""
    with exit_statuses():
        from tidegate.cli.explaining import print_explanation
        from tidegate.cli.past import visited
        from tidegate.tools.why import explain

        print_explanation(explain(subject, visited(state)), as_json=printing == "json")

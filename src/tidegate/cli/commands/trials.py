"""The commands that try a project without a real device."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tidegate.cli import flags
from tidegate.cli.exits import exit_statuses

app = Typer()


@app.command()
def init(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where to put it.")] = Path(),
) -> None:
    """Make a small working project, with a test."""
    with exit_statuses():
        from tidegate.cli.trying import init_project

        init_project(folder)


@app.command("test")
def run_tests(
    paths: Annotated[
        list[Path] | None,
        Argument(metavar="PATH", help="Projects, or *.test.toml files. The default is here."),
    ] = None,
    only: Annotated[
        str, Option("--only", "-k", metavar="TEXT", help="Run the cases with this in their name.")
    ] = "",
    profile: flags.Profile = None,
    params: flags.Params = None,
) -> None:
    """Run a project's test cases on a virtual clock."""
    with exit_statuses():
        from tidegate.cli.options import options_from
        from tidegate.cli.trying import run_cases

        run_cases(paths or [Path()], only, options_from(None, None, None, params, profile))


@app.command()
def simulate(
    paths: flags.Paths,
    duration: Annotated[
        str | None,
        Option("--for", "--duration", metavar="LENGTH", help='How long it lasts, as in "2 days".'),
    ] = None,
    speed: Annotated[
        str | None,
        Option(metavar="N|max", help="How many times faster than real time."),
    ] = None,
    start: Annotated[str | None, Option(metavar="TIME", help="When it starts.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Equal seeds give equal runs.")] = None,
    instances: Annotated[
        int | None, Option(min=1, help="How many devices there are of each kind.")
    ] = None,
    faults: Annotated[
        list[str] | None,
        Option(
            "--fault",
            metavar="KIND[=SHARE]",
            help="silence, late, garbage or clock, for a share of devices or messages (0.05).",
        ),
    ] = None,
    view: Annotated[
        bool, Option("--view", help="Show the view in a pipe too, as it is at the end.")
    ] = False,
    outputs: flags.Outputs = None,
    printing: flags.Printing = None,
    report: flags.ReportFile = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
    state: Annotated[
        Path | None, Option(metavar="DIR", help="Keep its history here, for `history` and `why`.")
    ] = None,
) -> None:
    """Run a project on simulated devices. They react to its actions."""
    with exit_statuses():
        from tidegate.cli.options import options_from
        from tidegate.cli.simulating import overrides_from, simulate_project

        given = {"duration": duration, "speed": speed, "start": start, "seed": seed}
        overrides = overrides_from(given | {"instances": instances}, faults or ())
        options = options_from(None, outputs, None, params, profile)
        simulate_project(paths, options, overrides, state, printing, report, view=view)

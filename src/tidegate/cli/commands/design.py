"""The command that turns a design into Python."""

from typer import Typer

from tidegate.cli import flags
from tidegate.cli.exits import exit_statuses
from tidegate.cli.terminal import printable

app = Typer()


@app.command()
def generate(
    paths: flags.Paths,
    inputs: flags.Inputs = None,
    times: flags.Times = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
) -> None:
    """Write a design's typed Python module, and a starter for the classes that are missing."""
    with exit_statuses():
        from tidegate.cli.options import options_from
        from tidegate.export import generating

        done = generating.generate(paths, options_from(inputs, None, times, params, profile))
        print(printable(f"Wrote {done.module}" if done.changed else f"{done.module} is up to date"))
        if done.starter:
            print(printable(f"Wrote {done.starter}, for you to finish: {', '.join(done.started)}"))

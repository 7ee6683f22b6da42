"""The commands that write a project's own files: a design's Python, and a merged flow."""

from pathlib import Path

from typer import Exit, Typer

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
    """Write a design's Python interface. Classes that are missing get a starter."""
    with exit_statuses():
        from tidegate.cli.options import options_from
        from tidegate.export import generating

        done = generating.generate(paths, options_from(inputs, None, times, params, profile))
        print(printable(f"Wrote {done.module}" if done.changed else f"{done.module} is up to date"))
        if done.starter:
            print(printable(f"Wrote {done.starter}, for you to finish: {', '.join(done.started)}"))


@app.command()
def merge(base: Path, ours: Path, theirs: Path) -> None:
    """Merge two edits of a flow into OURS, node by node. It is a merge driver for git."""
    with exit_statuses():
        from tidegate.lang.flow import read_flow
        from tidegate.lang.flow.merging import merge_flows
        from tidegate.project.files import read_source

        old, mine, other = map(read_source, (base, ours, theirs))
        # Git gives an empty file for the base where both sides added the flow.
        start = read_flow(old) if old.text else {"nodes": {}, "positions": {}}
        text, is_clean = merge_flows(start, read_flow(mine), read_flow(other))
        ours.write_text(text, encoding="utf-8")
    if not is_clean:
        raise Exit(1)

"""The command that runs a project behind an API and the workbench."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from tidegate.cli import flags
from tidegate.cli.exits import exit_statuses

app = Typer()


@app.command()
def serve(
    path: Annotated[Path, Argument(metavar="PATH", help="A project's folder. It may be empty.")],
    port: Annotated[
        int, Option("--port", metavar="N", min=0, max=65_535, help="With 0, any that is free.")
    ] = 8433,
    host: Annotated[
        str, Option("--host", metavar="ADDRESS", help="Where to listen.")
    ] = "127.0.0.1",
    hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A name by which requests may call it."),
    ] = None,
    folders: Annotated[
        list[Path] | None,
        Option("--allow-folder", metavar="DIR", help="Another folder that programs may use."),
    ] = None,
    profile: flags.Profile = None,
    params: flags.Params = None,
    state: flags.StateFolder = None,
    dry_run: flags.DryRun = False,
    log: flags.LogForm = "plain",
) -> None:
    """Run a project behind a REST API and a workbench. The token may be in TIDEGATE_TOKEN."""
    from tidegate.cli.json_logs import logs_as

    with logs_as(log), exit_statuses():
        from tidegate.cli.options import options_from, with_acting
        from tidegate.cli.serving import serve_project
        from tidegate.storage.folder import default_state

        options = options_from(None, None, None, params, profile)
        options = with_acting(options, state, default_state([path]), dry_run=dry_run, actuate=False)
        serve_project(path, options, host, port, hosts or [], folders or [])

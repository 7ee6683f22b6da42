"""`serve`."""

import os
from collections.abc import Sequence
from pathlib import Path

from tidegate.cli.logs import logging_to_stderr
from tidegate.cli.settling import settle_in
from tidegate.cli.terminal import say
from tidegate.connectors.live import extra
from tidegate.project.options import Options

TOKEN_VARIABLE = "TIDEGATE_TOKEN"


def serve_project(
    path: Path,
    options: Options,
    host: str,
    port: int,
    hosts: Sequence[str],
    folders: Sequence[Path],
) -> None:
    with extra("server", "the server"):
        from tidegate.server.serving import Access, serve
        from tidegate.server.tokens import new_token
    # Taken out, it can reach neither a setting nor a program that an action starts.
    given = os.environ.pop(TOKEN_VARIABLE, "").strip()
    access = Access(host, port, given or new_token(), hosts, folders)

    def announce(address: str) -> None:
        say(f"The workbench is at {address}{'' if given else f'?token={access.token}'}")

    settle_in()
    with logging_to_stderr():
        serve(path, options, access, announce)

"""The commands for whoever runs a live project."""

from typer import Typer

app = Typer()

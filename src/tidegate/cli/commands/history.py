"""The commands that look into the past."""

from typer import Typer

app = Typer()

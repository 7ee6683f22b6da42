"""The command that turns a design into Python."""

from typer import Typer

app = Typer()

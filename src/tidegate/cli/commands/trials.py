"""The commands that try a project without a real device."""

from typer import Typer

app = Typer()

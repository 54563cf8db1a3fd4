"""The command `explain`."""

from typer import Typer

app = Typer()

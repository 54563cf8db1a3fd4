"""The command `label`."""

from typer import Typer

app = Typer()

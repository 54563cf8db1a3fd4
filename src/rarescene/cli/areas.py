"""The commands `sample` and `areas`."""

from typer import Typer

app = Typer()

"""The command `explain`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

import rarescene
from rarescene.cli import options as shared
from rarescene.cli.options import also_takes, keywords
from rarescene.cli.printing import show, show_json
from rarescene.formatting import listed, percent

app = Typer()


@app.command(epilog="Example: rarescene explain model scene.tif --at -78.64,35.78 -o why")
@also_takes({key: shared.LABELLED[key] for key in ("id_field", "layer")} | shared.INPUTS)
def explain(
    context: Context,
    model: shared.ModelFolder,
    data: Annotated[
        list[str], Argument(metavar="INPUT", help="Images, folders, a table, or rasters with --at.")
    ],
    output: Annotated[str, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    at: Annotated[
        list[str] | None,
        Option(
            metavar="X,Y|FILE|ID",
            help="A place on the raster, a file of points, or a table's id or row. Repeatable.",
        ),
    ] = None,
    classes: Annotated[
        list[str] | None,
        Option("--class", metavar="NAME", help="Explain this class, not the predicted one."),
    ] = None,
    cells: Annotated[
        int | None,
        Option(metavar="N", help="Cells along a heat map's side, or periods of a series."),
    ] = None,
    as_json: shared.Json = False,
    no_adapt: shared.NoAdapt = False,
    overwrite: shared.Overwrite = False,
    **_: object,
) -> None:
    """Show which places, dates or variables speak for a class, and similar training samples."""
    found = rarescene.explain(model, *data, **keywords(context.params))
    if as_json:
        show_json(found)
    else:
        show([*explanation_lines(found), f"Wrote {Path(output) / 'report.html'}"])


def explanation_lines(found: Any) -> list[str]:
    """Return the lines that show `Explanations`."""
    means = [found.overall, *found.classes] if found.overall else []
    lines = [mean.sentence for mean in means if mean.samples > 1]
    lines += [""] if lines else []
    return [*lines, *map(_line, found.chips)]


def _line(chip: Any) -> str:
    labels = [f"{label} ({percent(chip.probabilities[label])})" for label in chip.labels]
    sentences = "".join(f"\n  {each.sentence}" for each in chip.evidence if each.sentence)
    return f"{chip.name}: {listed(labels) or 'no label'}{sentences}"

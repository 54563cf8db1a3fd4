"""The command `predict`."""

from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

import rarescene
from rarescene.cli import options as shared
from rarescene.cli.options import also_takes, keywords
from rarescene.cli.printing import show, table
from rarescene.evaluation.wording import percent

app = Typer()


@app.command(epilog="Example: rarescene predict model scene.tif -o map.tif")
@also_takes(shared.PIXELS)
def predict(
    context: Context,
    model: shared.ModelFolder,
    data: Annotated[
        list[str], Argument(metavar="INPUT", help="Images, folders, a table, or rasters.")
    ],
    output: Annotated[
        str, Option("--output", "-o", metavar="FILE", help="A .csv table, a .tif map or a .gpkg.")
    ],
    stride: Annotated[
        int | None, Option(metavar="PIXELS", help="A cell's side. Smaller gives a finer map.")
    ] = None,
    aoi: Annotated[str | None, Option(metavar="FILE", help="Map these polygons only.")] = None,
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    **_: object,
) -> None:
    """Classify images into a table, or rasters into a map."""
    show(prediction_lines(rarescene.predict(model, *data, **keywords(context.params))))


def prediction_lines(summary: Any) -> list[str]:
    """Counts per class, the unfamiliar share and the files of a `PredictionSummary`."""
    total = max(sum(summary.counts.values()), 1)
    rows = [[name, f"{count:,}", percent(count / total)] for name, count in summary.counts.items()]
    lines = table([["Class", "Count", "Share"], *rows])
    if summary.unfamiliar_share is not None:
        lines.append(f"Unlike anything in training: {percent(summary.unfamiliar_share)}")
    if summary.failed:
        lines.append(f"Could not be read: {summary.failed:,}")
    return lines + [f"Wrote {path}" for path in summary.files]

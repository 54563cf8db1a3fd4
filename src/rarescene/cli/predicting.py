"""The command `predict`."""

from typing import Annotated, Any

from typer import Argument, Context, Option, Typer

import rarescene
from rarescene.cli import options as shared
from rarescene.cli.options import also_takes, keywords
from rarescene.cli.printing import show, table
from rarescene.formatting import percent

app = Typer()


@app.command(epilog="Example: rarescene predict model scene.tif -o map.tif")
@also_takes({"id_field": shared.LABELLED["id_field"], **shared.INPUTS})
def predict(
    context: Context,
    model: shared.ModelFolder,
    data: Annotated[
        list[str],
        Argument(
            metavar="INPUT",
            help="Images, folders, rasters, or a table of features, images or series.",
        ),
    ],
    output: Annotated[
        str,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .xlsx or .parquet table, a .tif map or a .gpkg.",
        ),
    ],
    stride: Annotated[
        int | None, Option(metavar="PIXELS", help="A cell's side. Smaller gives a finer map.")
    ] = None,
    aoi: Annotated[str | None, Option(metavar="FILE", help="Map these polygons only.")] = None,
    zones: Annotated[
        str | None,
        Option(metavar="FILE", help="Give each polygon its classes' shares and hectares."),
    ] = None,
    layer: Annotated[
        str | None, Option(metavar="NAME", help="The layer or sheet of the zones, or of a table.")
    ] = None,
    min_area: Annotated[
        float | None,
        Option(metavar="HECTARES", help="Give smaller patches the class around them."),
    ] = None,
    dissolve: Annotated[
        bool, Option("--dissolve", help="Write a polygon for each patch, not for each cell.")
    ] = False,
    coverage: Annotated[
        float | None,
        Option(metavar="LEVEL", help="List the classes that cannot be ruled out at, say, 0.9."),
    ] = None,
    year: Annotated[
        int | None,
        Option("--year", metavar="YEAR", help="Of a series: map the season that starts then."),
    ] = None,
    no_adapt: shared.NoAdapt = False,
    scheduler: shared.Scheduler = None,
    overwrite: shared.Overwrite = False,
    **_: object,
) -> None:
    """Classify images or rows into a table, or rasters into a map, polygons or figures per zone."""
    show(prediction_lines(rarescene.predict(model, *data, **keywords(context.params))))


def prediction_lines(summary: Any) -> list[str]:
    """Return the lines that show a `PredictionSummary`: counts, unfamiliar share and files."""
    total = max(summary.total, 1)
    rows = [[name, f"{count:,}", percent(count / total)] for name, count in summary.counts.items()]
    written = [f"Wrote {path}" for path in summary.files]
    return [*table([["Class", "Count", "Share"], *rows]), *finding_lines(summary), *written]


def finding_lines(summary: Any) -> list[str]:
    """Return the lines on what a `PredictionSummary` holds besides counts and files."""
    lines = []
    if summary.specks:
        lines += ["", *_sieve_lines(summary.specks), ""]
    if summary.sets:
        lines += _set_lines(summary.sets)
    if summary.unfamiliar_share is not None:
        lines.append(f"Unlike anything in training: {percent(summary.unfamiliar_share)}")
    if summary.failed:
        lines.append(f"Got no label: {summary.failed:,}")
    return lines


def _sieve_lines(specks: dict[str, Any]) -> list[str]:
    """Return a table of what `--min-area` changed, with the rarest class first."""
    rows = [["Specks, in hectares", "Before", "Removed", "Share removed", "Gained"]]
    largest = max(areas.before for areas in specks.values())
    form = ",.2f" if largest >= 10 else ".5f"  # a drone's map may not have a hectare in all
    for name, areas in sorted(specks.items(), key=lambda pair: pair[1].before):
        if areas.before:
            before, removed = format(areas.before, form), format(areas.removed, form)
            share = percent(areas.removed / areas.before)
            rows.append([name, before, removed, share, format(areas.gained, form)])
    return table(rows)


def _set_lines(sets: Any) -> list[str]:
    lines = [
        f"Sets for about {100 * sets.level:g}% coverage: {sets.mean_size:.2f} classes on average, "
        f"{percent(sets.empty_share)} empty"
    ]
    if sets.always_kept:
        names = ", ".join(sets.always_kept)
        lines.append(f"Always kept, as too few labels cannot vouch for that level: {names}")
    return lines

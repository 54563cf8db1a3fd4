"""The command `download`."""

from typing import Annotated

from typer import Context, Option, Typer

import rarescene
from rarescene.cli import options as shared
from rarescene.cli.options import keywords
from rarescene.cli.printing import show, show_json

app = Typer()

_EXAMPLE = "rarescene download --aoi farm.gpkg --from 2023-03-01 --to 2023-10-31 -o season"


@app.command(epilog=f"Example: {_EXAMPLE}")
def download(
    context: Context,
    aoi: Annotated[
        str, Option(metavar="FILE", help="The area: polygons, points, or a raster's extent.")
    ],
    start: Annotated[str, Option("--from", metavar="DATE", help="The first day: 2023-03-01.")],
    end: Annotated[str, Option("--to", metavar="DATE", help="The last day, which is included.")],
    output: Annotated[
        str, Option("--output", "-o", metavar="DIR", help="The folder to write, resume or extend.")
    ],
    collection: Annotated[
        str, Option(metavar="NAME", help="sentinel-2, landsat, or an id in the catalogue.")
    ] = "sentinel-2",
    catalog: Annotated[
        str | None,
        Option(metavar="NAME|URL", help="earth-search, planetary-computer, or another STAC API."),
    ] = None,
    bands: Annotated[
        str | None, Option(metavar="LIST", help="The bands to fetch: red,nir or B04,B08.")
    ] = None,
    encoding: shared.Encoding = None,
    skip_bad: Annotated[
        bool, Option("--skip-bad", help="Go on without dates whose files cannot be read.")
    ] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only search, and say the size.")] = False,
    as_json: shared.Json = False,
) -> None:
    """Fetch Sentinel-2 or Landsat for an area and a period, with clouds masked."""
    result = rarescene.download(**keywords(context.params))
    if as_json:
        show_json(result)
    else:
        show(result.lines())

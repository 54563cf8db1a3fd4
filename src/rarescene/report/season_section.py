"""The section of a report that shows each class through the season."""

from collections.abc import Mapping
from dataclasses import dataclass

from rarescene.imagery import Imagery
from rarescene.report.charts import Chart
from rarescene.report.dataset_summary import Summary
from rarescene.report.season_charts import BandCharts, class_charts, clear_share_chart
from rarescene.report.seasonal_curves import ClassCurves
from rarescene.report.series_summary import describe_colours

FEWEST_TO_SHARE = 3  # independent groups; the median of fewer gives a training sample away


@dataclass(frozen=True)
class SeasonSection:
    """What the template seasons.html shows."""

    bands: list[BandCharts]
    clear_chart: Chart | None
    withheld: list[str]  # classes that are too small to show in a copy that is passed on
    undrawn: list[str]  # how many classes and bands found no room
    picture_caption: str


def lay_out_seasons(
    curves: ClassCurves,
    summary: Summary,
    imagery: Imagery,
    colours: Mapping[str, str],
    to_share: bool = False,
) -> SeasonSection:
    """Lay out the classes' curves, largest class first. `to_share` is for the model's folder."""
    groups = {name: one.groups for name, one in summary.by_size() if one.samples}
    withheld = [name for name in groups if to_share and groups[name] < FEWEST_TO_SHARE]
    shown = [name for name in groups if name not in withheld]
    bands, undrawn = class_charts(curves.only(shown), colours), []
    if bands and len(bands[0].by_class) < len(shown):
        undrawn.append(f"{len(shown) - len(bands[0].by_class):,} of the classes")
    if bands and len(bands) < len(curves.bands.names):
        undrawn.append(f"{len(curves.bands.names) - len(bands):,} of the bands")
    clear_chart = None
    if summary.dates and min(summary.dates.clear_shares) < 1:
        clear_chart = clear_share_chart(curves.bands.season, summary.dates.clear_shares)
    return SeasonSection(bands, clear_chart, withheld, undrawn, describe_colours(imagery))

"""Choosing the year that a series is mapped in, by the options of `predict`."""

from rarescene.errors import InputError
from rarescene.formatting import listed
from rarescene.io.series.source import SeriesSource
from rarescene.io.series.years import covered_starts, describe_year
from rarescene.mapping.predict_options import PredictOptions
from rarescene.model.model import Model
from rarescene.pipeline.adaptation import adapt


def series_to_map(source: SeriesSource, model: Model, options: PredictOptions) -> SeriesSource:
    """The series in the year that the options name, if any, and adapted to the model."""
    starts = {start.year: start for start in covered_starts(source.season, source.all_dates)}
    year, years = options.get("year"), listed(map(str, starts))
    if year is not None and year not in starts:
        raise InputError(
            f"--year is {year}, and the imagery covers the model's season ({source.season}) only "
            f"in {years}. Give the year in which a season starts, or add that season's dates."
        )
    if year is not None and year != source.start.year:
        source = source.in_season(source.season, starts[year])
    if len(starts) > 1:
        source.notices[0] = (
            f"The imagery has seasons that start in {years}, and --year chooses among them. "
            f"The map is of {describe_year(source)}, with gaps filled from the dates around them."
        )
    if not options.get("no_adapt"):
        notices = adapt(source, model)
        source.notices += notices
    return source

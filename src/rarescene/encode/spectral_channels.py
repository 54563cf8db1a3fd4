"""Choosing the spectral encoder's channels from what is known of the bands, without labels."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

import numpy as np

from rarescene.covariates import covariate_bands, is_covariate_stack
from rarescene.imagery import Band, Imagery, natural_key
from rarescene.model.band_ranges import is_light, is_signed, possible_range
from rarescene.model.spectral import Categories, Channels, Group, Ratio, split_evenly

# Normalised differences by the common names of their bands. The first three are never left out.
_INDICES = {
    "NDVI": ("nir", "red"),
    "NDWI": ("green", "nir"),
    "NBR": ("nir", "swir22"),
    "NDMI": ("nir", "swir16"),
    "MNDWI": ("green", "swir16"),
    "NDRE": ("nir", "rededge"),
}
_ALWAYS = 3
_STAND_INS = {"nir08": "nir", "rededge071": "rededge"}
_NEIGHBOURS_NM = 25  # a spectrometer's bands are nearer than this, and a satellite's are not
# In a spectrum most bands correlate this well with their neighbour. A weak link ends a run.
_SPECTRUM_CORRELATION, _WEAK_CORRELATION = 0.97, 0.5
_FEWEST_UNRELATED = 4  # bands; a linear head cannot ignore as many as trees can
_RATIO_FLOOR = 0.05  # as a share of the two medians' sum

Pair = tuple[Group, Group]


def choose_channels(
    imagery: Imagery, windows: Sequence[int], band_groups: int, ratio_groups: int
) -> Channels:
    """The channels for this imagery. The settings are those of the method `spectral`."""
    ordered = _in_standard_order(imagery)
    amounts = [at for at in ordered if imagery.bands[at].categories is None]
    dates = _by_date(imagery.bands, amounts)
    runs = [run for date in dates for run in _runs_of_neighbours(imagery, date)]
    values = _groups(runs, band_groups)
    covariates = set(covariate_bands(imagery))
    image_runs = [run for run in runs if covariates.isdisjoint(run)]

    # The narrowest window first, and then every other one.
    ladder = sorted(set(windows))
    ladder = [*ladder[::2], *ladder[1::2]]
    affordable = band_groups * (2 * len(ladder) - 1) // max(len(values), 1)
    is_crowded = len(values) > band_groups and not _is_spectrum(runs)
    return Channels(
        values=values,
        ratios=_ratios(imagery, dates, image_runs, ratio_groups),
        categories=[_categories(at, imagery.bands[at]) for at in ordered if at not in amounts],
        amount_windows=ladder[: max(affordable, 2)] if is_crowded else (),
        category_windows=ladder[:2],
        limits=[(at, *possible_range(imagery, at)) for at in amounts],
    )


def are_unrelated(imagery: Imagery) -> bool:
    """Whether the bands are a stack of layers and not one image: some hold categories, most
    are unrelated to the band before them, or there are very many that are not a spectrum."""
    channels = choose_channels(imagery, [1], band_groups=32, ratio_groups=1)
    if channels.categories or channels.amount_windows or is_covariate_stack(imagery):
        return True
    links = zip(imagery.bands[1:], imagery.scaling.correlation[1:], strict=False)
    unrelated = sum(
        abs(correlation) < _WEAK_CORRELATION and not (band.wavelength_nm or band.common_name)
        for band, correlation in links
    )
    return unrelated >= max(_FEWEST_UNRELATED, len(imagery.bands) / 2)


def _in_standard_order(imagery: Imagery) -> list[int]:
    """The bands' positions by date, wavelength and name, or as they come if those do not tell the
    bands apart."""

    def identity(band: Band) -> tuple[object, ...]:
        name = natural_key(band.name)
        return str(band.date), band.wavelength_nm or math.inf, band.common_name or "", name

    identities = [identity(band) for band in imagery.bands]
    if len(set(identities)) < len(identities):
        return list(range(len(identities)))
    return sorted(range(len(identities)), key=identities.__getitem__)


def _by_date(bands: Sequence[Band], positions: Sequence[int]) -> list[list[int]]:
    """The bands of each date. Where none are dated, a band that comes again starts another date."""
    seen: Counter[object] = Counter()
    dates = defaultdict(list)
    for at in positions:
        band = bands[at]
        kind = band.date, band.wavelength_nm or band.common_name or f"band {at}"
        dates[band.date, seen[kind]].append(at)
        seen[kind] += 1
    return list(dates.values())


def _runs_of_neighbours(imagery: Imagery, positions: Sequence[int]) -> list[list[int]]:
    """Split one date's bands into runs that are neighbours in wavelength."""
    bands, correlation = imagery.bands, imagery.scaling.correlation
    is_spectrum = bool(correlation[1:]) and np.median(correlation[1:]) >= _SPECTRUM_CORRELATION

    def are_neighbours(before: int, at: int) -> bool:
        first, second = bands[before], bands[at]
        if first.wavelength_nm and second.wavelength_nm:
            return abs(second.wavelength_nm - first.wavelength_nm) <= _NEIGHBOURS_NM
        is_known = any(band.wavelength_nm or band.common_name for band in (first, second))
        if is_known or not is_spectrum or abs(at - before) != 1:
            return False
        return correlation[max(before, at)] >= _WEAK_CORRELATION

    runs: list[list[int]] = []
    for at in positions:
        if runs and are_neighbours(runs[-1][-1], at):
            runs[-1].append(at)
        else:
            runs.append([at])
    return runs


def _is_spectrum(runs: Sequence[Sequence[int]]) -> bool:
    """Whether the bands lie in a few long runs, as a spectrometer's do."""
    return sum(map(len, runs)) >= 8 * len(runs)


def _groups(runs: Sequence[Sequence[int]], most: int) -> list[Group]:
    """Split the runs into groups of like size: `most` in all, but at least one for each."""
    shares = [1] * len(runs)
    for _ in range(min(most, sum(map(len, runs))) - len(runs)):
        shares[int(np.argmax(np.divide([len(run) for run in runs], shares)))] += 1
    return [g for run, share in zip(runs, shares, strict=True) for g in split_evenly(run, share)]


def _ratios(
    imagery: Imagery, dates: Sequence[list[int]], runs: Sequence[list[int]], ratio_groups: int
) -> list[Ratio]:
    """The usual indices, and then pairs of one date from the nearest on, up to as many as
    `ratio_groups` bands have pairs."""
    most = math.comb(ratio_groups, 2)
    if not most or not runs:
        return []
    by_index = [list(_index_pairs(imagery.bands, dates, *names)) for names in _INDICES.values()]
    most = max(most, sum(map(len, by_index[:_ALWAYS])))
    if _is_spectrum(runs):  # its short runs are noisy bands, which would use up the groups
        longest = max(map(len, runs))
        runs = [run for run in runs if len(run) * ratio_groups >= longest]
    groups = _groups(runs, ratio_groups)
    of_dates = [[group for group in groups if group[0] in date] for date in map(set, dates)]
    others = (
        pair
        for gap in range(1, len(groups))
        for own in of_dates
        for pair in zip(own, own[gap:], strict=False)
    )
    indices = list(chain(*by_index))
    taken = {frozenset(pair) for pair in indices}
    pairs = chain(indices, (pair for pair in others if frozenset(pair) not in taken))
    return list(islice(filter(None, (_ratio(imagery, *pair) for pair in pairs)), most))


def _index_pairs(
    bands: Sequence[Band], dates: Sequence[list[int]], first: str, second: str
) -> Iterator[Pair]:
    """The bands of an index, for each date that has them."""
    for date in dates:
        named = {bands[at].common_name: at for at in date}
        named = {_STAND_INS[name]: named[name] for name in _STAND_INS if name in named} | named
        if first in named and second in named:
            yield (named[first],), (named[second],)


def _ratio(imagery: Imagery, first: Group, second: Group) -> Ratio | None:
    """The ratio of two groups, or None where it would mean nothing, as for signed values."""
    both = (*first, *second)
    if all(_is_decibels(imagery, at) for at in both):
        return Ratio(first=first, second=second, floor=None)
    if any(is_signed(imagery, at) for at in both):
        return None
    medians = np.abs(imagery.scaling.median)
    usual = medians[list(first)].mean() + medians[list(second)].mean()
    return Ratio(first=first, second=second, floor=_RATIO_FLOOR * usual)


def _is_decibels(imagery: Imagery, at: int) -> bool:
    band, scaling = imagery.bands[at], imagery.scaling
    is_mostly_negative = scaling.median[at] < -max(scaling.high[at], 1)
    return (band.units or "").casefold() == "db" or (is_mostly_negative and not is_light(band))


def _categories(at: int, band: Band) -> Categories:
    """A band's categories in the order of their names, so that their numbering does not matter."""
    named = sorted((name or f"{code:012}", code) for code, name in band.categories or ((0, None),))
    return Categories(band=at, codes=[code for _, code in named], names=[name for name, _ in named])

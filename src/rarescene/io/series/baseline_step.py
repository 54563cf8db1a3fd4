"""Noticing Sentinel-2's offset of 1000 in the later dates of a series that does not declare it."""

import datetime
from collections.abc import Sequence

from rarescene.io.series.scenes import Scene
from rarescene.io.values.tiles import band_percentiles
from rarescene.notices import warning

_SINCE = datetime.date(2022, 1, 25)
_DARK, _OFFSET = 800, 1000
_FEWEST_SCENES, _MOST_SCENES = 2, 8  # on each side of that day, since some are clouded


def baseline_warnings(scenes: Sequence[Scene]) -> list[str]:
    """A warning if blue and red have dark pixels before baseline 04.00, and none after it."""
    plain = [scene for scene in scenes if _visible(scene)]
    before = [scene for scene in plain if scene.date and scene.date < _SINCE]
    after = [scene for scene in plain if scene.date and scene.date >= _SINCE]
    if min(len(before), len(after)) < _FEWEST_SCENES:
        return []
    if not (later := _darkest(after)) >= _OFFSET or not (earlier := _darkest(before)) < _DARK:
        return []
    return [
        warning(
            f"The darkest values are {earlier:,.0f} before {_SINCE} and {later:,.0f} from then on, "
            "when Sentinel-2 began to add 1000 to its numbers. Unless that is snow, subtract it "
            "from the later dates, or give the products themselves."
        )
    ]


def _visible(scene: Scene) -> list[int]:
    """The positions of the blue and red bands that may be Sentinel-2's stored numbers."""
    return [
        at
        for at, (band, (file, number)) in enumerate(
            zip(scene.bands, scene.tiles[0].origins, strict=True)
        )
        if band.common_name in ("blue", "red") and band.sensor in ("Sentinel-2", None)
        if not file.storage(number).is_scaled
    ]


def _darkest(scenes: Sequence[Scene]) -> float:
    """The lowest 2nd percentile in a patch of some of the scenes, or NaN if none shows ground."""
    spaced = scenes[:: (len(scenes) - 1) // _MOST_SCENES + 1]
    found = (band_percentiles(scene.tiles[0].take(_visible(scene))) for scene in spaced)
    lows = [float(each[0]) for own in found for each in own.values() if each[0] > 0]
    return min(lows, default=float("nan"))

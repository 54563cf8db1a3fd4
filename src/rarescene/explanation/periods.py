"""Which periods and bands of a time series add to a class's odds.

A date can be guessed from its neighbours, so hiding one shows little. Whole periods are hidden, and
whole bands, and each band within each period. They are replaced as in `band_importance`. Filling
them in like a cloudy gap would leave a level stretch, such as a forest's dry season, as it was.
"""

from collections.abc import Sequence

import numpy as np

from rarescene.explanation import evidence
from rarescene.explanation.model_input import ModelInput
from rarescene.explanation.results import DECISIVE, BandEvidence, PeriodEvidence, SeasonEvidence
from rarescene.linalg import single_threaded
from rarescene.model.model import Model
from rarescene.report.seasonal_curves import dated_band_names
from rarescene.report.series_summary import describe_steps

_PERIODS = 6


class SeasonParts:
    """The parts of a model's series that are hidden in turn. `periods` is how many the season is
    cut into."""

    def __init__(self, model: Model, periods: int | None) -> None:
        imagery = model.imagery
        assert imagery.season
        self._model, self._season, steps = model, imagery.season, imagery.season.steps
        count = min(periods or max(2, min(_PERIODS, steps // 2)), steps)
        self._periods = np.array_split(np.arange(steps), count)
        names = dated_band_names(imagery)
        places = np.arange(steps * len(names)).reshape(steps, -1)  # among the imagery's bands
        dated = evidence.neighbour_groups(len(names))
        self._dated = len(dated)
        self._bands = [
            (" to ".join(dict.fromkeys([names[some[0]], names[some[-1]]])), places[:, some].ravel())
            for some in dated
        ]
        undated = imagery.undated_bands
        self._bands += [
            (evidence.group_name(imagery, places.size + some), places.size + some)
            for some in (evidence.neighbour_groups(len(undated)) if undated else ())
        ]
        self._groups = [
            *(group for _, group in self._bands),
            *(places[period].ravel() for period in self._periods),
            *(places[period][:, some].ravel() for period in self._periods for some in dated),
        ]

    def drops(self, chip: np.ndarray, classes: Sequence[int]) -> np.ndarray:
        """(classes, parts): the fall in each class's log-odds when a part is hidden."""
        with single_threaded():  # the products are too small to share among threads
            return evidence.band_importance(self._model, ModelInput(chip), classes, self._groups)

    def describe(self, drops: np.ndarray, subject: str) -> SeasonEvidence:
        """Name one class's `drops`, or a mean of such. The sentence is about `subject`."""
        of_bands, of_periods, of_both = np.split(
            evidence.rounded(drops), np.cumsum([len(self._bands), len(self._periods)])
        )
        bands = [
            BandEvidence(name=name, bands=(group + 1).tolist(), evidence=drop)
            for (name, group), drop in zip(self._bands, of_bands, strict=True)
        ]
        periods = [
            PeriodEvidence(
                name=describe_steps(self._season, steps[0], steps[-1]),
                steps=(steps + 1).tolist(),
                evidence=drop,
                by_band=by_band.tolist(),
            )
            for steps, drop, by_band in zip(
                self._periods, of_periods, of_both.reshape(-1, self._dated), strict=True
            )
        ]
        return SeasonEvidence(
            sentence=_sentence(subject, periods, bands), periods=periods, bands=bands
        )


def _sentence(
    subject: str, periods: Sequence[PeriodEvidence], bands: Sequence[BandEvidence]
) -> str:
    """Name the period and the band that say most for the class, and those that say most against."""
    kinds: list[Sequence[PeriodEvidence | BandEvidence]] = [periods, bands if bands[1:] else []]

    def strongest(sign: int) -> str:
        parts = [max(kind, key=lambda part: sign * part.evidence) for kind in kinds if kind]
        return " and ".join(
            f"the {noun} {part.name} ({part.evidence:+.1f})"
            for noun, part in zip(("period", "band"), parts, strict=False)
            if sign * part.evidence >= DECISIVE
        )

    text = f"No single period or band says much for {subject}."
    if supporting := strongest(1):
        text = f"Most evidence for {subject} is in {supporting}."
    return f"{text} Most against it is in {strongest(-1)}." if strongest(-1) else text

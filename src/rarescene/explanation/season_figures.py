"""The figures of a series' explanation: its curve, tinted by the evidence of each period."""

from collections.abc import Mapping, Sequence

import numpy as np

from rarescene.explanation.drawing import AGAINST, FOR
from rarescene.explanation.explainer import damaged_record_error
from rarescene.explanation.results import Evidence, MeanEvidence, SimilarChip
from rarescene.model.model import Model
from rarescene.palette import as_hex
from rarescene.report.charts import Chart, Shade
from rarescene.report.season_charts import sample_chart
from rarescene.report.seasonal_curves import ClassCurves, CurveBands

_OPACITY = 0.55
_LEAST_FULL_SCALE = 1.0  # log-odds, so that weak evidence is not drawn as if it were strong
_CLASS_COLOUR = "#5d6b77"


class SeasonFigures:
    """Lays out curves for the template. Classes' curves are those of the training record's
    examples, and are left out without it."""

    def __init__(self, model: Model) -> None:
        imagery, examples = model.imagery, model.record.examples if model.record else None
        self._usual, self._examples = ClassCurves(CurveBands(imagery), {}), None
        if examples and examples.series is not None:
            if examples.series.shape[1] != len(imagery.bands):
                raise damaged_record_error("its example series do not match its bands")
            names = model.classes.names
            self._usual = ClassCurves.of(imagery, examples.series, examples.targets, names)
            self._examples = self._usual.bands.curves(examples.series)

    @property
    def shows_classes(self) -> bool:
        """Whether the classes' curves are known."""
        return self._examples is not None

    def charts(
        self, curves: Mapping[str, Sequence[float]], evidence: Evidence | MeanEvidence
    ) -> list[tuple[str, Chart]]:
        """A caption and a chart for the first band, tinted by whole periods, and for the band that
        matters most, tinted by its own evidence."""
        names, periods = list(curves), evidence.periods
        caption = f"{names[0]}, tinted by the evidence of all bands"
        drawn = [(caption if names[1:] else names[0], 0, [each.evidence for each in periods])]
        dated = evidence.bands[: len(periods[0].by_band)]
        top = int(np.argmax([abs(band.evidence) for band in dated]))
        if dated[top].name in names[1:]:
            caption = f"{dated[top].name}, the band that matters most, tinted by its own evidence"
            own = [each.by_band[top] for each in periods]
            drawn.append((caption, names.index(dated[top].name), own))
        values = np.array(list(curves.values()))
        return [
            (
                caption,
                sample_chart(
                    self._usual,
                    values,
                    evidence.label or "",
                    band=band,
                    colour=_CLASS_COLOUR,
                    shades=self._shades(evidence, drops),
                    large=True,
                ),
            )
            for caption, band, drops in drawn
        ]

    def example(self, similar: SimilarChip) -> Chart:
        """A training sample's curve, over the spread of its class."""
        assert self._examples is not None
        curves = self._examples[similar.example]
        return sample_chart(self._usual, curves, similar.labels[0], colour=_CLASS_COLOUR)

    @staticmethod
    def tint(evidence: Evidence | MeanEvidence, drop: float) -> tuple[str, float]:
        """The colour and opacity of one part's drop, on the scale of all parts."""
        whole = [period.evidence for period in evidence.periods]
        whole += [band.evidence for band in evidence.bands if len(evidence.bands) > 1]
        scale = max(_LEAST_FULL_SCALE, *map(abs, whole))
        return as_hex(FOR if drop > 0 else AGAINST), _OPACITY * min(abs(drop) / scale, 1)

    def _shades(self, evidence: Evidence | MeanEvidence, drops: Sequence[float]) -> list[Shade]:
        season = self._usual.bands.season
        return [
            Shade(
                max((period.steps[0] - 1.5) * season.step_days, 0),
                min((period.steps[-1] - 0.5) * season.step_days, season.length_days),
                *self.tint(evidence, drop),
                hint=f"{period.name}: {drop:+z.1f}",
            )
            for period, drop in zip(evidence.periods, drops, strict=True)
        ]

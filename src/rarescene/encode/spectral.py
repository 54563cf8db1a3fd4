"""Settings of the spectral encoder."""

from typing import ClassVar

from rarescene.encode import EncodeMethod, Encoding
from rarescene.encode.columns import ColumnValues
from rarescene.encode.spectral_channels import choose_channels
from rarescene.errors import RecipeError
from rarescene.imagery import SMALLEST_SCENE, Imagery
from rarescene.method import Context
from rarescene.model.spectral import BandGroups, RatioGroups, Spectral, Windows
from rarescene.samples import Samples


class SpectralStatistics(EncodeMethod):
    """Means and deviations of bands and band ratios over several windows. Needs no download."""

    for_series: ClassVar[bool] = True

    # Sides in pixels, around the chip's centre. By default 1, 3, 7, 15... and the whole chip.
    windows: Windows = ()
    band_groups: BandGroups = 32  # neighbours in wavelength are averaged down to about this many
    ratio_groups: RatioGroups = 8  # at most as many ratios as this many bands have pairs

    def reads_rows(self) -> bool:
        return self.windows == (1,)

    def resolve(self, imagery: Imagery) -> tuple[EncodeMethod, ...]:
        size = imagery.chip_size
        if imagery.tabular and self.reads_rows():
            return (ColumnValues(),)
        if max(self.windows, default=0) > size:
            raise RecipeError(
                f"encode.windows goes up to {max(self.windows)}, but chips are {size} pixels wide. "
                "Raise --chip-size, or use narrower windows."
            )
        ladder = [2**power - 1 for power in range(1, size.bit_length())]
        # The label of a wide scene describes all of it, so its very centre is nothing special.
        if imagery.unit == "scene" and size >= SMALLEST_SCENE:
            ladder = [size // 4, size // 2]
        windows = self.windows or tuple(sorted({*ladder, size}))
        return (self.model_copy(update={"windows": windows}),)

    def fit(self, samples: Samples, validation: Samples | None, context: Context) -> Encoding:
        channels = choose_channels(
            samples.imagery, self.windows, self.band_groups, self.ratio_groups
        )
        return Encoding(Spectral(**self.model_dump(), channels=channels))

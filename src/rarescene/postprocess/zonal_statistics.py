"""Zonal statistics: each zone's majority class, and the share and area of each class in it."""

import numpy as np
from rasterio.windows import Window

from rarescene.formatting import listed
from rarescene.io.cell_grid import CellGrid
from rarescene.io.hectares import cell_hectares
from rarescene.io.output_files.fields import class_fields, label_fields
from rarescene.mapping.windows import PredictedWindow
from rarescene.model.majority import majority_classes
from rarescene.model.model import Model
from rarescene.notices import warning
from rarescene.postprocess.zones import Zones
from rarescene.samples import Predictions

_DECIMALS = 10  # further digits are rounding errors
# The share of a cell, or of a smaller zone, that rounding in a reprojection may add to a zone.
_TOLERANCE = 1e-4
_WELL_MAPPED = 0.99
_VALUES_AT_ONCE = 2**21  # cells × sums; a window of pixels may have millions of cells


class ZonalStatistics:
    """Sums the windows of a map over zones. A cell counts by the part of it that a zone covers."""

    def __init__(self, zones: Zones, model: Model, grid: CellGrid) -> None:
        self._zones, self._grid = zones, grid
        self._classes, self._several_labels = model.classes, model.several_labels
        self._mix = model.mix
        # For each zone: the number of mapped cells, their area, and the area of each class.
        self._sums = np.zeros((len(zones), 2 + len(model.classes)))

    def add(self, predicted: PredictedWindow) -> None:
        """Add one window to the sums of the zones that overlap it."""
        window, done = predicted.window, 0
        step = max(1, _VALUES_AT_ONCE // (self._sums.shape[1] * window.width))
        for top in range(0, window.height, step):
            mask = predicted.mask[top : top + step]
            strip = Window(window.col_off, window.row_off + top, window.width, len(mask))
            if count := int(np.count_nonzero(mask)):
                self._add_strip(strip, mask, predicted.predictions, slice(done, done + count))
                done += count

    def _add_strip(
        self, window: Window, mask: np.ndarray, predictions: Predictions, rows: slice
    ) -> None:
        layers = np.zeros((1 + len(self._classes), *mask.shape), bool)
        layers[0] = mask
        if predictions.present is None:
            labels = np.full(mask.shape, -1, np.int16)
            labels[mask] = predictions.labels[rows]
            layers[1:] = labels == np.arange(len(self._classes), dtype=np.int16)[:, None, None]
        else:
            layers[1:, mask] = predictions.present[rows].T
        grid = self._grid
        areas = cell_hectares(grid.crs, grid.transform, window) if grid.crs else 1
        self._zones.overlay.add(window, [mask, *layers * areas], self._sums)

    def field_names(self) -> list[str]:
        """Return the names of the columns that `columns` returns."""
        majority = [] if self._several_labels else ["label", "code"]
        per_class = class_fields("share_", self._classes) + class_fields("ha_", self._classes)
        return [*majority, "mapped_share", "mapped_ha", *per_class]

    def columns(self) -> list[np.ndarray]:
        """Return the statistics, each with a value per zone that is masked where it is unknown."""
        mapped_shares = self._mapped_shares()
        empty = mapped_shares == 0
        areas, shares = self._areas_and_shares(empty)
        mapped_hectares, *class_hectares = (
            np.ma.array(area, mask=not self._grid.crs) for area in areas.round(_DECIMALS).T
        )
        labels = majority_classes(shares, self._mix)
        majority = {} if self._several_labels else label_fields(labels, self._classes)
        return [
            *(np.ma.array(column, mask=empty) for column in majority.values()),
            mapped_shares.round(_DECIMALS).clip(max=1),
            mapped_hectares,
            *(np.ma.array(share, mask=empty) for share in shares.T),
            *(np.ma.masked_where(empty, area) for area in class_hectares),
        ]

    def notices(self) -> list[str]:
        """Say how many zones have each class, no result, or a result for part of their area."""
        mapped_shares = self._mapped_shares()
        empty = mapped_shares == 0
        cases = {
            "are not polygons, and get no result": ~self._zones.is_polygon,
            "have no mapped cell, and get no result": empty & self._zones.is_polygon,
            "are only partly mapped, and their figures are of that part; see mapped_share": (
                ~empty & (mapped_shares < _WELL_MAPPED)
            ),
        }
        return self._describe_classes(empty) + [
            warning(f"{affected.sum():,} of {len(affected):,} zones {problem}.")
            for problem, affected in cases.items()
            if affected.any()
        ]

    def _describe_classes(self, empty: np.ndarray) -> list[str]:
        """Count the zones of each class, and name the classes that are only ever a minority."""
        if self._several_labels or empty.all():
            return []
        names, shares = self._classes.names, self._areas_and_shares(empty)[1][~empty]
        won = np.bincount(majority_classes(shares, self._mix), minlength=len(names))
        order = np.argsort(-won, kind="stable")
        each = [f"{names[at]} ({won[at]:,})" for at in order if won[at]]
        notices = [f"Zones by class: {listed(each, 12)}."]
        if lost := [names[at] for at in order if not won[at] and shares[:, at].any()]:
            notices.append(
                f"Mapped within zones, but the largest class of none: {listed(lost)}. The fields "
                "share_ and ha_ of each class say where."
            )
        return notices

    def _areas_and_shares(self, empty: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each zone's mapped area followed by that of each class, and each class's share of it."""
        areas = (self._sums[:, 1:] * ~empty[:, None]).clip(min=0)
        shares = areas[:, 1:] / np.where(empty, 1, areas[:, 0])[:, None]
        return areas, shares.round(_DECIMALS).clip(max=1)

    def _mapped_shares(self) -> np.ndarray:
        mapped, whole = self._sums[:, 0], self._zones.areas_in_cells
        is_mapped = mapped > _TOLERANCE * whole.clip(max=1)
        return np.divide(mapped, whole, out=np.zeros_like(whole), where=is_mapped)

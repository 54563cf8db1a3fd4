"""The warp between a file's pixels and the ground that its control points describe."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from affine import Affine
from rasterio.control import GroundControlPoint
from rasterio.crs import CRS
from rasterio.transform import GCPTransformer
from rasterio.warp import calculate_default_transform

from rarescene.io.grid import Grid, box_around, world_width, wrapped

# GDAL warps only between CRSs, and takes an identity transform for none. These stand in when
# the way from one grid to the other is known without a CRS.
ANY_CRS = "EPSG:3857"
ANY_TRANSFORM = Affine(2, 0, 1000, 0, -2, 1000)

_FEWEST_TO_BEND = 8  # among fewer hand-placed points, a bend cannot be told from their errors
_SMOOTHINGS = 10.0 ** np.arange(4, -9, -1)  # from a flat plane to a spline through every point
_CLEARLY_BETTER = 0.5  # of a plane's squared error on points left out
# Solving for more points at once would be slow. So many are computed ones, and have no noise.
_MOST_AT_ONCE, _NEIGHBOURS = 1000, 64
_NODES = np.linspace(0, 1, 9)
_EDGE = np.linspace(0, 1, 65)


class ControlPoints(ABC):
    """Places a file on the ground. `grid` is a north-up grid that holds all of it."""

    grid: Grid

    @abstractmethod
    def pixels_under(self, target: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The file's columns and rows at points that span the target."""

    @abstractmethod
    def warp_arguments(self, target: Grid, to_window: Affine) -> dict[str, Any]:
        """The arguments of `reproject` that locate the target and a window of the file."""


class SplinePoints(ControlPoints):
    """A thin-plate spline. It passes through a full grid of points, which a program computed. Other
    points are smoothed as much as best predicts each one from the rest.

    `pixels` has the (n, 2) columns and rows, and `ground` the x and y. Raises `LinAlgError` if the
    points lie on one line.
    """

    def __init__(
        self, pixels: np.ndarray, ground: np.ndarray, crs: CRS, shape: tuple[int, int]
    ) -> None:
        xs = wrapped(ground[:, 0], ground[:, 0].max(), world_width(crs))
        ground = np.column_stack([xs, ground[:, 1]])
        if len(pixels) == 2:  # as in GDAL, they are opposite corners of a north-up rectangle
            pixels, ground = (np.vstack([each, each.diagonal()]) for each in (pixels, ground))
        for coordinates in range(2):  # a point that was entered twice counts once
            kept = np.unique((pixels, ground)[coordinates], axis=0, return_index=True)[1]
            pixels, ground = pixels[kept], ground[kept]
        self.is_exact = len(pixels) > _MOST_AT_ONCE or _is_full_grid(pixels)
        smoothing = 0.0 if self.is_exact else _best_smoothing(_Standardised(ground)(ground), pixels)
        self._to_pixels = _Spline(ground, pixels, smoothing)
        to_ground = _Spline(pixels, ground, smoothing)

        slopes = np.linalg.lstsq(pixels - pixels.mean(axis=0), ground - ground.mean(axis=0))[0]
        across, down = np.hypot(*slopes).tolist()
        ends = np.concatenate([np.zeros_like(_EDGE), np.ones_like(_EDGE)])
        along = np.tile(_EDGE, 2)
        edge = np.vstack([np.column_stack([ends, along]), np.column_stack([along, ends])])
        xs, ys = to_ground(edge * shape[::-1]).T
        corner = Grid(crs, Affine(across, 0, xs.min(), 0, -down, ys.max()), 1, 1)
        # Less a little, so that rounding in the points adds no empty row or column.
        _, _, right, bottom = box_around(*(~corner.transform @ (xs, ys)))
        self.grid = corner.expanded_to([(0, 0, right - 0.01, bottom - 0.01)])

    def pixels_under(self, target: Grid) -> tuple[np.ndarray, np.ndarray]:
        columns, rows = self._nodes(target)[1].T
        return columns, rows

    def warp_arguments(self, target: Grid, to_window: Affine) -> dict[str, Any]:
        # GDAL gets a few nodes of the spline, so its work does not grow with the file's points.
        nodes, pixels = self._nodes(target)
        columns, rows = to_window @ pixels.T
        points = map(GroundControlPoint, rows, columns, *(ANY_TRANSFORM @ nodes.T))
        return {
            "gcps": list(points),
            "src_crs": ANY_CRS,
            "dst_crs": ANY_CRS,
            "dst_transform": ANY_TRANSFORM,
            "SRC_METHOD": "GCP_TPS",
        }

    def _nodes(self, target: Grid) -> tuple[np.ndarray, np.ndarray]:
        """A lattice over the target, as (n, 2) columns and rows of the target and of the file."""
        columns, rows = np.meshgrid(_NODES * target.width, _NODES * target.height)
        nodes = np.column_stack([columns.ravel(), rows.ravel()])
        xs, ys = target.coordinates(nodes[:, 0], nodes[:, 1], self.grid.crs)
        placed = ~np.isnan(xs)
        ground = np.column_stack([self.grid.nearest_x(xs), ys])
        return nodes[placed], self._to_pixels(ground[placed])


class PolynomialPoints(ControlPoints):
    """GDAL's default polynomial, by which models of formats 1 and 2 saw their training files."""

    def __init__(
        self, points: Sequence[GroundControlPoint], crs: CRS, shape: tuple[int, int]
    ) -> None:
        self._points = list(points)
        self.grid = Grid(crs, *calculate_default_transform(crs, crs, *shape[::-1], gcps=points))

    def pixels_under(self, target: Grid) -> tuple[np.ndarray, np.ndarray]:
        with GCPTransformer(self._points) as transformer:
            rows, columns = transformer.rowcol(*target.outline(self.grid.crs), op=float)
        return np.asarray(columns), np.asarray(rows)

    def warp_arguments(self, target: Grid, to_window: Affine) -> dict[str, Any]:
        moved = [(to_window @ (point.col, point.row), point) for point in self._points]
        return {
            "gcps": [GroundControlPoint(row, column, gcp.x, gcp.y) for (column, row), gcp in moved],
            "src_crs": self.grid.crs,
            "dst_crs": target.crs,
            "dst_transform": target.transform,
        }


class _Standardised:
    """Centres and scales (n, 2) positions, so that a smoothing means the same in any units."""

    def __init__(self, positions: np.ndarray) -> None:
        self._centre = positions.mean(axis=0)
        spread = np.linalg.svd(positions - self._centre, compute_uv=False)
        if len(positions) < 3 or not spread[1] > 1e-6 * spread[0]:
            raise np.linalg.LinAlgError("the points lie on one line")
        self._scale = positions.std(axis=0)

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        return np.asarray((positions - self._centre) / self._scale)


class _Spline:
    """A thin-plate spline from (n, 2) positions to (n, 2) positions."""

    def __init__(self, sources: np.ndarray, targets: np.ndarray, smoothing: float) -> None:
        from scipy.interpolate import RBFInterpolator  # slow to import, and seldom needed

        self._standardised = _Standardised(sources)
        neighbours = _NEIGHBOURS if len(sources) > _MOST_AT_ONCE else None
        self._spline: Callable[[np.ndarray], np.ndarray] = RBFInterpolator(
            self._standardised(sources), targets, neighbours, smoothing
        )

    def __call__(self, positions: np.ndarray) -> np.ndarray:
        return self._spline(self._standardised(positions)) if len(positions) else positions


def _is_full_grid(pixels: np.ndarray) -> bool:
    columns, rows = (len(np.unique(each.round(3))) for each in pixels.T)
    return columns * rows == len(pixels)


def _best_smoothing(sources: np.ndarray, targets: np.ndarray) -> float:
    """The smoothing with the least leave-one-out error, by the closed form of Rippa (1999)."""
    if len(sources) < _FEWEST_TO_BEND:
        return float(_SMOOTHINGS[0])
    distances = np.linalg.norm(sources[:, None] - sources, axis=-1)
    kernel = distances**2 * np.log(np.where(distances > 0, distances, 1))
    plane = np.column_stack([np.ones(len(sources)), sources])
    bends = np.linalg.qr(plane, mode="complete")[0][:, 3:]
    energies, turn = np.linalg.eigh(bends.T @ kernel @ bends)
    bends = bends @ turn
    errors = []
    for smoothing in _SMOOTHINGS:
        weighted = bends / (energies.clip(0) + smoothing)
        leverage = (weighted * bends).sum(axis=1, keepdims=True).clip(1e-300)
        errors.append(np.mean((weighted @ (bends.T @ targets) / leverage) ** 2))
    best = np.argmin(errors) if min(errors) < _CLEARLY_BETTER * errors[0] else 0
    return float(_SMOOTHINGS[best])

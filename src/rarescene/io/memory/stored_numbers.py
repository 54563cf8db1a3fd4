"""The numbers that a file would store for an array's values.

xarray turns whole numbers into floats to mask and scale them. They are turned back, since a band's
type bears on its scaling and on the choice of an encoder.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rarescene.errors import InputError
from rarescene.io.memory.chunks import ChunkedArray

_NODATA_KEYS = ("_FillValue", "missing_value", "fill_value", "nodata")
_ROUNDING = 4 * float(np.finfo(np.float32).eps)


@dataclass(frozen=True)
class StoredNumbers:
    """How a band's values become stored numbers, and what a header says of those."""

    dtype: np.dtype
    nodata: float | None = None
    scale: float = 1.0
    offset: float = 0.0
    is_masked: bool = False  # the array has floats, with NaN where pixels are missing
    is_scaled: bool = False  # and with the scale and offset applied
    has_mask_band: bool = False  # NaN marks missing pixels, and there is no nodata value

    def of(self, values: np.ndarray) -> np.ndarray | None:
        """The stored numbers, or None if some values were never such numbers."""
        if not self.is_masked:
            return values.astype(self.dtype, copy=False)
        missing, slack = np.isnan(values), np.zeros(())
        if self.is_scaled:
            values = (values.astype(np.float64) - self.offset) / self.scale
            slack = _ROUNDING * (np.abs(values) + 2 * abs(self.offset / self.scale))
        numbers, limits = np.rint(values), np.iinfo(self.dtype)
        with np.errstate(invalid="ignore"):
            fits = (np.abs(values - numbers) <= slack) & (numbers >= limits.min)
        fits &= numbers <= limits.max
        if self.nodata is not None or self.has_mask_band:
            fits |= missing
        if not fits.all():
            return None
        numbers[missing] = 0
        stored = numbers.astype(self.dtype)
        stored[missing] = self.nodata or 0
        return stored


def stored_numbers(
    array: Any, pixels: ChunkedArray, may_have_mask: bool, name: str
) -> StoredNumbers:
    """How to store an array. `may_have_mask` is false if its file is known to have no mask band."""
    dtype, attrs, encoding = pixels.dtype.newbyteorder("="), array.attrs, array.encoding
    if dtype.kind not in "biuf":
        advice = "Convert them to amplitude or intensity" if dtype.kind == "c" else "Give numbers"
        raise InputError(f"{name} holds values of the type {dtype}. {advice}.")
    own = {"b1": "uint8", "f2": "float32", "f16": "float64"}.get(dtype.str[1:], dtype)
    own = _as_declared(np.dtype(own), attrs)
    plain = StoredNumbers(own, _nodata(attrs, own), *_scaling(attrs))
    earlier = np.dtype(encoding.get("rasterio_dtype") or encoding.get("dtype") or dtype)
    if dtype.kind != "f":
        return plain
    if earlier.kind in "iu":
        is_scaled = _scaling(encoding) != (1, 0)
        earlier = _as_declared(earlier, encoding)
        scaling = _scaling(encoding if is_scaled else attrs)
        nodata = _nodata({**attrs, **encoding}, earlier)
        whole = StoredNumbers(earlier.newbyteorder("="), nodata, *scaling, True, is_scaled)
        if nodata is None:
            if pixels.is_loaded:
                may_have_mask = any(np.isnan(part).any() for part in pixels.samples())
            whole = replace(whole, has_mask_band=may_have_mask)
        if whole.scale and all(whole.of(part) is not None for part in pixels.samples()):
            return whole
    # Arithmetic keeps a scale among the attributes, even if it was that arithmetic.
    is_as_read = earlier.kind == "f" and "dtype" in encoding
    fractions = ((np.abs(part - np.rint(part)) > 0).any() for part in pixels.samples())
    if _scaling(attrs) != (1, 0) and not is_as_read and any(fractions):
        return replace(plain, scale=1, offset=0)
    return plain


def stale_encoding_error(name: str) -> InputError:
    """The error for a chunk that does not hold what the array's encoding says."""
    return InputError(
        f"{name} was changed after it was read, and its values no longer fit the type and scale "
        "in its encoding. Give it with drop_encoding()."
    )


def _as_declared(dtype: np.dtype, facts: Mapping[str, Any]) -> np.dtype:
    """The type, or its unsigned twin if that is what a classic netCDF file says it stands for."""
    is_unsigned = dtype.kind == "i" and facts.get("_Unsigned") == "true"
    return np.dtype(f"u{dtype.itemsize}") if is_unsigned else dtype


def _scaling(facts: Mapping[str, Any]) -> tuple[float, float]:
    scale, offset = (
        np.ravel(facts.get(*pair))[0] for pair in (("scale_factor", 1), ("add_offset", 0))
    )
    return float(scale), float(offset)


def _nodata(facts: Mapping[str, Any], dtype: np.dtype) -> float | None:
    """The declared nodata value, if the type can hold it."""
    limits = None if dtype.kind == "f" else np.iinfo(dtype)
    for key in _NODATA_KEYS:
        value = np.ravel(facts.get(key, math.nan))[0]
        is_number = isinstance(value, np.number) and not math.isnan(value)
        if is_number and value.dtype.kind == "i" and facts.get("_Unsigned") == "true":
            value = value.astype(dtype)
        if is_number and (limits is None or limits.min <= value.item() <= limits.max):
            return float(value)
    return None

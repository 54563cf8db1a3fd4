"""Describing xarray objects as raster files, whose pixels `io.memory` then serves."""

"""Fetching an area and a period from a STAC catalogue into a folder with a raster for each date."""

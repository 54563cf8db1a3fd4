"""Opening and writing file formats: rasters, images, tables and vectors.

- `source.py` opens raster input, and `sources/` has one reader for each kind of it.
- `rasters/` reads raster files through GDAL, and `remote/` reads them from servers.
- `images/` reads image files that are one chip each.
- `archives/` unpacks zipped and tarred folders.
- `bands/` names bands and matches them to a model's.
- `tables.py` and `vectors.py` read labels and zones.
- `output_files/` writes results safely.
"""

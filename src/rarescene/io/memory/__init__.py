"""xarray objects and data frames, shown to the readers of files as if they were files."""

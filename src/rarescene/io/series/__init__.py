"""Time series of rasters: finding their dates, bands and masks, and reading them date by date."""

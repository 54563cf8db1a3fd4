"""Samples from tables of time series, which have a row for each sample and date."""

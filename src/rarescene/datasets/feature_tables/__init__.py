"""Tables of features: a row for each sample, and a column for each variable."""

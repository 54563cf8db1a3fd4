"""Results as a notebook and `print` show them. `rarescene.displayed` has the hooks."""

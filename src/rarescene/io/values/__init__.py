"""Comparing new values with those that a model was trained on, and converting them where that is
certain. `io.value_checks` is the way in. All of it but `tiles` works on plain arrays."""

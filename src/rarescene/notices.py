"""Notices and warnings, which are sentences for the user.

A notice says what was decided. A warning says that a result may be wrong. It is marked by its first
word, so that it stays a warning in lists of notices, in JSON and in stored models.
"""

_MARK = "Warning: "


def warning(sentence: str) -> str:
    """Mark a notice as a warning."""
    return _MARK + sentence


def is_warning(notice: str) -> bool:
    """Whether `warning` marked this notice."""
    return notice.startswith(_MARK)

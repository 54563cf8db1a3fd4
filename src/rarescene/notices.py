"""Notices and warnings, which are sentences for the user.

A notice says what was decided. A warning says that a result may be wrong. It is marked by its first
word, so that it stays a warning in lists of notices, in JSON and in stored models.
"""

_MARK = "Warning: "


def warning(sentence: str) -> str:
    """Mark a notice as a warning, unless it is one already."""
    return _MARK + unmarked(sentence)


def unmarked(notice: str) -> str:
    """A notice's own words, without the mark of a warning."""
    return notice.removeprefix(_MARK)


def about(subject: str, notice: str) -> str:
    """Put a subject before a notice. A warning stays a warning."""
    text = f"{subject}: {unmarked(notice)}"
    return warning(text) if is_warning(notice) else text


def is_warning(notice: str) -> bool:
    """Whether `warning` marked this notice."""
    return notice.startswith(_MARK)

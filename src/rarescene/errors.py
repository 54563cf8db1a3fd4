"""The errors a user can cause and mend. Each message names the file, the cause and the fix."""

import difflib
from collections.abc import Iterable


class RaresceneError(Exception):
    """Base of all errors below. The command line prints the message and exits with 2."""


class InputError(RaresceneError):
    """Imagery or labels cannot be used as given."""


class RecipeError(RaresceneError):
    """A recipe or a setting is wrong, or does not suit the data."""


class WeightsError(RaresceneError):
    """A backbone's weights cannot be had."""


class ModelError(RaresceneError):
    """A stored model is missing, damaged or from a newer format."""


class OutputError(RaresceneError):
    """An output cannot be written, or writing it would destroy something."""


def reason_of(error: Exception) -> str:
    """A library's error as a few words, to go into one of ours."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]


def suggest(word: str, choices: Iterable[str]) -> str:
    """The sentence that follows "unknown name": the nearest choice, or else all of them."""
    choices = list(choices)
    nearest = difflib.get_close_matches(word, choices, n=1)
    if nearest:
        return f"Did you mean '{nearest[0]}'?"
    return f"Choose from: {', '.join(choices)}." if choices else "There are none to choose from."

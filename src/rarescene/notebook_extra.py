"""The optional extra `notebook`, whose libraries objects in memory need."""

from importlib import import_module
from types import ModuleType

from rarescene.errors import InputError


def import_extra(module: str, purpose: str, other_way: str) -> ModuleType:
    """Import a library of the extra, or say how to install it or do without."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs {error.name or module}, which is not installed. Run "
            f'pip install ".[notebook]" in rarescene\'s source folder, or {other_way}.'
        ) from None

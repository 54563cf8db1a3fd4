"""Reading the next batch while this one is classified."""

from rarescene.threads import ahead as read_ahead

__all__ = ["read_ahead"]

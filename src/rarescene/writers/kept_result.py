"""The destination of predictions that are returned, and not written."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from rarescene.io.output_files.drafts import Destination


@dataclass(frozen=True)
class KeptResult(Destination):
    """Receives a DataArray or a data frame from its writer. Its `path` lies in a scratch folder."""

    # The coordinates along y and x of each array among the inputs, which a map may share.
    axes: Sequence[dict[Any, Any]] = ()
    results: list[Any] = field(default_factory=list)  # a list, so that copies share it

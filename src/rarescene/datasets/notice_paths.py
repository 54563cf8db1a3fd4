"""Keeping the user's folders out of the notices that reports show."""

from collections.abc import Sequence
from pathlib import Path

from rarescene.io.archives.paths import user_text
from rarescene.io.findings import Findings
from rarescene.outputs import PathLike
from rarescene.urls import name_of, without_keys


def shorten_paths(findings: Findings, inputs: Sequence[PathLike | None]) -> None:
    """Replace the inputs' paths in the findings by their file names. Reports go to clients, who
    should see neither the analyst's folders nor the key in an address."""
    spellings = {text for path in inputs if path for text in (str(path), str(Path(path)))}
    spellings = set(map(user_text, spellings))
    findings.notices = list(map(user_text, findings.notices))
    findings.nodata = user_text(findings.nodata)
    spellings |= set(map(without_keys, spellings))
    for path in sorted(spellings, key=len, reverse=True):
        if name := name_of(path):
            findings.notices = [notice.replace(path, name) for notice in findings.notices]
            findings.nodata = findings.nodata.replace(path, name)

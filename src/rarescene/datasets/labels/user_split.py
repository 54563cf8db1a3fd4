"""The train, validation and test split that users made themselves, with folders or a column."""

from collections.abc import Sequence

import numpy as np

from rarescene.classes import fold_name
from rarescene.formatting import listing
from rarescene.io.findings import Findings
from rarescene.notices import warning

PARTS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def split_rows(
    cells: Sequence[str], evaluating: bool, findings: Findings
) -> tuple[np.ndarray, np.ndarray]:
    """Masks of the rows to use and of the test rows among them, from each row's split name. When
    `evaluating`, only the test part is used."""
    everything, nothing = np.ones(len(cells), bool), np.zeros(len(cells), bool)
    words = {cell: fold_name(cell) or "train" for cell in set(cells)}
    if unknown := sorted(cell for cell, word in words.items() if word not in PARTS):
        findings.notices.append(
            warning(
                f"The split column is not used: it holds {listing(unknown)}, not train, val or "
                "test."
            )
        )
        return everything, nothing
    parts = {PARTS[word] for word in words.values()}
    if len(parts) < 2:
        return everything, nothing
    held = "test" if "test" in parts else "val"
    test = np.array([PARTS[words[cell]] == held for cell in cells])
    if evaluating:
        findings.notices.append(f"The data has its own split, so only its {held} part is scored.")
        return test, nothing
    rest = " and ".join(sorted(parts - {held}))
    findings.notices.append(
        f"The data has its own split: {held} is kept for testing, and {rest} trained on."
    )
    return everything, test

"""Progress bars and notices. Both go to stderr, so that stdout holds results only."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TextColumn

from rarescene.notices import is_warning
from rarescene.urls import keep_keys_out_of, without_keys

T = TypeVar("T")

log = logging.getLogger("rarescene")
keep_keys_out_of(log.name)
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

# One display for all bars, since work nests: folds, then batches within a fold.
_bars = Progress(
    TextColumn("{task.description}", markup=False),
    *Progress.get_default_columns()[1:],
    MofNCompleteColumn(),
    console=console,
    transient=True,
    redirect_stdout=False,
)


def log_notices(notices: Iterable[str]) -> None:
    """Log each warning at the level WARNING, and each other notice at INFO."""
    for notice in notices:
        log.log(logging.WARNING if is_warning(notice) else logging.INFO, notice)


def announce(text: str) -> None:
    """Log what a user needs in order to go on, even where only warnings are shown."""
    log.log(logging.INFO if log.isEnabledFor(logging.INFO) else logging.WARNING, text)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[int], None]]:
    """Show a bar, on a terminal only. Yields the function that advances it by a count."""
    task = _bars.add_task(without_keys(description), total=total)
    if console.is_terminal:
        _bars.start()
    try:
        yield lambda count: _bars.advance(task, count)
    finally:
        _bars.remove_task(task)
        if console.is_terminal and not _bars.tasks:
            _bars.stop()


def track(items: Sequence[T], description: str) -> Iterator[T]:
    """Yield the items while a progress bar counts them."""
    with progress(description, len(items)) as advance:
        for item in items:
            yield item
            advance(1)

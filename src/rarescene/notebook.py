"""What rarescene does in a Jupyter kernel: progress bars and notices as outputs of the cell.

IPython is never imported here. Where there is a kernel, it has been imported already.
"""

import logging
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache
from html import escape
from typing import Any

from rarescene.notices import unmarked, warning

_REFRESH_SECONDS = 0.4  # work that is done sooner gets no bar
_MOST_NOTICES = 40  # in a cell
_TOO_MANY = "Further notices of this cell are left out. Warnings are still shown."
_LINE = "font:13px/1.5 system-ui,sans-serif;white-space:pre-wrap;overflow-wrap:anywhere"
_NOTICE = f"{_LINE};opacity:.75"
_WARNING = f"{_LINE};border-left:3px solid #c8702a;background:#c8702a22;padding:4px 10px"


def _shell() -> Any:
    """The shell of the Jupyter kernel that this process is, or None."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if getattr(shell, "kernel", None) is None:
        return None
    from multiprocessing import parent_process

    return None if parent_process() else shell  # a forked process inherits the shell


def in_kernel() -> bool:
    """Whether this process is a Jupyter kernel."""
    return _shell() is not None


def started_by_kernel() -> bool:
    """Whether this process is a kernel, or was started from one, as by `!rarescene`."""
    return "JPY_PARENT_PID" in os.environ or in_kernel()


def draw_type(kind: type, as_html: Callable[[Any], str | None]) -> None:
    """Let a kernel show objects of another library's type as `as_html` gives them. Where that gives
    None, they are shown as before."""

    def bundle(value: Any) -> dict[str, str] | None:
        html = as_html(value)
        return {"text/html": html} if html else None

    if shell := _shell():
        shell.display_formatter.mimebundle_formatter.for_type(kind, bundle)


@dataclass(eq=False)
class _Bar:
    description: str
    total: int
    done: int = 0
    started: float = field(default_factory=time.monotonic)

    def figures(self) -> str:
        """The count and, once it can be estimated, the time that is left."""
        text = f"{self.done:,} of {self.total:,}"
        if 0 < self.done < self.total:
            left = math.ceil((time.monotonic() - self.started) * (self.total / self.done - 1))
            text += f", about {left} s left" if left < 90 else f", about {left / 60:.0f} min left"
        return text

    def html(self) -> str:
        return (
            f'<div style="{_LINE}"><progress value="{self.done}" max="{max(self.total, 1)}" '
            f'style="width:200px;margin-right:10px;vertical-align:middle"></progress>'
            f'{escape(self.description)} <span style="opacity:.7">{self.figures()}</span></div>'
        )


class _Cell:
    """The bars and notices of one run of a cell. All bars share one output, which is rewritten in
    place and is empty once they are done."""

    def __init__(self) -> None:
        self.said: set[str] = set()
        self._bars: list[_Bar] = []
        self._lock = threading.RLock()
        self._output: str | None = None  # its display id, once it has been shown
        self._drawn = ""
        self._refresher: threading.Thread | None = None

    def say(self, text: str, warns: bool, link: str = "") -> None:
        """Show a notice or a warning, unless this cell has. `link` is an address in the text."""
        with self._lock:
            is_full = len(self.said) >= _MOST_NOTICES and not link
            text = unmarked(text) if warns or not is_full else _TOO_MANY
            if text in self.said:
                return
            self.said.add(text)
            text, style = (warning(text), _WARNING) if warns else (text, _NOTICE)
            if warns and is_full:  # lines of stderr are gathered in one output
                print(text, file=sys.stderr)
                return
            html, link = escape(text), escape(link)
            if link:
                html = html.replace(link, f'<a href="{link}" target="_blank">{link}</a>')
            html = f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{html}</div>'
            _shell().display_pub.publish({"text/plain": text, "text/html": html})

    @contextmanager
    def bar(self, description: str, total: int) -> Iterator[Callable[[int], None]]:
        bar = _Bar(description, total)

        def advance(count: int) -> None:
            with self._lock:
                bar.done += count

        try:
            with self._lock:
                self._bars.append(bar)
                if self._refresher is None:
                    run = copy_context().run  # the kernel finds the cell by the context
                    self._refresher = threading.Thread(
                        target=run, args=[self._refresh], daemon=True
                    )
                    self._refresher.start()
            yield advance
        finally:
            with self._lock:
                self._bars = [each for each in self._bars if each is not bar]
                if not self._bars:
                    self._draw()

    def end(self) -> None:
        """Clear the bars that an error or an interrupt has left in unfinished generators."""
        with self._lock:
            self._bars = []
            self._draw()

    def _refresh(self) -> None:
        """Draw at a steady rate, however often the bars advance, for as long as there are any."""
        while True:
            time.sleep(_REFRESH_SECONDS)
            with self._lock:
                if not self._bars:
                    self._refresher = None
                    return
                self._draw()

    def _draw(self) -> None:
        latest = time.monotonic() - _REFRESH_SECONDS
        bars = [bar for bar in self._bars if bar.started <= latest]
        html = "".join(bar.html() for bar in bars)
        if html == self._drawn:
            return
        text = "\n".join(f"{bar.description}: {bar.figures()}" for bar in bars)
        is_update, self._output = self._output is not None, self._output or os.urandom(16).hex()
        self._drawn = html
        _shell().display_pub.publish(
            {"text/plain": text, "text/html": html},
            transient={"display_id": self._output},
            update=is_update,
        )


class _Kernel(logging.Handler):
    """Follows the kernel from cell to cell, and shows log records in the one that runs."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = _Cell()
        _shell().events.register("post_run_cell", self._next_cell)

    def _next_cell(self, _: object) -> None:
        ended, self.cell = self.cell, _Cell()
        ended.end()

    def emit(self, record: logging.LogRecord) -> None:
        """Pass a record on if the user's own logging takes it, and else show it."""
        root, text = logging.getLogger(), record.getMessage()
        warns = record.levelno >= logging.WARNING
        has_other_handlers = len(logging.getLogger(record.name).handlers) > 1
        if root.handlers and root.isEnabledFor(record.levelno):
            root.handle(record)
        elif has_other_handlers or not root.isEnabledFor(logging.WARNING):
            return
        elif in_kernel():
            self.cell.say(text, warns, getattr(record, "link", ""))
        elif warns:
            print(warning(text), file=sys.stderr)


@cache
def _kernel() -> _Kernel:
    return _Kernel()


def show_records(log: logging.Logger) -> None:
    """In a kernel, show this logger's notices and warnings, unless the user has set it up."""
    if in_kernel():
        handler = _kernel()
        if not log.handlers and log.propagate:
            log.handlers, log.propagate = [handler], False
            log.setLevel(log.level or logging.INFO)


def bar(description: str, total: int) -> AbstractContextManager[Callable[[int], None]]:
    """A context that shows a bar in the cell, and yields the function that advances it."""
    return _kernel().cell.bar(description, total)


def was_said(notice: str) -> bool:
    """Whether the running cell has shown this notice already."""
    return in_kernel() and unmarked(notice) in _kernel().cell.said

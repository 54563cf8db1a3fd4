"""Running code in a real Jupyter kernel, and reading what its cells show."""

import os
from contextlib import contextmanager
from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel

PATIENCE = 300  # seconds


def kernel_environment(folder):
    """Variables that keep the user's own kernels and IPython settings out of a test."""
    return {name: str(folder / name) for name in ("IPYTHONDIR", "JUPYTER_DATA_DIR")}


@dataclass
class Cell:
    """The messages of one run of a cell."""

    messages: list = field(default_factory=list)  # (type, content)

    def of(self, *kinds):
        return [content for kind, content in self.messages if kind in kinds]

    @property
    def frames(self):
        """Each state of the progress bars, as text."""
        drawn = self.of("display_data", "update_display_data")
        return [each["data"]["text/plain"] for each in drawn if each["transient"]]

    @property
    def said(self):
        """The notices and warnings."""
        shown = self.of("display_data")
        return [each["data"]["text/plain"] for each in shown if not each["transient"]]

    @property
    def printed(self):
        return "".join(each["text"] for each in self.of("stream"))

    @property
    def result(self):
        assert not self.of("error"), "\n".join(self.of("error")[0]["traceback"])
        return self.of("execute_result")[0]["data"]


class Kernel:
    def __init__(self, manager, client):
        self._manager, self._client = manager, client

    def run(self, code, interrupt_when=lambda cell: False):
        """Run a cell, and interrupt it once if `interrupt_when` its output so far is true."""
        cell, interrupted = Cell(), False

        def receive(message):
            nonlocal interrupted
            cell.messages.append((message["msg_type"], message["content"]))
            if not interrupted and interrupt_when(cell):
                interrupted = True
                self._manager.interrupt_kernel()

        self._client.execute_interactive(
            code, output_hook=receive, stop_on_error=False, timeout=PATIENCE
        )
        return cell


@contextmanager
def started_kernel(folder):
    manager, client = start_new_kernel(
        PATIENCE, cwd=folder, env=os.environ | kernel_environment(folder)
    )
    try:
        yield Kernel(manager, client)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)

"""Running a whole process for its time and peak memory. POSIX only."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Usage:
    seconds: float
    gigabytes: float
    output: str
    cpu_seconds: float  # user and system, of all threads

    def __str__(self) -> str:
        return f"{self.seconds:.0f} s, {self.gigabytes:.2f} GB"


def run(*command: str | Path, cold: bool = False, until: str | None = None) -> Usage:
    """`cold` gives the process an empty feature cache. A server is ended by SIGUSR1 once it has
    printed the text `until` to stderr."""
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as output:
        environment = os.environ | ({"RARESCENE_CACHE": cache} if cold else {})
        start = time.perf_counter()
        process = subprocess.Popen(
            command, stdout=output, stderr=subprocess.PIPE, text=True, env=environment
        )
        errors = []
        for line in process.stderr:
            errors.append(line)
            if until and until in line:
                os.kill(process.pid, signal.SIGUSR1)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status and not (until and os.waitstatus_to_exitcode(status) == -signal.SIGUSR1):
            sys.exit(f"{' '.join(map(str, command))} failed:\n{''.join(errors)[-3000:]}")
        output.seek(0)
        gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
        return Usage(seconds, gigabytes, output.read(), usage.ru_utime + usage.ru_stime)


def rarescene(*arguments: str | Path, cold: bool = False) -> Usage:
    """One command of the installed rarescene."""
    return run(sys.executable, "-m", "rarescene", *arguments, cold=cold)


def with_interval(metrics: dict[str, Any], figure: str = "balanced_accuracy") -> str:
    """One of the figures that a command wrote as JSON, with its interval."""
    low, high = metrics["intervals"][figure]
    return f"{metrics[figure]:.2%} ({low:.1%} to {high:.1%})"

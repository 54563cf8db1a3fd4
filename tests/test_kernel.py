"""Bars, notices, errors and interrupts in a real Jupyter kernel."""

import os
import re
import subprocess
import sys

import pytest

from tests.kernels import started_kernel

PRELUDE = """
import logging, sys, threading, time
from concurrent.futures import ThreadPoolExecutor
import rarescene
from rarescene import notebook
from rarescene.progress import announce, log, log_notices, progress, quiet, track
notebook._REFRESH_SECONDS = 0.02

def until_drawn(words):
    while words not in notebook._kernel().cell._drawn:
        time.sleep(0.005)
"""


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with started_kernel(tmp_path_factory.mktemp("kernel")) as started:
        assert not started.run(PRELUDE).of("error", "stream")
        yield started


def test_nested_bars_share_one_output_that_ends_empty(kernel):
    cell = kernel.run("""
for fold in track([1, 2], "Folds <b>"):
    with progress(f"Fit {fold}", 1000) as advance, ThreadPoolExecutor(4) as pool:
        list(pool.map(advance, [1] * 1000))
        until_drawn("1,000 of 1,000")
        until_drawn(f"Fit {fold}")
with progress("Later", 1):
    until_drawn("Later")
""")
    assert "Folds <b>: 0 of 2\nFit 1: 1,000 of 1,000" in cell.frames
    assert "Later: 0 of 1" in cell.frames and cell.frames[-1] == ""
    (first,), updates = cell.of("display_data"), cell.of("update_display_data")
    assert all(each["transient"] == first["transient"] for each in updates)
    assert "<progress" in first["data"]["text/html"] and "<b>" not in first["data"]["text/html"]
    assert updates[-1]["data"]["text/html"] == "" and not cell.printed


def test_a_bar_may_start_on_a_worker_thread(kernel):
    cell = kernel.run("""
def work():
    with progress("On a thread", 3):
        until_drawn("On a thread")
ThreadPoolExecutor(1).submit(work).result()
""")
    assert cell.frames == ["On a thread: 0 of 3", ""]


def test_quick_and_quiet_work_shows_nothing(kernel):
    cell = kernel.run("""
with quiet(), progress("Quiet", 1):
    log.info("Decided.")
    time.sleep(0.1)
notebook._REFRESH_SECONDS = 1000
for _ in range(2000):
    list(track(range(5), "Quick"))
notebook._REFRESH_SECONDS = 0.02
""")
    assert not cell.of("display_data", "update_display_data", "stream", "error")


def test_an_interrupt_clears_the_bars_of_unfinished_generators(kernel):
    code = "steps = track([1, 2], 'Waiting')\nnext(steps)\nwhile True: time.sleep(0.01)"
    cell = kernel.run(code, interrupt_when=lambda so_far: so_far.frames)
    assert [error["ename"] for error in cell.of("error")] == ["KeyboardInterrupt"]
    assert cell.frames == ["Waiting: 0 of 2", ""]
    assert not kernel.run("del steps; time.sleep(0.1)").frames


def test_notices_and_warnings_show_once_in_each_cell(kernel):
    code = "for _ in range(3): log_notices(['Took <b>.', 'Warning: Too few.'])"
    for _ in range(2):
        cell = kernel.run(code)
        assert cell.said == ["Took <b>.", "Warning: Too few."] and not cell.printed
        assert "Took &lt;b&gt;." in cell.of("display_data")[0]["data"]["text/html"]


def test_many_notices_do_not_flood_a_cell_and_no_warning_is_lost(kernel):
    cell = kernel.run("for n in range(500): log.info(f'Read {n}.'); log.warning(f'Bad {n}.')")
    assert len(cell.said) == 41 and "Further notices" in cell.said[-1]
    warned = re.findall(r"Warning: Bad (\d+)", "\n".join(cell.said) + cell.printed)
    assert warned == [str(number) for number in range(500)]


def test_an_address_to_open_is_a_link(kernel):
    cell = kernel.run("announce('Label at http://127.0.0.1:1/a/ now', 'http://127.0.0.1:1/a/')")
    assert '<a href="http://127.0.0.1:1/a/"' in cell.of("display_data")[0]["data"]["text/html"]


@pytest.mark.parametrize(
    ("setting", "said", "printed"),
    [
        ("logging.basicConfig(level='INFO', format='%(message)s')", [], "Took.\nBad.\n"),
        ("logging.basicConfig(format='%(message)s')", ["Took."], "Bad.\n"),
        ("logging.basicConfig(level='ERROR')", [], ""),
        ("log.setLevel('WARNING')", ["Warning: Bad."], ""),
        ("log.addHandler(logging.StreamHandler())", [], "Took.\nBad.\n"),
    ],
)
def test_the_users_own_logging_is_followed(kernel, setting, said, printed):
    cell = kernel.run(f"{setting}; log.info('Took.'); log.warning('Bad.')")
    kernel.run("logging.root.handlers.clear(); logging.root.setLevel('WARNING')")
    kernel.run("del log.handlers[1:]; log.setLevel('INFO')")
    assert (cell.said, cell.printed) == (said, printed)


def test_a_mistake_shows_the_users_line_and_the_message(kernel):
    kernel.run("from rarescene.outputs import check_file, Path; Path('taken').touch()")
    (error,) = kernel.run("x = 1\ncheck_file(Path('taken'), False)").of("error")
    assert [re.sub(r"\x1b\[\d+m", "", line) for line in error["traceback"]] == [
        "Line 2: check_file(Path('taken'), False)",
        "OutputError: taken exists. Add --overwrite to replace it.",
        "In Python, --overwrite is the keyword overwrite.",
    ]


SCRIPT = (
    "from rarescene.progress import *; import time; log.info('Took.'); log.warning('Bad.'); "
    "[time.sleep(0.1) for _ in track([1, 2], 'Working')]"
)


def test_a_program_that_the_kernel_starts_draws_no_bars(kernel):
    cell = kernel.run(f'!{{sys.executable}} -c "{SCRIPT}"')
    assert cell.printed.split() == ["Bad."]


def test_a_script_shows_only_warnings():
    plain = {name: value for name, value in os.environ.items() if "COLOR" not in name}
    done = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, env=plain)
    assert (done.stdout, done.stderr) == ("", "Bad.\n")


def test_a_result_does_not_repeat_a_warning_that_its_cell_has_shown(kernel):
    cell = kernel.run("""
import numpy as np
from rarescene.area_estimation.results import counted_areas
areas = counted_areas(["forest"], np.array([5]), np.array([2.0]))
log_notices(areas.notices)
areas
""")
    (said,) = cell.said
    assert "uncorrected pixel counts" in said
    assert "uncorrected pixel counts" not in cell.result["text/html"]
    assert "uncorrected pixel counts" in kernel.run("areas").result["text/html"]

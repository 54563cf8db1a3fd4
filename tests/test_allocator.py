"""The allocator's settings for mapping."""

import os
import platform
import subprocess
import sys

import pytest

# Prints the pages that the kernel supplies for a large buffer after another thread freed one.
SECOND_BUFFER = """
import resource, sys, threading
from rarescene.allocator import reuse_freed_memory

reuse_freed_memory()
thread = threading.Thread(target=lambda: b"1" * 2**26)
thread.start()
thread.join()
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
second = bytes([2]) * 2**26
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
"""


def new_pages(**variables):
    environment = {key: value for key, value in os.environ.items() if "MALLOC" not in key}
    command = [sys.executable, "-c", SECOND_BUFFER]
    return int(subprocess.check_output(command, env=environment | variables))


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="the settings are glibc's")
def test_freed_memory_is_reused_unless_the_user_has_set_the_allocator():
    assert new_pages() < 20 < new_pages(MALLOC_ARENA_MAX="4")

"""Running Python as a terminal would, so that a test can send it signals."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress


@contextmanager
def running(*arguments):
    """Start Python in a process group of its own, with its stderr piped. Kill the group at the end."""
    # A test run in the background of a shell starts with SIGINT ignored, and would pass that on.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(
        [sys.executable, *arguments], stderr=subprocess.PIPE, text=True, process_group=0
    )
    signal.signal(signal.SIGINT, previous)
    try:
        yield process
    finally:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_for(process, condition):
    """Wait until the condition holds. The process must not end first."""
    while not condition():
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.01)

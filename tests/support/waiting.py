"""Waits on conditions that announce themselves in no other way."""

import subprocess
import time
from contextlib import suppress

import psutil


def until(condition, patience=30):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.01)
    return result


def stop(process, patience=30):
    """Ask a server to end. If it does not, kill it. Either way, none of its children is left."""
    if process.poll() is not None:
        return
    family = [psutil.Process(process.pid)]
    family += family[0].children(recursive=True)
    try:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(patience)
    finally:
        for each in family:
            with suppress(psutil.NoSuchProcess):
                each.kill()
        process.wait()

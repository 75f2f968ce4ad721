"""Ends a group of processes when this one ends, even if it is killed."""

import subprocess
import sys

# Its input ends when we do, or when we close it.
_GUARD = """
import os, shutil, signal, sys
sys.stdin.read()
for folder in sys.argv[2:]:
    shutil.rmtree(folder, ignore_errors=True)
os.killpg(int(sys.argv[1]), signal.SIGKILL)
"""


def guard(group: int, *folders: str) -> "subprocess.Popen[bytes]":
    """It also deletes the `folders`."""
    command = [sys.executable, "-I", "-S", "-c", _GUARD, str(group), *folders]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )

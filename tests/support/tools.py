"""The real programs that tests run against. Run this file to fetch those it can."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

from cosmos_notebook.agent.install import entry_point, install_release
from cosmos_notebook.agent.node import PI_RELEASES, node_version

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
DIALOGS = Path(__file__).with_name("dialogs.js")
CUMULATIVE, DELTA = "0.74.2", "1.10.0"


def program(setting, *names):
    """A program from its setting or from PATH. Without one the test is skipped."""
    found = os.environ.get(setting) or next(filter(None, map(shutil.which, names)), None)
    if not found:
        pytest.skip(f"needs {names[0]} on PATH, or its path in {setting}")
    return found


class Pi:
    def __init__(self, release):
        node = program("COSMOS_TEST_NODE", "node")
        if node_version(node) < PI_RELEASES[release]:
            oldest = ".".join(map(str, PI_RELEASES[release]))
            pytest.skip(f"pi {release} needs Node {oldest} on PATH, or in COSMOS_TEST_NODE")
        folder = install_release(release, TOOLS)
        self.release = release
        self.argv = [node, str(entry_point(folder))]
        self.examples = folder / "node_modules/@earendil-works/pi-coding-agent/examples/extensions"

    def command_line(self, *args):
        return shlex.join([*self.argv, *map(str, args)])


def newest_pi():
    node = program("COSMOS_TEST_NODE", "node")
    return Pi(DELTA if node_version(node) >= PI_RELEASES[DELTA] else CUMULATIVE)


def ipykernel_6():
    """A folder that, first on the path, gives a kernel the older ipykernel."""
    folder = TOOLS / "ipykernel-6"
    with FileLock(TOOLS / "ipykernel-6.lock"):
        if not (folder / "ipykernel").exists():
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
            subprocess.run([*pip, "ipykernel==6.31.0", "nest-asyncio==1.6.0"], check=True)
    return folder


if __name__ == "__main__":
    ipykernel_6()
    for each in PI_RELEASES:
        install_release(each, TOOLS)

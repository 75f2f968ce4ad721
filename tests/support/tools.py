"""The real programs that tests run against. Run this file to fetch both agents."""

import os
import shlex
import shutil
from pathlib import Path

import pytest

from cosmos_notebook.agent.install import entry_point, install_release
from cosmos_notebook.agent.node import PI_RELEASES, node_version

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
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


if __name__ == "__main__":
    for each in PI_RELEASES:
        install_release(each, TOOLS)

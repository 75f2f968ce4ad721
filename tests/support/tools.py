"""The real programs that tests run against. Run this file to fetch those it can."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import playwright
import pytest
from filelock import FileLock

from cosmos_notebook.agents.pi.install import entry_point, install_release
from cosmos_notebook.agents.pi.node import PI_RELEASES, node_version

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
DIALOGS = Path(__file__).with_name("dialogs.js")
CUMULATIVE, DELTA = "0.74.2", "1.11.0"
# Each folder under TOOLS, the program that calls for it, and its packages from conda-forge.
FETCHED = {
    "programs": ("mongod", ["mongodb", "nodejs>=22.19"]),
    "ollama-program": ("ollama", ["ollama=*=cpu*"]),
}


def find(setting, *names):
    """A program from its setting, from those that we have fetched, or from PATH."""
    path = os.pathsep.join([*(str(TOOLS / each / "bin") for each in FETCHED), os.environ["PATH"]])
    found = (shutil.which(name, path=path) for name in names)
    return os.environ.get(setting) or next(filter(None, found), None)


def program(setting, *names):
    return find(setting, *names) or pytest.skip(names[0])


def node_for(release):
    """Playwright brings a recent Node of its own."""
    nodes = [
        find("COSMOS_TEST_NODE", "node"),
        Path(playwright.__file__).with_name("driver") / "node",
    ]
    there = [str(node) for node in nodes if node and Path(node).exists()]
    fitting = (node for node in there if node_version(node) >= PI_RELEASES[release])
    return next(fitting, None) or pytest.skip("a newer Node")


class Pi:
    def __init__(self, release):
        node, folder = node_for(release), install_release(release, TOOLS)
        self.release = release
        self.argv = [node, str(entry_point(folder))]
        self.examples = folder / "node_modules/@earendil-works/pi-coding-agent/examples/extensions"

    def command_line(self, *args):
        return shlex.join([*self.argv, *map(str, args)])


def newest_pi():
    return Pi(DELTA)


def ipykernel_6():
    return _apart("ipykernel-6", "ipykernel==6.31.0", "nest-asyncio==1.6.0")


def pandas_2():
    """Its compiled parts are for one version of Python."""
    return _apart(f"pandas-2-python-3.{sys.version_info.minor}", "pandas==2.3.3", "pytz==2025.2")


def collaboration():
    packages = [
        "jupyter-collaboration==5.0.4",
        "jupyter-collaboration-ui==3.0.4",
        "pycrdt==0.14.13",
    ]
    packages += ["jupyter-docprovider==3.0.4", "jupyter-server-ydoc==3.0.4", "jupyter-ydoc==4.2.1"]
    packages += ["jupyter_server_fileid==0.10.0", "pycrdt-store==0.1.5", "pycrdt-websocket==0.16.9"]
    return _apart(
        f"collaboration-python-3.{sys.version_info.minor}", *packages, "sqlite-anyio==0.2.10"
    )


def _apart(name, *requirements):
    """A folder that, first on the path, gives these releases in place of the installed ones."""
    folder = TOOLS / name
    with FileLock(TOOLS / f"{name}.lock"):
        if not folder.exists():
            pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", folder]
            subprocess.run([*pip, *requirements], check=True)
    return folder


def fetch_programs():
    """One that cannot be fetched is named when the tests end."""
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    for folder, (name, packages) in FETCHED.items():
        if conda and not find(f"COSMOS_TEST_{name.upper()}", name):
            print(f"Fetching {name} from conda-forge into .tools/{folder}", flush=True)
            place = ["--prefix", TOOLS / folder, "--override-channels", "-c", "conda-forge"]
            subprocess.run([conda, "create", "--quiet", "--yes", *place, *packages], check=False)


if __name__ == "__main__":
    fetch_programs()
    os.environ["PATH"] += f"{os.pathsep}{TOOLS / 'programs/bin'}"
    ipykernel_6()
    pandas_2()
    for each in PI_RELEASES:
        install_release(each, TOOLS)

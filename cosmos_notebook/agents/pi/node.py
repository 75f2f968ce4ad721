"""The user's Node, and the pi that fits it."""

import re
import shutil
import subprocess
from functools import lru_cache
from pathlib import Path

from ...errors import SetupError

# Newest first, each with the oldest Node that runs it.
PI_RELEASES = {"1.11.0": (22, 19), "0.74.2": (20, 6)}
_GET_NODE = (
    "Install Node 22 with `conda install -c conda-forge nodejs`, `sudo apt install nodejs npm` or "
    "`brew install node` (apt's may be older), then run `%auggie install`."
)


def find_node() -> str:
    node = shutil.which("node")
    if not node:
        raise SetupError(f"The agent needs Node, and there is no `node` on PATH. {_GET_NODE}")
    return node


def node_version(node: str) -> tuple[int, ...]:
    return _ask_version(node, Path(node).stat().st_mtime)


def fitting_releases(node: str) -> list[str]:
    """The pinned releases that this Node runs, newest first. Raises SetupError for none."""
    version = node_version(node)
    fitting = [release for release, oldest in PI_RELEASES.items() if version >= oldest]
    if not fitting:
        found = ".".join(map(str, version))
        raise SetupError(f"The agent needs Node 20.6 or later, and {node} is {found}. {_GET_NODE}")
    return fitting


@lru_cache(maxsize=8)
def _ask_version(node: str, _modified: float) -> tuple[int, ...]:
    """Run Node for its version. `_modified` is only for the cache, so that it sees an upgrade."""
    try:
        printed = subprocess.check_output([node, "--version"], text=True, timeout=20)
    except (OSError, subprocess.SubprocessError) as error:
        raise SetupError(f"{node} does not run: {error}. {_GET_NODE}") from None
    return tuple(int(part) for part in re.findall(r"\d+", printed)[:3])

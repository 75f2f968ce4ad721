"""Which agent to run."""

import os
import shutil
from pathlib import Path

from ...errors import AgentMissing, SetupError
from ..naming import speaks_acp, split_command
from .install import entry_point, release_folder
from .node import find_node, fitting_releases


def find_agent(configured: str = "") -> tuple[str, ...]:
    """Return the command line that starts pi, or another agent that speaks its RPC.

    That is `configured` or COSMOS_AGENT, else auggie-v2 or pi on PATH, else our managed copy. A
    setting of "pi", or an ACP agent's name, is not run as a command: it only rules out auggie-v2.
    """
    configured = (configured or os.environ.get("COSMOS_AGENT", "")).strip()
    if configured and configured != "pi" and not speaks_acp(configured):
        return split_command(configured)
    programs = ("pi",) if configured else ("auggie-v2", "pi")
    for name in programs:
        if found := shutil.which(name):
            return (found,)
    node = find_node()
    if folder := _managed_copy(node):
        try:
            return (node, str(entry_point(folder)))
        except (OSError, ValueError):
            raise SetupError(
                f"The agent is damaged. Delete {folder}, then run `%auggie install`."
            ) from None
    raise AgentMissing(
        "No agent is installed. Run `%auggie install` (in a shell: `cosmos-notebook install`), "
        "or set COSMOS_AGENT to its command line."
    )


def _managed_copy(node: str) -> Path | None:
    """Return the folder of a pinned release that this Node runs, or None if none is installed.

    Another release of the same major version, which an earlier install left, will also do.
    """
    for release in fitting_releases(node):
        pinned = release_folder(release)
        major = release.partition(".")[0]
        # The final [0-9] rules out the ".partial" folder of an install that has not finished.
        for folder in [pinned, *pinned.parent.glob(f"pi-{major}.*[0-9]")]:
            if folder.exists():
                return folder
    return None

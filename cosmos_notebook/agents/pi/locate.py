"""Which agent to run."""

import os
import shlex
import shutil
from pathlib import Path

from ...errors import AgentMissing, SetupError
from .install import entry_point, release_folder
from .node import find_node, fitting_releases


def find_agent(configured: str = "") -> tuple[str, ...]:
    """The command in COSMOS_AGENT, else auggie-v2 or pi on PATH, else the managed copy."""
    if configured := (configured or os.environ.get("COSMOS_AGENT", "")).strip():
        return _split(configured)
    for name in ("auggie-v2", "pi"):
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
    """The pinned release, or else one of its major version that an earlier install left."""
    for release in fitting_releases(node):
        pinned = release_folder(release)
        major = release.partition(".")[0]
        for folder in [pinned, *pinned.parent.glob(f"pi-{major}.*[0-9]")]:
            if folder.exists():
                return folder
    return None


def _split(command_line: str) -> tuple[str, ...]:
    if shutil.which(command_line):  # A bare path, spaces and all.
        return (command_line,)
    try:
        words = shlex.split(command_line, posix=os.name != "nt")
    except ValueError as error:
        raise SetupError(f"COSMOS_AGENT is not a command line: {error}.") from None
    return tuple(os.path.expanduser(word.strip('"')) for word in words)  # noqa: PTH111

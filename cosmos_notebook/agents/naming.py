"""How the user names an agent: by a word, by `acp:` and a command line, or by an RPC agent's."""

import os
import shlex
import shutil

from ..errors import SetupError

ACP_AGENTS = ("auggie", "claude", "codex", "gemini", "opencode")
ACP_PREFIX = "acp:"


def speaks_acp(named: str) -> bool:
    return named.lower() in ACP_AGENTS or named.lower().startswith(ACP_PREFIX)


def acp_choice(setting: str) -> str:
    """Return the ACP agent that the setting, or else COSMOS_AGENT, names.

    It is empty for pi and other agents that speak its RPC, whose command is looked up at launch.
    """
    named = (setting or os.environ.get("COSMOS_AGENT", "")).strip()
    if not speaks_acp(named):
        return ""
    return named.lower() if named.lower() in ACP_AGENTS else named


def split_command(command_line: str) -> tuple[str, ...]:
    """Split a command line into words, as a shell would, and expand `~` in each."""
    if shutil.which(command_line):  # A bare path, spaces and all.
        return (command_line,)
    try:
        words = shlex.split(command_line, posix=os.name != "nt")
    except ValueError as error:
        raise SetupError(f"COSMOS_AGENT is not a command line: {error}.") from None
    # On Windows, shlex leaves the quotes on a quoted word.
    return tuple(os.path.expanduser(word.strip('"')) for word in words)  # noqa: PTH111

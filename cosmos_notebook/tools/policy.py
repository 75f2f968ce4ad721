"""Which tool calls need a yes. Live turns, replays and maps all decide here."""

import re
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..client.turn import ToolCall

READING_TOOLS = ("read", "grep", "find", "ls")
WRITING_TOOLS = ("write", "edit")
NOBODY_TO_APPROVE = (
    "{what} needs approval, and nobody is here to give it. To run unattended, set "
    "COSMOS_APPROVE=auto or add --approve auto."
)
# pi rewrites these before it opens a path: prefixes, `..` before links, and Unicode spaces.
_NOT_PLAIN = re.compile(r"^[@~]|^file:|(?:^|[/\\])\.\.(?:[/\\]|$)|[^\S ]|\x00")
Decision = Literal["allow", "ask", "deny"]


@dataclass
class Consents:
    """What the user has agreed to for the life of the kernel. Any job may add to it."""

    rights: set[str] = field(default_factory=set)
    ungated: bool = False


def decide(right: str | None, mode: str, allowed: Set[str]) -> Decision:
    if right is None or mode == "auto":
        return "allow"
    if mode == "read-only":
        return "deny"
    return "allow" if right in allowed else "ask"


def right_needed(call: ToolCall, folder: Path, *, safe: bool = False) -> str | None:
    """What the user must grant for this call. Looking needs nothing."""
    return None if safe or _only_reads_inside(call.name, call.arguments, folder) else call.name


def plain_path(arguments: dict[str, Any], folder: Path) -> Path | None:
    """The file that a tool call names, where we can be sure that pi will take it the same way."""
    path = arguments.get("path") or "."
    if not isinstance(path, str) or _NOT_PLAIN.search(path) or "file_path" in arguments:
        return None
    return folder / path


def _only_reads_inside(name: str, arguments: dict[str, Any], folder: Path) -> bool:
    path = plain_path(arguments, folder) if name in READING_TOOLS else None
    patterns = [arguments.get("glob"), arguments.get("pattern") if name == "find" else None]
    if path is None or any(".." in str(each) for each in patterns):
        return False
    try:
        # For a missing file pi tries other spellings, and one of those could be a link.
        respelt = not path.exists() and re.search(r"[^\x00-\x7f]|'| [AP]M\.", str(path), re.I)
        return not respelt and path.resolve().is_relative_to(folder)
    except (OSError, RuntimeError, ValueError):
        return False

"""Which tool calls need a yes. Live turns, replays and maps all decide here."""

import os
import re
from collections.abc import Set
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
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


def decide(rights: Set[str], mode: str, allowed: Set[str]) -> Decision:
    if not rights or mode == "auto":
        return "allow"
    if mode == "read-only":
        return "deny"
    return "allow" if rights <= allowed else "ask"


def rights_needed(call: ToolCall, folder: Path) -> frozenset[str]:
    """What the user must grant for this call. Looking needs nothing, and a right to a file tool
    holds inside the working folder only.
    """
    name, arguments = call.name, call.arguments
    if name not in (*READING_TOOLS, *WRITING_TOOLS):
        return frozenset({name})
    if not _stays_inside(name, arguments, folder):
        return frozenset({f"{name} {arguments.get('path') or arguments.get('pattern')}"})
    return frozenset() if name in READING_TOOLS else frozenset({name})


def plain_path(arguments: dict[str, Any], folder: Path) -> Path | None:
    """The file that a tool call names, where we can be sure that pi will take it the same way."""
    path = arguments.get("path") or "."
    if not isinstance(path, str) or _NOT_PLAIN.search(path) or "file_path" in arguments:
        return None
    windows = PureWindowsPath(path)
    # A drive or a share leads out of the folder, and pi turns /c/x into one on Windows.
    if (windows.drive and not folder.drive) or (
        folder.drive and windows.root and not windows.drive
    ):
        return None
    return folder / path


def likely_path(arguments: dict[str, Any], folder: Path) -> Path:
    """The file that a call most likely names, for showing and for keeping a copy."""
    typed = str(arguments.get("path") or ".").removeprefix("@").removeprefix("file://")
    return Path(os.path.normpath(folder / os.path.expanduser(typed)))  # noqa: PTH111 (it would raise)


def _stays_inside(name: str, arguments: dict[str, Any], folder: Path) -> bool:
    path = plain_path(arguments, folder)
    patterns = [arguments.get("glob"), arguments.get("pattern") if name == "find" else None]
    if path is None or any(".." in str(each) for each in patterns):
        return False
    try:
        # For a missing file pi tries other spellings, and one of those could be a link.
        respelt = not path.exists() and re.search(r"[^\x00-\x7f]|'| [AP]M\.", str(path), re.I)
        return not (respelt and name == "read") and path.resolve().is_relative_to(folder)
    except (OSError, RuntimeError, ValueError):
        return False

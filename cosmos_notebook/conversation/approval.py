"""Which tool calls need a yes, and what the user is shown before giving it."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from .dialog import Dialog
from .previews import preview_change

READING_TOOLS = ("read", "grep", "find", "ls")
WRITING_TOOLS = ("write", "edit")
NOBODY_TO_APPROVE = (
    "{what} needs approval, and nobody is here to give it. To run unattended, set "
    "COSMOS_APPROVE=auto or add --approve auto."
)
# pi rewrites these before it opens a path: prefixes, `..` before links, and Unicode spaces.
_NOT_PLAIN = re.compile(r"^[@~]|^file:|(?:^|[/\\])\.\.(?:[/\\]|$)|[^\S ]|\x00")


def plain_path(arguments: dict[str, Any], folder: Path) -> Path | None:
    """The file that a tool call names, where we can be sure that pi will take it the same way."""
    path = arguments.get("path") or "."
    if not isinstance(path, str) or _NOT_PLAIN.search(path) or "file_path" in arguments:
        return None
    return folder / path


def only_reads_inside(name: str, arguments: dict[str, Any], folder: Path) -> bool:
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


def approval_dialog(name: str, arguments: dict[str, Any], folder: Path, *, ours: bool) -> Dialog:
    dialog = Dialog("approval", f"Allow {name}?", language="json")
    dialog.text = json.dumps(arguments, indent=2, ensure_ascii=False)
    if name == "bash" and isinstance(arguments.get("command"), str):
        dialog.title, dialog.language = "Run this shell command?", "bash"
        dialog.text = arguments["command"]
    elif name == "python" and isinstance(arguments.get("code"), str):
        dialog.title, dialog.language = "Run this Python in your kernel?", "python"
        dialog.text = arguments["code"]
    elif name in WRITING_TOOLS:
        dialog.title = f"{name.capitalize()} {arguments.get('path')}?"
        path = plain_path(arguments, folder)
        if change := preview_change(name, arguments, path):
            (dialog.text, dialog.message), dialog.language = change, "diff"
    elif name in READING_TOOLS:
        dialog.message = "This path may lie outside the working folder."
    if ours:
        dialog.message = "If you allow it, it will also run whenever this turn is replayed."
    return dialog


def consent_dialog() -> Dialog:
    return Dialog(
        "confirm",
        "Run this agent without approvals?",
        "It cannot load the notebook's bridge, so it will run commands and change files without "
        "asking, and cannot use the kernel. Your answer holds until the kernel restarts.",
    )

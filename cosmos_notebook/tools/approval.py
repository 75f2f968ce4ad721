"""What the user is shown before giving a yes."""

import json
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..client.turn import ToolCall
from ..jobs.dialog import Dialog, Preview
from .policy import READING_TOOLS, WRITING_TOOLS, likely_path, rights_needed
from .previews import preview_change


def preview_of(call: ToolCall, folder: Path) -> Preview:
    """For a tool that has no preview of its own."""
    name, arguments, rights = call.name, call.arguments, rights_needed(call, folder)
    if name == "bash" and isinstance(arguments.get("command"), str):
        return Preview(rights, "Run this shell command?", arguments["command"], "bash")
    if name == "python" and isinstance(arguments.get("code"), str):
        return Preview(rights, "Run this Python in your kernel?", arguments["code"], "python")
    as_json = json.dumps(arguments, indent=2, ensure_ascii=False)
    preview = Preview(rights, f"Allow {name}?", as_json, "json")
    if name in (*READING_TOOLS, *WRITING_TOOLS) and name not in rights:
        preview = replace(preview, message="This path may lie outside the working folder.")
    if name in WRITING_TOOLS:
        path = likely_path(arguments, folder)
        verb = "Overwrite" if name == "write" and os.path.lexists(path) else name.capitalize()
        preview = replace(preview, title=f"{verb} {arguments.get('path')}?")
        if change := preview_change(name, arguments, path):
            message = f"{preview.message} {change[1]}".strip()
            preview = replace(preview, text=change[0], language="diff", message=message)
    return preview


def approval_dialog(previews: Sequence[Preview], message: str = "") -> Dialog:
    title = previews[0].title if len(previews) == 1 else f"Allow these {len(previews)} calls?"
    return Dialog("approval", title, message, previews=previews)


def consent_dialog() -> Dialog:
    return Dialog(
        "confirm",
        "Run this agent without approvals?",
        "It cannot load the notebook's bridge, so it will run commands and change files without "
        "asking, and cannot use the kernel. Your answer holds until the kernel restarts.",
    )

"""What the user is shown before giving a yes."""

import json
from pathlib import Path

from ..client.turn import ToolCall
from ..jobs.dialog import Dialog
from .policy import READING_TOOLS, WRITING_TOOLS, plain_path
from .previews import preview_change


def approval_dialog(call: ToolCall, folder: Path, *, ours: bool) -> Dialog:
    name, arguments = call.name, call.arguments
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

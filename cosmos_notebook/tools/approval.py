"""What the user is shown before giving a yes."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

from ..masking.known import Masker
from ..text import count
from ..turns.actions import Edits, FileChange, OnAPath, Reads, RunsCommand, RunsPython, Searches
from ..turns.dialogs import Dialog, Preview
from ..turns.turn import ToolCall
from .policy import caution_about, rights_needed
from .previews import preview_change


def preview_of(call: ToolCall, folder: Path, mask: Masker) -> Preview:
    """Make the preview for a call of a tool that has none of its own.

    Raises Refusal for a change that would lose data.
    """
    action = call.action
    rights = rights_needed(call, folder)
    if isinstance(action, RunsCommand):
        return Preview(rights, "Run this shell command?", action.command, language="bash")
    if isinstance(action, RunsPython):
        return Preview(rights, "Run this Python in your kernel?", action.code, language="python")
    if not isinstance(action, OnAPath):
        as_json = json.dumps(call.arguments, indent=2, ensure_ascii=False)
        return Preview(rights, f"Allow {call.name}?", as_json, language="json")
    caution = caution_about(action, folder)  # Empty for an ordinary path.
    path = folder / action.path
    if isinstance(action, Reads):
        title = f"Read {action.path}?"
        return Preview(
            rights, title, str(path), language="text", message=caution, target=action.path
        )
    if isinstance(action, Searches):
        title = f"Search {action.path}?" if action.pattern else f"List {action.path}?"
        return Preview(
            rights, title, action.pattern, language="text", message=caution, target=action.path
        )
    diff, caveat = preview_change(action, path, mask)
    title = f"{_verb_for(action, path)} {action.path}?"
    message = f"{caution} {caveat}".strip()
    return Preview(rights, title, diff, language="diff", message=message, target=action.path)


def _verb_for(change: FileChange, path: Path) -> str:
    if isinstance(change, Edits):
        return "Edit"
    return "Overwrite" if os.path.lexists(path) else "Write"


def approval_dialog(previews: Sequence[Preview], message: str = "") -> Dialog:
    return Dialog("approval", _title_for(previews), message, previews=previews)


def _title_for(previews: Sequence[Preview]) -> str:
    """Return an approval's question. In a mix of calls, changes to cells are counted apart."""
    if len(previews) == 1:
        return previews[0].title
    # The others are the calls that run cells, or that change none.
    other_count = sum(preview.runs_cells or not preview.change for preview in previews)
    changes_a_cell = any(preview.change for preview in previews)
    if other_count and changes_a_cell:
        changes = count(len(previews) - other_count, "change")
        return f"Allow {changes} to cells, and {count(other_count, 'other call')}?"
    return f"Allow these {len(previews)} calls?"


def consent_dialog(caveat: str, *, asks: bool) -> Dialog:
    """Make the dialog that accepts an agent whose calls we cannot all hold for approval.

    `caveat` says what the agent does unasked. `asks` is true if that is only to read files.
    """
    title = "Let this agent read files unasked?" if asks else "Run this agent without approvals?"
    return Dialog("confirm", title, f"{caveat} Your answer holds until the kernel restarts.")

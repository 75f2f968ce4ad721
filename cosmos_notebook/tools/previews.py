"""The diff that a write or an edit would make."""

import difflib
import json
from pathlib import Path
from typing import Any

_MAX_DIFFED_BYTES = 2**19
_LOOSE = "The old text is not in the file exactly once. The agent may match it loosely, or fail."
_UNREAD = "The file's present content is not shown."


def preview_change(
    name: str, arguments: dict[str, Any], path: Path | None
) -> tuple[str, str] | None:
    """A diff and a caveat, or None for arguments of a shape that we do not know."""
    before = _content_of(path)
    if name == "write":
        content = arguments.get("content")
        if not isinstance(content, str):
            return None
        return diff(before or "", content), _UNREAD if before is None else ""
    if (edits := _edits_in(arguments)) is None:
        return None
    if before is None or any(before.count(old) != 1 for old, _ in edits):
        return "\n".join(diff(old, new) for old, new in edits), _LOOSE if before else _UNREAD
    after = before
    # Every edit is matched against the original, so apply them from the end.
    for start, old, new in sorted(((before.index(o), o, n) for o, n in edits), reverse=True):
        after = after[:start] + new + after[start + len(old) :]
    return diff(before, after), ""


def _edits_in(arguments: dict[str, Any]) -> list[tuple[str, str]] | None:
    try:
        listed = arguments.get("edits", [])
        listed = json.loads(listed) if isinstance(listed, str) else listed
        listed = [*listed, arguments] if "oldText" in arguments else listed
        return [(str(each["oldText"]), str(each["newText"])) for each in listed] or None
    except (KeyError, TypeError, ValueError):
        return None


def _content_of(path: Path | None) -> str | None:
    try:
        if path and not path.exists():
            return ""
        if path and path.is_file() and path.stat().st_size <= _MAX_DIFFED_BYTES:
            return path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        pass
    return None


def diff(before: str, after: str, *, whole: bool = False) -> str:
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    lines = difflib.unified_diff(old, new, n=len(old) if whole else 3, lineterm="")
    return "\n".join(list(lines)[2:]) or (after if whole else "(no change)")

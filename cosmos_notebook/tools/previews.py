"""What a write or an edit would do to a file."""

import difflib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..masking.known import MASK, Masker
from ..turns.actions import Edits, FileChange, Writes
from ..turns.refusal import Refusal
from .restoring import restored, restored_replacements

_MAX_DIFFED_BYTES = 2**19
_MAX_RESTORED_BYTES = 2**26
_LOOSE = "The old text is not in the file exactly once. The agent may match it loosely, or fail."
_UNREAD = "The file's present content is not shown."


def preview_change(change: FileChange, path: Path, mask: Masker) -> tuple[str, str]:
    """A diff of the file as the model sees it, and a caveat."""
    as_it_is_written(change, path, mask)
    content = _content_of(path, _MAX_DIFFED_BYTES)
    before = content and mask(content)
    if isinstance(change, Writes):
        caveat = _UNREAD if before is None else _caveat_on_line_ends(change, path)
        return diff(before or "", change.content), caveat
    edits = change.replacements
    if before is None or any(before.count(each.old) != 1 for each in edits):
        pieces = "\n".join(diff(each.old, each.new) for each in edits)
        return pieces, _LOOSE if before else _UNREAD
    after = before
    for each in sorted(edits, key=lambda each: before.index(each.old), reverse=True):
        start = before.index(each.old)
        after = after[:start] + each.new + after[start + len(each.old) :]
    return diff(before, after), ""


def _caveat_on_line_ends(change: Writes, path: Path) -> str:
    with suppress(OSError):
        if b"\r\n" in path.read_bytes() and "\r\n" not in change.content:
            return "The file's line ends change from CRLF to LF."
    return ""


def as_it_is_written(change: FileChange, path: Path, mask: Masker) -> FileChange:
    """With the secrets that the model saw masked. Raises Refusal where they would be lost."""
    source = _content_of(path, _MAX_RESTORED_BYTES) or ""
    masked = mask(source) if MASK in repr(change) else source
    if isinstance(change, Writes):
        return replace(change, content=restored(change.content, source, masked))
    edits = restored_replacements(change.replacements, source, masked)
    return replace(change, replacements=tuple(edits))


def check_is_there(change: FileChange, path: Path) -> None:
    """An agent may edit a file of a similar name, which nobody has been shown."""
    if isinstance(change, Edits) and not os.path.lexists(path):
        raise Refusal(f"There is no {change.path}.")


def _content_of(path: Path, limit: int) -> str | None:
    try:
        if not path.exists():
            return ""
        if path.is_file() and path.stat().st_size <= limit:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError):
        pass
    return None


def diff(before: str, after: str, *, whole: bool = False) -> str:
    old, new = (text.removesuffix("\n").split("\n") if text else [] for text in (before, after))
    lines = difflib.unified_diff(old, new, n=len(old) if whole else 3, lineterm="")
    return "\n".join(list(lines)[2:]) or (after if whole else _unseen_change(before, after))


def _unseen_change(before: str, after: str) -> str:
    return "(no change)" if before == after else "(only the end of the last line changes)"

"""What a write or an edit would do to a file.

The model sees a file masked, with *** for each secret, and words its changes against that text.
"""

import difflib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ..masking.known import MASK, Masker
from ..turns.actions import Edits, FileChange, Writes
from ..turns.refusal import Refusal
from .restoring import restored, restored_replacements, with_edits

_MAX_DIFFED_BYTES = 2**19
_MAX_RESTORED_BYTES = 2**26
_LOOSE = "The old text is not in the file exactly once. The agent may match it loosely, or fail."
_UNREAD = "The file's present content is not shown."


def preview_change(change: FileChange, path: Path, mask: Masker) -> tuple[str, str]:
    """Return a diff of the file as the model sees it (masked), and a caveat or ""."""
    check_encoding(change, path)
    with_secrets_restored(change, path, mask)  # Only to raise Refusal before the user is asked.
    content = _content_of(path, _MAX_DIFFED_BYTES)
    before = mask(content) if content else content  # None if it is unreadable or too large.
    if isinstance(change, Writes):
        caveat = _UNREAD if before is None else _caveat_on_line_ends(change, path)
        return diff(before or "", change.content), caveat
    edits = change.replacements
    if before is None or any(before.count(edit.old) != 1 for edit in edits):
        separate_diffs = "\n".join(diff(edit.old, edit.new) for edit in edits)
        caveat = _UNREAD if before is None else _LOOSE
        return separate_diffs, caveat
    in_order = sorted(edits, key=lambda edit: before.index(edit.old))
    after, _ = with_edits(before, in_order)
    return diff(before, after), ""


def _caveat_on_line_ends(change: Writes, path: Path) -> str:
    with suppress(OSError):
        if b"\r\n" in path.read_bytes() and "\r\n" not in change.content:
            return "The file's line ends change from CRLF to LF."
    return ""


def with_secrets_restored(change: FileChange, path: Path, mask: Masker) -> FileChange:
    """Return the change with the file's real secrets in place of the masks that the model saw.

    Raises Refusal where a secret would be lost.
    """
    source = _content_of(path, _MAX_RESTORED_BYTES) or ""
    change_has_a_mask = MASK in repr(change)
    # A change with no mask has no secret to put back, so the file need not be searched for any.
    masked = mask(source) if change_has_a_mask else source
    if isinstance(change, Writes):
        return replace(change, content=restored(change.content, source, masked))
    edits = restored_replacements(change.replacements, source, masked)
    return replace(change, replacements=tuple(edits))


def check_is_there(change: FileChange, path: Path) -> None:
    """Refuse to edit a missing file.

    The agent might edit one of a similar name instead, which the user has not been shown.
    """
    if isinstance(change, Edits) and not os.path.lexists(path):
        raise Refusal(f"There is no {change.path}.")


def check_encoding(change: FileChange, path: Path) -> None:
    """Refuse a change that would lose the letters of a file which is not in UTF-8.

    The agent reads each of them as the replacement character, and writes the whole file back.
    """
    keeps_what_it_read = isinstance(change, Edits) or "\ufffd" in change.content
    try:
        if keeps_what_it_read and path.is_file() and path.stat().st_size <= _MAX_RESTORED_BYTES:
            path.read_bytes().decode()
    except UnicodeDecodeError:
        raise Refusal(
            f"{change.path} is not in UTF-8, so this would spoil its other letters. "
            "Change it with Python, in its own encoding."
        ) from None
    except OSError:
        pass  # The agent reports that itself.


def _content_of(path: Path, limit: int) -> str | None:
    """Return a file's text: "" if it is missing, None if it is unreadable or over `limit` bytes."""
    try:
        if not path.exists():
            return ""
        if path.is_file() and path.stat().st_size <= limit:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError):
        pass
    return None


def diff(before: str, after: str, *, whole: bool = False) -> str:
    """Return a unified diff with no file names. With `whole`, it has every unchanged line too."""
    old = _lines_of(before)
    context = len(old) if whole else 3
    lines = list(difflib.unified_diff(old, _lines_of(after), n=context, lineterm=""))
    hunks = "\n".join(lines[2:])  # The first two lines are for the file names.
    if hunks:
        return hunks
    # No line differs.
    return after if whole else _unseen_change(before, after)


def _lines_of(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _unseen_change(before: str, after: str) -> str:
    return "(no change)" if before == after else "(only the end of the last line changes)"

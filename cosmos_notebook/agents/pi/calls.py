"""What the calls of pi's own tools do."""

import json
import re
import shlex
from pathlib import Path
from typing import Any

from ...turns.actions import (
    Action,
    Edits,
    FileChange,
    Other,
    Reads,
    Replacement,
    RunsCommand,
    Searches,
    Writes,
)
from ...turns.paths import is_of_another_system, name_of, read_path

# Releases read these in different ways, so the bridge asks pi. See bridge/paths.js.
_READ_VARIOUSLY = re.compile(r"^[@~]|^file:|(?:^|[/\\])\.\.(?:[/\\]|$)|[^\S ]|\x00")
# For a file that is missing, pi tries other spellings of these.
_RESPELT = re.compile(r"[^\x00-\x7f]|'| [AP]M\.", re.IGNORECASE)


def action_of(
    name: str,
    arguments: dict[str, Any],
    folder: Path,
    opens: str | None = None,
    here: Path | None = None,
) -> Action:
    """Return what a call of one of pi's own tools does, or Other if we cannot tell.

    `folder` is where pi runs, and `opens` is the file that pi says it would open. A relative path
    starts at `here`, which differs from `folder` after a %cd.
    """
    if name == "bash" and isinstance(arguments.get("command"), str):
        return RunsCommand(arguments["command"])
    typed = arguments.get("path") or "."
    if not isinstance(typed, str) or "file_path" in arguments:
        return Other()
    file = Path(opens) if opens else read_path(typed, here or folder)
    path = name_of(file, folder)
    certain = bool(opens) or not _READ_VARIOUSLY.search(typed)
    certain = certain and not is_of_another_system(typed, folder)
    if name == "read":
        offset = arguments.get("offset")
        may_be_respelt = _RESPELT.search(str(file)) and not _exists(file)
        first_line = offset if isinstance(offset, int) else 1
        return Reads(path, first_line, certain and not may_be_respelt)
    if name in ("grep", "find", "ls"):
        pattern = str(arguments.get("pattern") or "")
        globs = [arguments.get("glob"), pattern if name == "find" else None]
        may_climb_out = ".." in str(globs)
        return Searches(path, pattern, certain and not may_climb_out)
    if name == "write" and isinstance(arguments.get("content"), str):
        return Writes(path, arguments["content"], certain)
    if name == "edit" and (replacements := _replacements_in(arguments)):
        return Edits(path, replacements, certain)
    return Other()


def moved_to(here: Path, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments to change so that a call starts from `here`, not from pi's folder."""
    if name == "bash":
        return {"command": f"cd {shlex.quote(str(here))} || exit\n{arguments.get('command')}"}
    if name in ("read", "write", "edit") and isinstance(arguments.get("path"), str):
        return {"path": str(read_path(arguments["path"], here))}
    return {}


def arguments_for(change: FileChange) -> dict[str, Any]:
    """Return the arguments that make pi's `write` or `edit` call apply this change."""
    if isinstance(change, Writes):
        return {"content": change.content}
    return {"edits": [{"oldText": each.old, "newText": each.new} for each in change.replacements]}


def _replacements_in(arguments: dict[str, Any]) -> tuple[Replacement, ...]:
    """Return an `edit` call's replacements, in any form that pi takes.

    Empty if they are malformed.
    """
    try:
        listed = arguments.get("edits", [])
        if isinstance(listed, str):
            listed = json.loads(listed)
        if "oldText" in arguments:
            listed = [*listed, arguments]
        return tuple(Replacement(str(each["oldText"]), str(each["newText"])) for each in listed)
    except (KeyError, TypeError, ValueError):
        return ()


def _exists(file: Path) -> bool:
    try:
        return file.exists()
    except OSError:
        return False

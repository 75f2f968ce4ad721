"""What the calls of pi's own tools do.

An action's path is `certain` unless pi might open another file than the one that we name.
"""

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
    may_name_another_file = "file_path" in arguments
    if not isinstance(typed, str) or may_name_another_file:
        return Other()
    file = Path(opens) if opens else read_path(typed, here or folder)
    path = name_of(file, folder)
    is_ambiguous = not opens and _READ_VARIOUSLY.search(typed)
    certain = not is_ambiguous and not is_of_another_system(typed, folder)
    if name == "read":
        offset = arguments.get("offset")
        may_be_respelt = _RESPELT.search(str(file)) and not _exists(file)
        first_line = offset if isinstance(offset, int) else 1
        return Reads(path, first_line, certain=certain and not may_be_respelt)
    if name in ("grep", "find", "ls"):
        pattern = str(arguments.get("pattern") or "")
        globs = [arguments.get("glob"), pattern if name == "find" else None]
        may_climb_out = ".." in str(globs)
        return Searches(path, pattern, certain=certain and not may_climb_out)
    if name == "write" and isinstance(arguments.get("content"), str):
        return Writes(path, arguments["content"], certain)
    replacements = _replacements_in(arguments) if name == "edit" else ()
    if replacements:
        return Edits(path, replacements, certain)
    return Other()


def arguments_to_start_from(here: Path, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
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
    return {"edits": [{"oldText": edit.old, "newText": edit.new} for edit in change.replacements]}


def _replacements_in(arguments: dict[str, Any]) -> tuple[Replacement, ...]:
    """Return an `edit` call's replacements, in any form that pi takes.

    Empty if they are malformed.
    """
    try:
        listed = arguments.get("edits", [])
        if isinstance(listed, str):
            listed = json.loads(listed)
        if "oldText" in arguments:  # One replacement may be given outside the list.
            listed = [*listed, arguments]
        return tuple(Replacement(str(edit["oldText"]), str(edit["newText"])) for edit in listed)
    except (KeyError, TypeError, ValueError):
        return ()


def _exists(file: Path) -> bool:
    try:
        return file.exists()
    except OSError:
        return False

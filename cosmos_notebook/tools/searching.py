"""`ls`, `grep` and `find`, which need no other program."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from fnmatch import fnmatch
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import regex

from ..masking.files import holds_secrets, learn_from_file, masked_lines
from ..masking.known import Masker
from ..text import one_line
from ..turns.actions import Searches
from ..turns.paths import name_of, read_path
from ..turns.refusal import Refusal
from .effects import TurnEffects
from .tool import OnProgress, Outcome, Tool, schema

MAX_RESULTS = 200
MAX_SECONDS = 20
_SHOWN_BEFORE_A_MATCH = 150  # Characters.
_SKIPPED = ("__pycache__", "node_modules", "site-packages")
_TEXT = {"type": "string"}


def searching_tools(effects: TurnEffects, mask: Masker) -> list[Tool]:
    """Make the `ls`, `grep` and `find` tools for one turn."""

    def action(arguments: dict[str, Any]) -> Searches:
        """Describe a call, with its path named from the folder in which the turn began.

        The model's path starts at `effects.here`, which the turn's own %cd may have moved.
        """
        path = name_of(_path_in(arguments, effects.here), effects.folder)
        return Searches(path, str(arguments.get("pattern") or ""))

    listing = "List a folder, by default the working one."
    grep = "Search text files for a regular expression. Notebooks are left out: read those."
    find = "Find files by a pattern such as *.csv."
    return [
        Tool("ls", listing, schema(required=[], path=_TEXT), _ls, action=action),
        Tool(
            "grep",
            grep,
            schema(required=["pattern"], pattern=_TEXT, path=_TEXT),
            partial(_grep, mask),
            action=action,
        ),
        Tool("find", find, schema(required=["pattern"], pattern=_TEXT), _find, action=action),
    ]


def _path_in(arguments: dict[str, Any], folder: Path) -> Path:
    return read_path(str(arguments.get("path") or "."), folder)


def _ls(arguments: dict[str, Any], effects: TurnEffects, _progress: OnProgress) -> Outcome:
    folder = _existing_path(arguments, effects)
    try:
        paths = sorted(folder.iterdir()) if folder.is_dir() else [folder]
        shown = (path for path in paths if _is_shown(path.name))
        names = (f"{path.name}/" if path.is_dir() else path.name for path in shown)
        return _listed(names, otherwise="It is empty.")
    except OSError as error:
        raise Refusal(f"Cannot list it: {error.strerror}.") from None


def _find(arguments: dict[str, Any], effects: TurnEffects, _progress: OnProgress) -> Outcome:
    """Run `find`: list the files whose paths match a shell pattern, whatever their case."""
    pattern = str(arguments.get("pattern")).lower().removeprefix("./")
    # fnmatch has no `**`, and a pattern should match in any subfolder too.
    forms = {pattern, pattern.replace("**/", ""), f"*/{pattern}"}
    names = (name_of(path, effects.here) for path in _files(_existing_path(arguments, effects)))
    found = (name for name in names if any(fnmatch(name.lower(), form) for form in forms))
    return _listed(found, otherwise="No file matches.")


def _grep(
    mask: Masker, arguments: dict[str, Any], effects: TurnEffects, _progress: OnProgress
) -> Outcome:
    """Run `grep`: list the lines that match a regular expression, with their secrets masked."""
    try:
        pattern = regex.compile(str(arguments.get("pattern")))
    except (regex.error, RecursionError) as error:
        raise Refusal(f"That is no regular expression: {error}.") from None
    start = _existing_path(arguments, effects)
    deadline = time.monotonic() + MAX_SECONDS

    def search(line: str) -> regex.Match[str] | None:
        """Find the pattern in a line. Raises Refusal once the whole call is out of time."""
        _check_deadline(deadline)
        try:
            return pattern.search(line, timeout=max(0.001, deadline - time.monotonic()))
        except (TimeoutError, MemoryError):
            raise _too_slow() from None

    # A file that was asked for by name is searched, whatever its kind.
    paths = (path for path in _files(start) if path == start or _is_searched(path))
    lines = (line for path in paths for line in _matches_in(path, search, mask, effects))
    return _listed(lines, otherwise="Nothing matches.")


def _matches_in(
    path: Path, search: Callable[[str], regex.Match[str] | None], mask: Masker, effects: TurnEffects
) -> Iterator[str]:
    """Yield `file:line: excerpt` for each line of a file that still matches once it is masked.

    A file with any match becomes an input of the turn, so that a replay notices if it changes.
    """
    masked_file = None  # Its lines, masked as a whole. Read at the first match.
    for number, line in enumerate(_lines_of(path), start=1):
        if not search(line):
            continue
        if masked_file is None:
            effects.inputs.read_file(path)
            learn_from_file(path, mask)  # Teaches `mask` the file's secrets.
            masked_file = masked_lines(path)  # Of a huge file, only the first lines.
        masked = mask(masked_file[number - 1] if number <= len(masked_file) else line)
        # Searched again, because a match inside a secret would tell what it holds.
        if match := search(masked.removesuffix("\r")):
            excerpt_start = max(0, match.start() - _SHOWN_BEFORE_A_MATCH)
            excerpt = masked[excerpt_start:][:1000]
            yield f"{name_of(path, effects.here)}:{number}: {one_line(excerpt, 300)}"


def _lines_of(path: Path) -> Iterator[str]:
    """Yield a file's lines, and stop at a null character, which shows that it is not text."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace", newline="\n") as file:
        for line in file:
            if "\0" in line:
                return
            yield line.rstrip("\r\n")


def _existing_path(arguments: dict[str, Any], effects: TurnEffects) -> Path:
    path = _path_in(arguments, effects.here)
    if not os.path.lexists(path):
        raise Refusal(f"There is no {arguments.get('path')}.")
    return path


def _files(start: Path) -> Iterator[Path]:
    """Yield the files at or under `start`.

    Under it, hidden names, those in `_SKIPPED` and links that lead out of it are left out.
    """
    deadline = time.monotonic() + MAX_SECONDS
    root = start.resolve()
    if start.is_file():
        yield start
    for folder, subfolders, names in os.walk(start):
        _check_deadline(deadline)
        subfolders[:] = sorted(filter(_is_shown, subfolders))
        for path in (Path(folder, name) for name in sorted(filter(_is_shown, names))):
            if path.is_file() and path.resolve().is_relative_to(root):
                yield path


def _is_searched(path: Path) -> bool:
    return path.suffix != ".ipynb" and not holds_secrets(path)


def _is_shown(name: str) -> bool:
    return not name.startswith(".") and name not in _SKIPPED


def _check_deadline(deadline: float) -> None:
    if time.monotonic() > deadline:
        raise _too_slow()


def _too_slow() -> Refusal:
    return Refusal(
        f"The search took over {MAX_SECONDS} s. Give a narrower path or a simpler pattern."
    )


def _listed(lines: Iterable[str], otherwise: str) -> Outcome:
    """Make a result of the first MAX_RESULTS lines, or of `otherwise` if there are none."""
    found = list(islice(lines, MAX_RESULTS + 1))
    if len(found) > MAX_RESULTS:
        found[MAX_RESULTS] = "… and more. Narrow the search."
    return Outcome("\n".join(found) or otherwise)

"""Keeps old recordings from piling up."""

import json
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..turns.places import is_in_panel
from .ownership import Owner, is_gone
from .recording import Recording
from .store import Listing, read_recording, remove

KEPT_FOR_A_CELL = 20
KEPT_FOR_A_JOB = 1000
ORPHAN_DAYS = 30


def prune(before: Listing, latest: Path, owner: Owner, prompt: str) -> None:
    """Delete an owner's oldest recordings, and those whose cells are long gone.

    `before` lists the folder as it was before the owner's `latest` recording was saved in it.

    An owner is one turn of one cell of a notebook. It keeps its latest answers, to other wordings
    and inputs too. Turns with no cell are grouped by `prompt` instead. More of those are kept,
    since they may be a batch job that runs on many parameters.
    """
    if owner.cell:
        listed = before.of_owner(owner)
        most_kept = KEPT_FOR_A_CELL
    else:
        listed = before.of_cell(prompt, cell=None)
        most_kept = KEPT_FOR_A_JOB
    paths = {*listed, latest}
    with suppress(OSError):
        if len(paths) > most_kept:
            present = filter(Path.exists, paths)  # The latest may have replaced some.
            oldest_first = sorted(present, key=lambda path: path.stat().st_mtime)
            remove(oldest_first[:-most_kept])
        _remove_orphans(latest.parent)


@cache
def _remove_orphans(root: Path) -> None:
    """Delete the long-unused recordings in `root` whose cell and prompt no notebook beside it has.

    Only those of a notebook that is still there are deleted. The cache makes this function run
    once for each folder in a process.
    """
    unused_since = time.time() - ORPHAN_DAYS * 86_400
    folder = root.parent
    paths = root.glob("*.json")
    # Each replay renews a file's time.
    unused = [path for path in paths if path.stat().st_mtime < unused_since]
    readings = (read_recording(path, warn=lambda _: None) for path in unused)
    orphans = [each for each in readings if each and _is_of_a_cell_in(folder, each.recording)]
    if not orphans:
        return
    for notebook in folder.glob("*.ipynb"):
        text = notebook.read_text(encoding="utf-8", errors="replace")
        orphans = [each for each in orphans if not _is_asked_in(text, each.recording)]
    remove(each.path for each in orphans)


def _is_of_a_cell_in(folder: Path, recording: Recording) -> bool:
    """Tell whether a cell asked this turn, in a notebook that is still in the folder."""
    if not recording.cell or is_in_panel(recording.cell):
        return False
    return bool(recording.notebook) and not is_gone(recording, folder)


def _is_asked_in(notebook_json: str, recording: Recording) -> bool:
    """Tell whether a notebook's file has the recording's cell id, or the start of its prompt."""
    first_line = recording.prompt.strip().partition("\n")[0]
    start = first_line[:20].partition("***")[0]  # The notebook has the secret, not its mask.
    # JSON may or may not escape what is not ASCII. The slice drops the quotes.
    spellings = (json.dumps(start, ensure_ascii=escaped)[1:-1] for escaped in (True, False))
    return any(each in notebook_json for each in spellings) or str(recording.cell) in notebook_json

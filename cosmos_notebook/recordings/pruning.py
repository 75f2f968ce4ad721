"""Keeps old recordings from piling up."""

import json
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..turns.places import is_in_panel
from .ownership import Owner
from .store import RecordingStore, read_recording, remove

KEPT_FOR_A_CELL = 20
KEPT_FOR_A_JOB = 1000
ORPHAN_DAYS = 30


def prune(store: RecordingStore, owner: Owner, prompt: str) -> None:
    """A cell keeps its latest answers, to other wordings and inputs too. Turns with no cell are
    told apart by their prompts, and may be a job that runs on many parameters.
    """
    own = store.of_owner(owner) if owner.cell else store.of_cell(prompt, None)
    kept = KEPT_FOR_A_CELL if owner.cell else KEPT_FOR_A_JOB
    with suppress(OSError):
        if len(own) > kept:
            remove(sorted(own, key=lambda path: path.stat().st_mtime)[:-kept])
        _remove_orphans(store.folder)


@cache
def _remove_orphans(folder: Path) -> None:
    """Those of a notebook that is here, whose cell and prompt are in no notebook here."""
    unused_since = time.time() - ORPHAN_DAYS * 86_400
    old = [
        p for p in RecordingStore(folder).root.glob("*.json") if p.stat().st_mtime < unused_since
    ]
    stored = [s for p in old if (s := read_recording(p, lambda _: None)) and s.recording.cell]
    stored = [s for s in stored if not is_in_panel(s.recording.cell)]
    orphans = [
        s for s in stored if s.recording.notebook and (folder / s.recording.notebook).exists()
    ]
    for notebook in folder.glob("*.ipynb") if orphans else ():
        text = notebook.read_text(encoding="utf-8", errors="replace")
        orphans = [
            s for s in orphans if not _is_in(text, str(s.recording.cell), s.recording.prompt)
        ]
    remove(each.path for each in orphans)


def _is_in(notebook: str, cell: str, prompt: str) -> bool:
    start = prompt.strip().partition("\n")[0][:20].partition("***")[0]
    return (
        any(json.dumps(start, ensure_ascii=a)[1:-1] in notebook for a in (True, False))
        or cell in notebook
    )

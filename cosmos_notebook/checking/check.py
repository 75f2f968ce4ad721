"""A check of a saved notebook, or of the one that is open."""

import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import psutil

from ..document.cells import Cell, Snapshot
from ..document.channel import PageError
from ..document.reading import SOURCE_NOTES
from ..document.saved import cells_in, notebook_of, read_notebook
from ..document.sources import Document
from ..errors import UsageError
from ..tools.tool import OnProgress
from .causes import History, cause_of
from .launching import Launch, is_installed
from .results import Change, Earlier, changes_in
from .running import Run, run_cells

_CHECK_LINE = re.compile(r"^[ \t]*%auggie[ \t]+check\b.*", re.MULTILINE)
_MAX_PICTURES = 20


@dataclass
class Check:
    snapshot: Snapshot
    run: Run
    cause: str
    changes: list[Change]
    notes: list[str] = field(default_factory=list)

    @property
    def differing(self) -> set[Cell]:
        return {each.cell for each in self.changes if not each.only_times}


def check_file(file: Path, limit: float, progress: OnProgress) -> Check:
    notebook = read_notebook(file)
    snapshot = Snapshot("file", file.name, cells_in(notebook))
    wanted = str(notebook.metadata.get("kernelspec", {}).get("name", ""))
    kernelspec = wanted if is_installed(wanted) else ""
    launch = Launch(file.parent, file, kernelspec)
    saved = Earlier("as saved", _outputs_of(snapshot.cells))
    check = _check(snapshot, notebook, launch, [saved], History(), limit, progress)
    if wanted != kernelspec:
        check.notes.append(f"The kernel {wanted} is not installed, so this Python ran it.")
    return check


def check_open(
    document: Document, history: History, limit: float, progress: OnProgress, *, in_a_turn: bool
) -> Check:
    snapshot = document.look()
    file = document.file_named(snapshot.name)
    others = [cell for cell in snapshot.cells if cell is not snapshot.here]
    document.fetch_outputs(snapshot, others, _MAX_PICTURES)
    earlier = [Earlier("in the notebook", _outputs_of(others), whole=False)]
    with suppress(PageError):
        earlier.append(Earlier("when opened", document.ask("opened"), whole=False))
    launch = Launch(document.folder, file, environment=_environment_at_start())
    notebook = notebook_of(snapshot.cells, file)
    asking = snapshot.here if in_a_turn else None
    check = _check(snapshot, notebook, launch, earlier, history, limit, progress, asking)
    if note := SOURCE_NOTES[snapshot.source].format(saved=snapshot.saved).strip():
        check.notes.append(note)
    return check


def _check(
    snapshot: Snapshot,
    notebook: Any,
    launch: Launch,
    earlier: Sequence[Earlier],
    history: History,
    limit: float,
    progress: OnProgress,
    asking: Cell | None = None,
) -> Check:
    if not limit > 0:
        raise UsageError("--timeout needs a number of seconds above 0.")
    nodes = zip(snapshot.cells, notebook.cells, strict=True)
    tags = {cell: node.get("metadata", {}).get("tags", ()) for cell, node in nodes}
    code = [cell for cell in snapshot.cells if cell.kind == "code" and cell.source.strip()]
    reasons = {cell: _why_passed_over(cell, tags[cell], asking) for cell in code}
    to_run = [cell for cell in code if not reasons[cell]]
    progress("Starting a new kernel")
    run = run_cells(to_run, tags, launch, limit, _announcer(snapshot, progress))
    run.passed_over |= {cell: why for cell, why in reasons.items() if why}
    cause = cause_of(run.failure, snapshot, history, run.passed_over) if run.failure else ""
    results = {cell: outputs for cell, outputs in run.outputs.items() if _shows_a_result(cell)}
    return Check(snapshot, run, cause, list(changes_in(results, earlier)))


def _announcer(snapshot: Snapshot, progress: OnProgress) -> Callable[[Cell], None]:
    return lambda cell: progress(f"Running cell {snapshot.position(cell)} of {len(snapshot.cells)}")


def _why_passed_over(cell: Cell, tags: Sequence[str], asking: Cell | None) -> str:
    if cell is asking or not _CHECK_LINE.sub("", cell.source).strip():
        return "It asks for a check."
    return "It is tagged skip-execution." if "skip-execution" in tags else ""


def _shows_a_result(cell: Cell) -> bool:
    """What a turn or a subcommand of ours shows is no result of the notebook."""
    return not (cell.is_prompt or cell.says_nothing or _CHECK_LINE.search(cell.source))


def _outputs_of(cells: Sequence[Cell]) -> dict[str, Any]:
    return {cell.id: cell.outputs for cell in cells if cell.has_run and cell.outputs is not None}


def _environment_at_start() -> Mapping[str, str]:
    """A variable that a deleted cell set must not help the check to pass."""
    try:
        return psutil.Process().environ()
    except psutil.Error:
        return dict(os.environ)

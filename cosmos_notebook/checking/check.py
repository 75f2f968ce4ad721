"""A check of a saved notebook, or of the one that is open.

A check runs the cells in a new kernel, for at most `limit` seconds in all.
"""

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
from .causes import KernelHistory, cause_of
from .launching import KernelLaunch, is_installed
from .results import ChangedResult, Earlier, changes_in, compared_in_part
from .running import CleanRun, run_cells

_CHECK_LINE = re.compile(r"^[ \t]*%auggie[ \t]+check\b.*", re.MULTILINE)
_MAX_PICTURES = 20


@dataclass
class Check:
    """What a check found."""

    snapshot: Snapshot
    run: CleanRun
    cause: str  # Why a cell lacked a name, if that is the failure and we can tell.
    changes: list[ChangedResult]  # How results differ from earlier ones.
    in_part: list[Cell]  # Those whose results are too long to have been compared in full.
    # Sentences for the report, on how the check was made.
    notes: list[str] = field(default_factory=list)

    @property
    def differing(self) -> set[Cell]:
        """The cells whose results differ in more than times, dates or paths."""
        return {change.cell for change in self.changes if not change.only_times}


def check_file(file: Path, limit: float, progress: OnProgress) -> Check:
    """Check a notebook's file against its saved outputs, in its own kernel if that is installed."""
    notebook = read_notebook(file)
    snapshot = Snapshot("file", file.name, cells_in(notebook))
    wanted = str(notebook.metadata.get("kernelspec", {}).get("name", ""))
    kernelspec = wanted if is_installed(wanted) else ""
    launch = KernelLaunch(file.parent, file, kernelspec)
    saved = Earlier("as saved", _outputs_of(snapshot.cells))
    check = _check(snapshot, notebook, launch, [saved], KernelHistory(), limit, progress)
    if wanted != kernelspec:
        check.notes.append(f"The kernel {wanted} is not installed, so this Python ran it.")
    return check


def check_open(
    document: Document,
    history: KernelHistory,
    limit: float,
    progress: OnProgress,
    *,
    in_a_turn: bool,
) -> Check:
    """Check the user's notebook against its present outputs, and those that it had when opened.

    `in_a_turn` says that the agent asks, so the running cell is left out.
    """
    snapshot = document.look()
    file = document.file_named(snapshot.name)
    others = [cell for cell in snapshot.cells if cell is not snapshot.here]
    document.fetch_outputs_as_shown(snapshot, others, _MAX_PICTURES)
    earlier = [Earlier("its last run", _outputs_of(others), whole=False)]
    with suppress(PageError):
        earlier.append(Earlier("the file as opened", document.ask("opened"), whole=False))
    launch = KernelLaunch(document.folder, file, environment=_environment_at_start())
    notebook = notebook_of(snapshot.cells, file)
    asking = snapshot.here if in_a_turn else None
    check = _check(snapshot, notebook, launch, earlier, history, limit, progress, asking)
    note = SOURCE_NOTES[snapshot.source].format(saved=snapshot.saved).strip()
    if note:
        check.notes.append(note)
    return check


def _check(
    snapshot: Snapshot,
    notebook: Any,
    launch: KernelLaunch,
    earlier: Sequence[Earlier],
    history: KernelHistory,
    limit: float,
    progress: OnProgress,
    asking: Cell | None = None,
) -> Check:
    """Run the snapshot's code in a new kernel, and compare its results with the earlier ones.

    `notebook` is the same cells as nbformat has them, for their tags. `asking` is the cell whose
    turn asked for the check, which is not run.
    """
    if not limit > 0:  # So written to refuse NaN too.
        raise UsageError("--timeout needs a number of seconds above 0.")
    nodes = zip(snapshot.cells, notebook.cells, strict=True)
    tags = {cell: node.get("metadata", {}).get("tags", ()) for cell, node in nodes}
    code = [cell for cell in snapshot.cells if cell.kind == "code" and cell.source.strip()]
    reasons = {cell: _why_skipped(cell, tags[cell], asking) for cell in code}
    to_run = [cell for cell in code if not reasons[cell]]
    progress("Starting a new kernel")
    run = run_cells(to_run, tags, launch, limit, _announcer(snapshot, progress))
    run.skipped |= {cell: why for cell, why in reasons.items() if why}
    cause = cause_of(run.failure, snapshot, history, run.skipped) if run.failure else ""
    results = {cell: outputs for cell, outputs in run.outputs.items() if _shows_a_result(cell)}
    changes = list(changes_in(results, earlier))
    return Check(snapshot, run, cause, changes, list(compared_in_part(results, earlier)))


def _announcer(snapshot: Snapshot, progress: OnProgress) -> Callable[[Cell], None]:
    """Return the function that reports each cell as it starts to run."""
    return lambda cell: progress(f"Running cell {snapshot.position(cell)} of {len(snapshot.cells)}")


def _why_skipped(cell: Cell, tags: Sequence[str], asking: Cell | None) -> str:
    """Return the reason to skip a cell, or "" if it is to run."""
    has_only_check_lines = not _CHECK_LINE.sub("", cell.source).strip()
    if cell is asking or has_only_check_lines:
        return "It asks for a check."
    return "It is tagged skip-execution." if "skip-execution" in tags else ""


def _shows_a_result(cell: Cell) -> bool:
    """Whether to compare a cell's output. What our turns and subcommands show is no result."""
    return not (cell.is_prompt or cell.is_empty_or_setup or _CHECK_LINE.search(cell.source))


def _outputs_of(cells: Sequence[Cell]) -> dict[str, Any]:
    """Return the outputs of the cells that have run, by id, where we have them."""
    return {cell.id: cell.outputs for cell in cells if cell.has_run and cell.outputs is not None}


def _environment_at_start() -> Mapping[str, str]:
    """Return the environment that this process started with, or failing that the present one.

    A variable that a deleted cell set must not help the check to pass.
    """
    try:
        return psutil.Process().environ()
    except psutil.Error:
        return dict(os.environ)

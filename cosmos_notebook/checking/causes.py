"""What is known about a name that a cell lacked."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ..document.cells import Cell, Snapshot, same_source
from ..document.flow import names_in, names_with_turns
from .running import CellFailure

_MISSING_NAME = re.compile(r"name '(\w+)' is not defined")


@dataclass(frozen=True)
class KernelHistory:
    """What has run in the user's kernel."""

    typed: Sequence[str] = ()  # The source of each cell that has run, by execution count.
    agents_code: Sequence[str] = ()  # The Python that the agent has run outside any cell.


def cause_of(
    failure: CellFailure, snapshot: Snapshot, history: KernelHistory, skipped: Collection[Cell]
) -> str:
    """Explain a NameError in a sentence. It returns "" for other failures, or if we cannot tell.

    `skipped` holds the cells that the check skipped.
    """
    missing = _MISSING_NAME.search(failure.message)
    if not (failure.cell and failure.error == "NameError" and missing):
        return ""
    name = missing[1]
    position = snapshot.position(failure.cell)
    setters = [cell for cell in snapshot.cells if name in names_with_turns(cell).sets]
    above = [cell for cell in setters if snapshot.position(cell) < position]
    below = [cell for cell in setters if snapshot.position(cell) > position]
    if not_run := [cell for cell in above if cell in skipped]:
        return f"`{name}` is set by cell {snapshot.position(not_run[-1])}, which was skipped."
    if any(not cell.is_prompt for cell in above):
        return ""  # It may have been deleted since, or set in a branch that was not taken.
    if below:
        later = snapshot.position(below[0])
        return f"`{name}` is set by a later cell, #{later}, so the order is likely wrong."
    return _cause_outside_the_cells(name, position, snapshot, history, skipped)


def _cause_outside_the_cells(
    name: str,
    position: int,
    snapshot: Snapshot,
    history: KernelHistory,
    skipped: Collection[Cell],
) -> str:
    """Say where a name may have come from that the cell at `position` lacked and no other sets."""
    if count := _lost_run_that_set(name, snapshot, history):
        return f"`{name}` was set by In[{count}], a cell that has since been deleted or changed."
    if any(name in names_in(code).sets for code in history.agents_code):
        return f"The agent's own Python set `{name}` in your kernel. Put that code in a cell."
    if any(snapshot.position(cell) < position for cell in skipped):
        return f"`{name}` may come from a cell that was skipped."
    return f"No cell above appears to set `{name}`. The cell that did may have been deleted."


def _lost_run_that_set(name: str, snapshot: Snapshot, history: KernelHistory) -> int | None:
    """Return the In[n] that last set a name, if no cell has that source now. Otherwise None."""
    for count, source in reversed(list(enumerate(history.typed))):
        if name in names_in(source).sets:
            is_there = any(same_source(cell.source, source) for cell in snapshot.cells)
            return None if is_there else count
    return None

"""What a turn is told of its notebook before its prompt."""

from dataclasses import dataclass, field
from typing import Any

from ...document.cells import Cell, Snapshot
from ...document.excerpts import excerpt, outline
from ...document.reading import CellReader, heading
from ...kernel.modules import stale_note
from ...kernel.tools import Kernel
from ...text import one_line
from ...tools.workspace import Past
from .seen import has_changed

_MAX_SENT = 40
_PER_CELL = 4000


@dataclass
class Selection:
    """`cells` are those that belong with the prompt, and `shown` those of them that fitted.

    The `expected` ones would be there whichever earlier turns the conversation held.
    """

    cells: list[Cell] = field(default_factory=list)
    shown: list[Cell] = field(default_factory=list)
    expected: list[Cell] = field(default_factory=list)


def select(reader: CellReader, past: Past) -> Selection:
    """The cells since the previous turn, and any further up that have since run and changed."""
    snapshot = reader.snapshot
    above = reader.snapshot.above
    turns = [at for at, cell in enumerate(above) if cell.id in past.cells]
    start = len(above) if past.occurrence else max(turns, default=0)
    prompts = [at for at, cell in enumerate(above) if cell.is_prompt]
    since = above[start:]
    nearest = above[max([start, *prompts]) :]
    rerun = [cell for cell in above[:start] if cell.mark > past.mark and _counts(cell)]
    reader.document.fetch_outputs(snapshot, [*rerun, *filter(_counts, since)][-_MAX_SENT:])
    rerun = [cell for cell in rerun if has_changed(past.seen.get(cell.id), cell)]
    return Selection([*rerun, *filter(_counts, since)], [], [*rerun, *filter(_counts, nearest)])


def brief(
    reader: CellReader, kernel: Kernel, selection: Selection, told: dict[str, Any], budget: int
) -> str:
    """Fills in what is `shown`, and updates `told`. If that has no outline, none is sent."""
    snapshot = reader.snapshot
    stale = kernel.modules.stale()
    news, told["variables"] = kernel.variables.news(told.get("variables", {}), budget // 4)
    notes = [news, stale_note(stale) if stale and stale != told.get("stale") else ""]
    told["stale"] = stale
    budget = budget - sum(map(len, notes)) - 80
    known: dict[str, str] | None = told.get("outline")
    others = [] if known is None else _news_of_cells(snapshot, known)
    room = min(budget // 3, 300 + 90 * len(others))
    shown = excerpt(snapshot, selection.cells[-_MAX_SENT:], budget - room, reader.mask, _PER_CELL)
    selection.shown = shown.cells
    sections = []
    if known is not None and (snapshot.name or any(map(_counts, snapshot.cells))):
        title = "Other cells that are new or changed:" if known else "Other cells:"
        lines = outline(
            snapshot, [c for c in others if c not in shown.cells], room - 300, reader.mask
        )
        gone = [
            state.split()[0] for cell_id, state in known.items() if not snapshot.with_id(cell_id)
        ]
        sections = [heading(snapshot), lines and f"{title}\n{lines}"]
        sections += [one_line(f"Cells that are gone: {', '.join(gone)}", 120)] if gone else []
        told["outline"] = {cell.id: _state(snapshot, cell) for cell in snapshot.cells}
    above = shown.text and f"Cells above this prompt:\n{shown.text}"
    return "\n\n".join(
        filter(
            None,
            [
                "\n".join(filter(None, sections)),
                above,
                reader.mask("\n\n".join(filter(None, notes))),
            ],
        )
    )


def _counts(cell: Cell) -> bool:
    return not (cell.is_prompt or cell.says_nothing)


def _news_of_cells(snapshot: Snapshot, known: dict[str, str]) -> list[Cell]:
    """The prompts that have run are in the conversation, or have been set aside."""
    listed = (c for c in snapshot.cells if _counts(c) or (c.is_prompt and not c.mark))
    return [c for c in listed if c is not snapshot.here and known.get(c.id) != _state(snapshot, c)]


def _state(snapshot: Snapshot, cell: Cell) -> str:
    return f"{snapshot.handle(cell)} {cell.digest} {cell.count} {cell.failed}"

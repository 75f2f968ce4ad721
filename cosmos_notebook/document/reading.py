"""The tools that read cells: of this notebook, and of a notebook's file."""

from copy import copy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import UsageError
from ..text import count
from ..tools.tool import Outcome, Tool, schema
from ..turns.actions import ReadsCells
from ..turns.refusal import Refusal
from .cells import Cell, Snapshot
from .excerpts import Mask, cell_text, excerpt, outline, pictures
from .saved import cells_in, read_notebook
from .sources import Document

MAX_READ = 40_000
_MAX_PICTURES = 8
_MAX_CELLS = 120
_SET_ASIDE = (
    "This turn was set aside or undone, or is not part of this conversation. What it says and did "
    "may no longer hold."
)
SOURCE_NOTES = {
    "page": "",
    "file": " This is its file as of {saved}, with the cells that have run since.",
    "kernel": " Only the cells that the kernel ran can be seen, in the order of their first runs.",
}


@dataclass
class CellReader:
    """One turn's view of its notebook, on the main thread."""

    document: Document
    snapshot: Snapshot
    mask: Mask
    permitted: bool
    # A digest of each cell's source, as the model last saw it.
    known: dict[str, str] = field(default_factory=dict)
    read: dict[str, Cell] = field(default_factory=dict)  # The cells that this turn asked for.
    read_all: bool = False
    remembered: set[str | None] = field(default_factory=set)  # The cells of the turns that hold.
    _as_labelled: Snapshot | None = None

    def tool(self) -> Tool:
        description = (
            "Read cells of this notebook in full, with outputs and pictures. "
            "With no argument, the whole notebook in brief."
        )
        handles = {"type": "array", "items": {"type": "string"}, "description": "Their handles"}
        return Tool(
            "read_cells",
            description,
            schema([], cells=handles),
            self._read,
            safe=True,
            action=lambda _: ReadsCells(),
        )

    def fix_labels(self) -> None:
        """Until the next call of this, #5 and In[5] mean the cells that they mean now."""
        self._as_labelled = None

    def keep_labels(self) -> None:
        """Before the snapshot changes."""
        if not self._as_labelled:
            self._as_labelled = replace(self.snapshot, cells=[*map(copy, self.snapshot.cells)])

    def position_of(self, cell: Cell) -> int:
        """As the model and the user's dialog have it, though an earlier call has moved the cell."""
        labelled = self._as_labelled
        if labelled and (meant := labelled.with_id(cell.id)):
            return labelled.position(meant)
        return self.snapshot.position(self.snapshot.with_id(cell.id) or cell)

    def find(self, handle: object) -> Cell:
        self._check_permitted()
        name = str(handle).strip()
        meant = self._as_labelled and self._as_labelled.find(name)
        if cell := self.snapshot.with_id(meant.id) if meant else self.snapshot.find(name):
            return cell
        raise Refusal(f"There is no cell {handle!r}. Give its handle, #position or In[n].")

    def _check_permitted(self) -> None:
        if not self.permitted:
            raise Refusal("The user has turned off your view of the notebook's cells.")

    def _is_set_aside(self, cell: Cell) -> bool:
        has_answered = cell.is_prompt and cell.has_run and cell is not self.snapshot.here
        return has_answered and cell.id not in self.remembered

    def _read(self, arguments: dict[str, Any], *_: object) -> Outcome:
        wanted = arguments.get("cells") or []
        self._check_permitted()
        self.keep_labels()
        self.snapshot = snapshot = self.document.look()
        every = [c for c in snapshot.cells if c is not snapshot.here and c.source.strip()]
        cells = [*map(self.find, wanted)] if wanted else every
        self.document.fetch_outputs(snapshot, cells[-_MAX_CELLS:], _MAX_PICTURES)
        each = max(300, MAX_READ // max(1, len(cells)))
        shown = excerpt(snapshot, cells[-_MAX_CELLS:], MAX_READ + 200 * len(cells), self.mask, each)
        for cell in filter(self._is_set_aside, shown.cells):
            shown.texts[cell] += f"\n({_SET_ASIDE})"
        left_out = [cell for cell in cells if cell not in shown.cells]
        self.read |= {cell.id: cell for cell in shown.cells}
        self.known |= {cell.id: cell.digest for cell in shown.cells}
        self.read_all |= not wanted
        parts = [
            "" if wanted else heading(snapshot),
            outline(snapshot, left_out, MAX_READ, self.mask),
        ]
        images = pictures(shown.cells, _MAX_PICTURES if wanted else 2)
        return Outcome("\n".join(filter(None, [*parts, shown.text])), images=images, repeats=False)


def heading(snapshot: Snapshot) -> str:
    place = f" This prompt is #{snapshot.position(snapshot.here)}." if snapshot.here else ""
    title = f"The notebook {snapshot.name}".strip()
    source = SOURCE_NOTES[snapshot.source].format(saved=snapshot.saved)
    return f"{title} has {count(len(snapshot.cells), 'cell')}.{place}{source}"


def notebook_as_text(path: Path, first: int, mask: Mask) -> str | None:
    """From the cell at position `first`. None for a file that is no notebook."""
    try:
        snapshot = Snapshot("file", path.name, cells_in(read_notebook(path)))
    except UsageError:
        return None
    cells = snapshot.cells[max(0, first - 1) :]
    texts = [f"{path.name}, as cells:"]
    for cell in cells:
        if sum(map(len, texts)) > MAX_READ:
            at = snapshot.position(cell)
            return "\n".join(
                [*texts, f"… It has {len(snapshot.cells)} cells. Go on with offset={at}."]
            )
        texts.append(cell_text(snapshot, cell, max(2000, MAX_READ // len(cells)), mask))
    return "\n".join(texts)

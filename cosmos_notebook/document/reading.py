"""The tools that read cells: of this notebook, and of a notebook's file.

The model names a cell by its handle, which is a short digest of its id, or by another part of its
label, such as #5 or In[5]. One message can hold several calls, and an early one can move or
renumber cells. So through a message, labels keep the meaning that they had at its start.
"""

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
from .excerpts import Excerpt, Mask, cell_text, excerpt, outline, pictures
from .saved import cells_in, read_notebook
from .sources import Document

MAX_READ = 40_000  # Characters.
_MAX_PICTURES = 8
_MAX_PICTURES_IN_BRIEF = 2  # When the whole notebook is read.
_MAX_CELLS = 120  # Any before the last so many get only a line of outline.
_SMALLEST_SHARE = 300  # The characters that a cell may have, however many are read.
_SMALLEST_SHARE_OF_FILE = 2000  # Likewise, when a notebook's file is read.
_EXTRA_PER_CELL = 200  # Beyond MAX_READ, for labels and for the smallest shares.
_SET_ASIDE = (
    "This turn was set aside or undone, or is not part of this conversation. What it says and did "
    "may no longer hold."
)
SOURCE_NOTES = {  # What a reader must know about a snapshot, by its `source`.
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
    permitted: bool  # False if the user has turned off the model's view of the cells.
    # A digest of each cell's source, as the model last saw it.
    known: dict[str, str] = field(default_factory=dict)
    read: dict[str, Cell] = field(default_factory=dict)  # The cells that this turn asked for.
    read_all: bool = False  # Whether this turn asked for the whole notebook.
    # The ids of the cells whose turns are part of the conversation.
    remembered: set[str | None] = field(default_factory=set)
    # The snapshot as it was when the model's present message began. None while it is unchanged.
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

    def reset_labels(self) -> None:
        """Make #5 and In[5] mean the cells that they mean now, until the next call of this."""
        self._as_labelled = None

    def keep_labels(self) -> None:
        """Copy the snapshot, so that labels keep their meaning. Call it before any change."""
        if not self._as_labelled:
            copies = [copy(cell) for cell in self.snapshot.cells]
            self._as_labelled = replace(self.snapshot, cells=copies)

    def position_of(self, cell: Cell) -> int:
        """Return a cell's position as the model and the user's dialog know it.

        That holds though an earlier call of the same message has moved the cell.
        """
        if self._as_labelled:
            labelled_cell = self._as_labelled.with_id(cell.id)
            if labelled_cell:
                return self._as_labelled.position(labelled_cell)
        return self.snapshot.position(self.snapshot.with_id(cell.id) or cell)

    def find(self, handle: object) -> Cell:
        """Return the cell that the model means by a handle or a label, or raise Refusal."""
        self._check_permitted()
        name = str(handle).strip()
        labelled_cell = self._as_labelled.find(name) if self._as_labelled else None
        cell = (
            self.snapshot.with_id(labelled_cell.id) if labelled_cell else self.snapshot.find(name)
        )
        if cell is None:
            raise Refusal(f"There is no cell {handle!r}. Give its handle, #position or In[n].")
        return cell

    def _check_permitted(self) -> None:
        if not self.permitted:
            raise Refusal("The user has turned off your view of the notebook's cells.")

    def _is_set_aside(self, cell: Cell) -> bool:
        """Whether this is a prompt that was answered, but whose turn is not in the conversation."""
        has_answered = cell.is_prompt and cell.has_run and cell is not self.snapshot.here
        return has_answered and cell.id not in self.remembered

    def _read(self, arguments: dict[str, Any], *_: object) -> Outcome:
        """Carry out read_cells, on a fresh look at the notebook. No handles means every cell."""
        handles = arguments.get("cells") or []
        self._check_permitted()
        self.keep_labels()
        snapshot = self.document.look()
        self.snapshot = snapshot
        if handles:
            cells = [self.find(handle) for handle in handles]
        else:
            cells = [c for c in snapshot.cells if c is not snapshot.here and c.source.strip()]
        shown = self._excerpt_of(cells)
        left_out = [cell for cell in cells if cell not in shown.cells]
        self.read |= {cell.id: cell for cell in shown.cells}
        self.known |= {cell.id: cell.digest for cell in shown.cells}
        if not handles:
            self.read_all = True
        parts = [
            "" if handles else heading(snapshot),
            outline(snapshot, left_out, MAX_READ, self.mask),
            shown.text,
        ]
        images = pictures(shown.cells, _MAX_PICTURES if handles else _MAX_PICTURES_IN_BRIEF)
        return Outcome("\n".join(filter(None, parts)), images=images, repeats=False)

    def _excerpt_of(self, cells: list[Cell]) -> Excerpt:
        """Fetch outputs and write out the last of the cells that fit, each in an equal share."""
        last_cells = cells[-_MAX_CELLS:]
        self.document.fetch_outputs(self.snapshot, last_cells, pictures=_MAX_PICTURES)
        share = max(_SMALLEST_SHARE, MAX_READ // max(1, len(cells)))
        budget = MAX_READ + _EXTRA_PER_CELL * len(cells)
        shown = excerpt(self.snapshot, last_cells, budget, self.mask, per_cell=share)
        for cell in filter(self._is_set_aside, shown.cells):
            shown.texts[cell] += f"\n({_SET_ASIDE})"
        return shown


def heading(snapshot: Snapshot) -> str:
    """Say which notebook it is, how many cells it has, and where they were read from."""
    place = f" This prompt is #{snapshot.position(snapshot.here)}." if snapshot.here else ""
    title = f"The notebook {snapshot.name}".strip()
    source = SOURCE_NOTES[snapshot.source].format(saved=snapshot.saved)
    return f"{title} has {count(len(snapshot.cells), 'cell')}.{place}{source}"


def notebook_as_text(path: Path, first: int, mask: Mask) -> str | None:
    """Write out a notebook's file for the model, from the cell at position `first`.

    Past MAX_READ characters, it says where to go on. It returns None for a file that is no
    notebook.
    """
    try:
        snapshot = Snapshot("file", path.name, cells_in(read_notebook(path)))
    except UsageError:
        return None
    cells = snapshot.cells[max(0, first - 1) :]
    texts = [f"{path.name}, as cells:"]
    for cell in cells:
        if sum(map(len, texts)) > MAX_READ:
            at = snapshot.position(cell)
            texts.append(f"… It has {len(snapshot.cells)} cells. Go on with offset={at}.")
            break
        limit = max(_SMALLEST_SHARE_OF_FILE, MAX_READ // len(cells))
        texts.append(cell_text(snapshot, cell, limit, mask))
    return "\n".join(texts)

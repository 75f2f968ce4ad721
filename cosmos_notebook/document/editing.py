"""Makes one turn's changes to the cells of the open notebook."""

import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..changes.change import Side
from ..digests import digest
from ..tools.effects import TurnEffects
from ..turns.places import is_in_panel
from ..turns.refusal import Refusal
from .cell_changes import CellPresence, CellSource
from .cells import Cell, same_source
from .channel import CHANGED, GONE, LOCKED, SILENT, PageError
from .reading import CellReader

PROBLEMS = {  # What the model is told, by the reason that the page gives.
    CHANGED: "The user has changed that cell since you saw it. Read it again with read_cells.",
    LOCKED: "The user has locked that cell in its metadata. Say what you would change.",
    GONE: "The user has deleted that cell.",
    SILENT: "The notebook's page did not answer, so this change was not made. It may be closed.",
}


class EditedCell(NamedTuple):
    """A cell that a turn has added, edited or deleted."""

    digest_before: str  # Of its source before the turn. Empty for a cell that the turn added.
    cell: Cell | None  # None if the turn deleted it.


@dataclass
class CellEditor:
    """Changes cells in the page, keeps the snapshot in step, and records each change for undo.

    Each change may raise Refusal. The main thread owns it, and the turn's job reads it for previews
    while no tool runs.
    """

    reader: CellReader
    # Goes into the metadata of added cells: the id of the prompt's `cell`, a digest of the
    # `prompt`, and which `turn` of that cell this is.
    origin: dict[str, str]
    added: list[Cell] = field(default_factory=list)
    # The cells that the turn has edited or run, by id. None for one that it has removed.
    touched: dict[str, Cell | None] = field(default_factory=dict)
    _edited: dict[str, EditedCell] = field(default_factory=dict)  # By id.

    @property
    def edited(self) -> list[EditedCell]:
        return list(self._edited.values())

    @property
    def is_open(self) -> bool:
        """Whether a page has the notebook open to us. Without one, no cell can be changed."""
        return self.reader.snapshot.source == "page"

    @property
    def usual_place(self) -> Cell:
        """The cell that a new one follows, unless the call names another.

        That is the last one that this turn has added below its prompt, or else the prompt. For a
        turn with no cell, the selected cell or the notebook's last stands in for the prompt.
        """
        snapshot = self.reader.snapshot
        prompt = snapshot.here or snapshot.selected or snapshot.cells[-1]
        for added in reversed(self.added):
            cell = snapshot.with_id(added.id)
            if cell and snapshot.position(cell) > snapshot.position(prompt):
                return cell
        return prompt

    def name(self, cell: Cell) -> str:
        """Return "cell N", by the position under which the model and the user know the cell."""
        return f"cell {self.reader.position_of(cell)}"

    def add(self, kind: str, source: str, after: Cell | None, effects: TurnEffects) -> Cell:
        """Add a cell, or reuse an equal one that an earlier run of this prompt added."""
        equal = (
            old for old in self.earlier_additions() if old.kind == kind and old.source == source
        )
        cell = next(equal, None)
        if cell is None:
            metadata = {"auggie": self.origin | {"source": _origin_digest(source)}}
            cell = self._insert(kind, source, metadata, after or self.usual_place, effects)
        self.added.append(cell)
        self._note_edit(cell.id, digest_before="", cell=cell)
        effects.changes.note_cell("added", self.name(cell))
        return cell

    def edit(self, cell: Cell, kind: str, source: str, effects: TurnEffects) -> Cell:
        """Give a cell this kind and source. It returns the cell, a new one if the kind changed."""
        name = self.name(cell)
        before = cell.digest
        if kind == cell.kind:
            self._rewrite(cell, source, effects)
        else:  # Jupyter too makes a new cell for another kind.
            former = cell
            metadata = self.ask("metadata", cell=former.id)  # Such as its tags.
            cell = self._insert(kind, source, metadata, after=former, effects=effects)
            self._remove(former, effects)
        self._note_edit(cell.id, digest_before=before, cell=cell)
        self.touched[cell.id] = cell
        effects.changes.note_cell("edited", name)
        return cell

    def delete(self, cell: Cell, effects: TurnEffects) -> None:
        name = self.name(cell)
        self._remove(cell, effects)
        self._note_edit(cell.id, digest_before=cell.digest, cell=None)
        effects.changes.note_cell("deleted", name)

    def earlier_additions(self) -> list[Cell]:
        """Return the cells that an earlier run of this prompt added, and that are unchanged.

        Those that this turn has added or reused are left out.
        """
        added_now = {cell.id for cell in self.added}
        return [
            cell
            for cell in self.reader.snapshot.cells
            if cell.id not in added_now and _is_as_added(cell) and self._is_this_prompt(cell.origin)
        ]

    def _is_this_prompt(self, origin: dict[str, Any]) -> bool:
        """Whether a cell's origin names the same turn of the same prompt as our own does."""
        if origin.get("turn") != self.origin["turn"]:
            return False
        prompt_cell_id = origin.get("cell")
        if is_in_panel(self.origin["cell"]) or is_in_panel(str(prompt_cell_id)):
            return False  # Only a prompt in a cell reuses what its earlier runs added.
        if prompt_cell_id == self.origin["cell"]:
            return True
        # A cell's id can change. If no cell has that id now, the prompt's text decides.
        is_same_text = origin.get("prompt") == self.origin["prompt"]
        return is_same_text and not self.reader.snapshot.with_id(prompt_cell_id)

    def ask(self, op: str, **fields: Any) -> Any:
        """Have the page do an operation, or else raise a Refusal that tells the model why not."""
        # The model's later calls in this message still name cells by their old positions.
        self.reader.keep_labels()
        try:
            return self.reader.document.ask(op, **fields)
        except PageError as error:
            raise Refusal(PROBLEMS.get(error.reason, f"The page refused: {error}")) from None

    def _insert(
        self, kind: str, source: str, metadata: dict[str, Any], after: Cell, effects: TurnEffects
    ) -> Cell:
        """Put a new cell below `after`, in the page and in the snapshot, and return it."""
        cell = Cell(str(uuid.uuid4()), kind, source)
        content = {"id": cell.id, "cell_type": kind, "source": source, "metadata": metadata}
        self.ask("insert", after=after.id, content=content)
        self.reader.snapshot.put(cell, after)
        self._record_addition_or_deletion(effects, cell, content, exists_on=Side.AFTER)
        return cell

    def _rewrite(self, cell: Cell, source: str, effects: TurnEffects) -> None:
        """Replace a cell's source. In the snapshot, it then counts as not run."""
        self.ask("edit", cell=cell.id, expected=cell.source, source=source)
        document = self.reader.document
        effects.changes.add(
            CellSource(document, self.name(cell), cell.id, before=cell.source, after=source)
        )
        self._redirect_queued_run(cell, source)
        cell.source = source
        cell.outputs = None
        cell.count = None
        cell.execution = 0
        cell.failed = False
        cell.edited = False  # True is only for a cell that has run, with another source.

    def _remove(self, cell: Cell, effects: TurnEffects) -> None:
        """Take a cell out of the page and the snapshot. If its run is queued, that runs nothing."""
        content = self.ask("remove", cell=cell.id, expected=cell.source)
        self._record_addition_or_deletion(
            effects, cell, content | {"id": cell.id}, exists_on=Side.BEFORE
        )
        self._redirect_queued_run(cell, source="")
        self.reader.snapshot.drop(cell)
        self.touched[cell.id] = None

    def _note_edit(self, cell_id: str, digest_before: str, cell: Cell | None) -> None:
        """Enter a change in `edited`, and note that the model knows the cell's new source."""
        if cell_id in self._edited:  # The digest from before the turn's first change stays.
            digest_before = self._edited[cell_id].digest_before
        self._edited[cell_id] = EditedCell(digest_before, cell)
        if cell:
            self.reader.known[cell.id] = cell.digest

    def _redirect_queued_run(self, cell: Cell, source: str) -> None:
        """Make sure that a run of this cell which is already queued uses the new source."""
        document = self.reader.document
        if document.page and not same_source(cell.source, source):
            document.presence.rewrote(document.page, cell.id, source)

    def _record_addition_or_deletion(
        self, effects: TurnEffects, cell: Cell, content: dict[str, Any], *, exists_on: Side
    ) -> None:
        """Record the change for undo. Call it while the snapshot has the cell.

        An added cell `exists_on` the side AFTER the turn, and a deleted one on the side BEFORE.
        """
        snapshot = self.reader.snapshot
        index = snapshot.position(cell) - 1  # Positions count from 1.
        with_same_source = sum(same_source(other.source, cell.source) for other in snapshot.cells)
        change = CellPresence(
            self.reader.document,
            self.name(cell),
            content,
            exists_on=exists_on,
            follows=snapshot.cells[index - 1].id if index > 0 else None,
            twins=with_same_source - 1,  # Not the cell itself.
        )
        effects.changes.add(change)


def _is_as_added(cell: Cell) -> bool:
    """Whether a turn added this cell, and it still has the source that it was given."""
    if not isinstance(cell.origin, dict):
        return False
    return cell.origin.get("source") == _origin_digest(cell.source)


def _origin_digest(source: str) -> str:
    """Return the digest that an added cell's origin keeps, by which a later edit is noticed."""
    return digest(source)[:12]

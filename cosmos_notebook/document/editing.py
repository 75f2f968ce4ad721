"""Makes one turn's changes to the cells of the open notebook."""

import uuid
from dataclasses import dataclass, field
from typing import Any

from ..changes.change import Side
from ..digests import digest
from ..tools.effects import TurnEffects
from ..turns.places import is_in_panel
from ..turns.refusal import Refusal
from .cell_changes import CellEdit, CellPresence
from .cells import Cell, same_source
from .channel import CHANGED, GONE, LOCKED, SILENT, PageError
from .reading import CellReader

PROBLEMS = {
    CHANGED: "The user has changed that cell since you saw it. Read it again with read_cells.",
    LOCKED: "The user has locked that cell in its metadata. Say what you would change.",
    GONE: "The user has deleted that cell.",
    SILENT: "The notebook's page did not answer, so this change was not made. It may be closed.",
}


@dataclass
class CellEditor:
    """`origin` goes on the cells that it adds. Each change may raise Refusal.

    The main thread owns it, and the turn's job reads it for previews while no tool runs.
    """

    reader: CellReader
    origin: dict[str, str]
    added: list[Cell] = field(default_factory=list)
    touched: dict[str, Cell | None] = field(default_factory=dict)
    # Each cell's digest before the turn, which is empty for a new one, and the cell if it is there.
    _edited: dict[str, tuple[str, Cell | None]] = field(default_factory=dict)

    @property
    def edited(self) -> list[tuple[str, Cell | None]]:
        return list(self._edited.values())

    @property
    def is_open(self) -> bool:
        return self.reader.snapshot.source == "page"

    @property
    def usual_place(self) -> Cell:
        """The cell that a new one follows, unless it is told otherwise."""
        snapshot = self.reader.snapshot
        start = snapshot.here or snapshot.selected or snapshot.cells[-1]
        there = [cell for each in self.added if (cell := snapshot.with_id(each.id))]
        below = [each for each in there if snapshot.position(each) > snapshot.position(start)]
        return below[-1] if below else start

    def name(self, cell: Cell) -> str:
        return f"cell {self.reader.position_of(cell)}"

    def add(self, kind: str, source: str, after: Cell | None, effects: TurnEffects) -> Cell:
        alike = (c for c in self.earlier_additions() if (c.kind, c.source) == (kind, source))
        metadata = {"auggie": self.origin | {"source": digest(source)[:12]}}
        cell = next(alike, None)
        cell = cell or self._insert(kind, source, metadata, after or self.usual_place, effects)
        self.added.append(cell)
        self._note_edit(cell.id, "", cell)
        effects.changes.note_cell("added", self.name(cell))
        return cell

    def edit(self, cell: Cell, kind: str, source: str, effects: TurnEffects) -> Cell:
        name = self.name(cell)
        before = cell.digest
        if kind == cell.kind:
            self._rewrite(cell, source, effects)
        else:  # Jupyter too makes a new cell for another kind.
            former = cell
            cell = self._insert(kind, source, {}, former, effects)
            self._remove(former, effects)
        self._note_edit(cell.id, before, cell)
        self.touched[cell.id] = cell
        effects.changes.note_cell("edited", name)
        return cell

    def delete(self, cell: Cell, effects: TurnEffects) -> None:
        name = self.name(cell)
        self._remove(cell, effects)
        self._note_edit(cell.id, cell.digest, None)
        effects.changes.note_cell("deleted", name)

    def earlier_additions(self) -> list[Cell]:
        """Those that the user has not changed. A cell's id may have, so the prompt counts too."""
        ours = self.origin
        snapshot = self.reader.snapshot
        claimed = {cell.id for cell in self.added}
        return [
            cell
            for cell in snapshot.cells
            if isinstance(origin := cell.origin, dict) and cell.id not in claimed
            if origin.get("source") == digest(cell.source)[:12]
            and origin.get("turn") == ours["turn"]
            if not (is_in_panel(ours["cell"]) or is_in_panel(str(origin.get("cell"))))
            if origin.get("cell") == ours["cell"]
            or (origin.get("prompt") == ours["prompt"] and not snapshot.with_id(origin.get("cell")))
        ]

    def ask(self, op: str, **fields: Any) -> Any:
        self.reader.keep_labels()
        try:
            return self.reader.document.ask(op, **fields)
        except PageError as error:
            raise Refusal(PROBLEMS.get(error.reason, f"The page refused: {error}")) from None

    def _insert(
        self, kind: str, source: str, metadata: dict[str, Any], after: Cell, effects: TurnEffects
    ) -> Cell:
        cell = Cell(str(uuid.uuid4()), kind, source)
        content = {"id": cell.id, "cell_type": kind, "source": source, "metadata": metadata}
        self.ask("insert", after=after.id, content=content)
        self.reader.snapshot.put(cell, after)
        self._note_presence(effects, cell, content, there=Side.AFTER)
        return cell

    def _rewrite(self, cell: Cell, source: str, effects: TurnEffects) -> None:
        self.ask("edit", cell=cell.id, expected=cell.source, source=source)
        document = self.reader.document
        effects.changes.add(CellEdit(document, self.name(cell), cell.id, cell.source, source))
        self._note_rewritten(cell, source)
        cell.source = source
        cell.outputs = None
        cell.count = None
        cell.mark = 0

    def _remove(self, cell: Cell, effects: TurnEffects) -> None:
        was = self.ask("remove", cell=cell.id, expected=cell.source)
        self._note_presence(effects, cell, was | {"id": cell.id}, there=Side.BEFORE)
        self._note_rewritten(cell, "")
        self.reader.snapshot.drop(cell)
        self.touched[cell.id] = None

    def _note_edit(self, cell_id: str, before: str, cell: Cell | None) -> None:
        at_first, _ = self._edited.get(cell_id, (before, None))
        self._edited[cell_id] = (at_first, cell)
        if cell:
            self.reader.known[cell.id] = cell.digest

    def _note_rewritten(self, cell: Cell, source: str) -> None:
        document = self.reader.document
        if document.page and not same_source(cell.source, source):
            document.presence.rewrote(document.page, cell.id, source)

    def _note_presence(
        self, effects: TurnEffects, cell: Cell, content: dict[str, Any], *, there: Side
    ) -> None:
        """While the snapshot has the cell."""
        snapshot = self.reader.snapshot
        position = snapshot.position(cell)
        change = CellPresence(
            self.reader.document,
            self.name(cell),
            content,
            there=there,
            follows=snapshot.cells[position - 2].id if position > 1 else None,
            twins=sum(same_source(each.source, cell.source) for each in snapshot.cells) - 1,
        )
        effects.changes.add(change)

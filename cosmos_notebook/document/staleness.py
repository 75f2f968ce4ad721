"""The cells whose outputs may rest on something that a turn has changed since they ran."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from ..changes.change import Change, Move, Side
from ..changes.trash import Bin
from ..text import some_of
from ..tools.effects import TurnEffects
from .cells import Cell
from .flow import changed_between, names_of, resting_on
from .presence import Presence
from .reading import CellReader

_NAMED = 30


@dataclass(eq=False)
class _Marking(Change):
    presence: Presence
    notebook: str
    stale: Set[str]
    fresh: Set[str]

    def move(self, to: Side, trash: Bin) -> list[Move]:
        if to == Side.AFTER:
            self.presence.mark_stale(self.notebook, self.stale, self.fresh)
        else:
            self.presence.mark_stale(self.notebook, self.fresh, self.stale)
        return []


@dataclass
class TurnStaleness:
    """One turn's. The main thread owns it."""

    reader: CellReader
    _marked: set[str] = field(default_factory=set)
    _told: set[str] = field(default_factory=set)

    @property
    def cells(self) -> list[Cell]:
        """Those that this turn has marked, and that have not run since."""
        return [cell for cell in self.reader.snapshot.cells if cell.id in self._marked]

    def news(self) -> str:
        """For the model, if any are new."""
        if self._marked <= self._told:
            return ""
        new = [cell for cell in self.cells if cell.id not in self._told]
        self._told = set(self._marked)
        snapshot = self.reader.snapshot
        names = (f"{snapshot.handle(cell)} #{snapshot.position(cell)}" for cell in new)
        return f"These cells' outputs may be stale until they run: {some_of(names, _NAMED)}."

    def stale_after(self, cell: Cell, other: Cell) -> list[Cell]:
        """Those below a cell that rest on what differs between it and another version of it."""
        sources = (each.source if each.kind == "code" else "" for each in (cell, other))
        return resting_on(self._below(cell), changed_between(*sources))

    def cell_ran(self, cell: Cell, effects: TurnEffects) -> None:
        self._marked.discard(cell.id)
        self._told.discard(cell.id)
        self._change(set(), {cell.id}, effects)

    def variables_changed(self, names: Set[str], effects: TurnEffects) -> None:
        """By the agent's own Python. Cells above the last one to set it are not touched."""
        cells = self.reader.snapshot.cells
        for name in names:
            setters = [each for each in cells if name in names_of(each).sets and each.has_run]
            self.mark(resting_on(self._below(setters[-1]) if setters else cells, {name}), effects)

    def _below(self, cell: Cell) -> list[Cell]:
        cells = self.reader.snapshot.cells
        return cells[self.reader.snapshot.position(cell) :]

    def mark(self, cells: Iterable[Cell], effects: TurnEffects) -> None:
        stale = {each.id for each in cells}
        self._marked |= stale
        self._change(stale, set(), effects)

    def _change(self, stale: set[str], fresh: set[str], effects: TurnEffects) -> None:
        document = self.reader.document
        if not document.page:
            return
        now = document.presence.stale(document.page.notebook)
        marking = _Marking(document.presence, document.page.notebook, stale - now, fresh & now)
        if marking.stale or marking.fresh:
            document.presence.mark_stale(marking.notebook, marking.stale, marking.fresh)
            effects.changes.add(marking)

"""The cells whose outputs may rest on something that a turn has changed since they ran."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from ..changes.change import Change, Move, Side
from ..changes.trash import Bin
from ..text import some_of
from ..tools.effects import TurnEffects
from .cells import Cell
from .flow import changed_between, names_with_turns, resting_on
from .presence import Presence
from .reading import CellReader
from .restarting import restarts_for

_MAX_NAMED = 30


@dataclass(eq=False)
class _Marking(Change):
    """A change of the pages' stale marks, which an undo reverses without a word."""

    presence: Presence
    notebook: str
    stale: Set[str]  # The ids of the cells that got the mark.
    fresh: Set[str]  # The ids of those that lost it.

    def move(self, to: Side, trash: Bin) -> list[Move]:
        """Make the change again for a redo (AFTER), or reverse it for an undo.

        Of the cells that it marked, one that still has the mark shows the results of the side that
        is coming back. One that has no mark shows those of the side that is going, so it gets one.
        """
        marked_now = self.presence.stale(self.notebook)
        stale = self.stale - marked_now
        fresh = self.stale & marked_now
        if to == Side.AFTER:
            fresh |= self.fresh
        else:
            stale |= self.fresh
        self.presence.mark_stale(self.notebook, stale=stale, fresh=fresh)
        return []


@dataclass
class TurnStaleness:
    """Marks the cells that one turn makes stale. The main thread owns it."""

    reader: CellReader
    _marked: set[str] = field(default_factory=set)  # The ids of `cells`.
    _reported: set[str] = field(default_factory=set)  # Those that the model has been told of.

    @property
    def cells(self) -> list[Cell]:
        """The cells that this turn has marked as stale, and that have not run since."""
        if not self._marked:
            return []
        return [cell for cell in self.reader.snapshot.cells if cell.id in self._marked]

    def news(self) -> str:
        """Name the stale cells that the model has not heard of. It returns "" if none is new."""
        if self._marked.issubset(self._reported):
            return ""
        new = [cell for cell in self.cells if cell.id not in self._reported]
        self._reported = set(self._marked)
        snapshot = self.reader.snapshot
        names = (f"{snapshot.handle(cell)} #{snapshot.position(cell)}" for cell in new)
        return f"These cells' outputs may be stale until they run: {some_of(names, _MAX_NAMED)}."

    def stale_after(self, cell: Cell, other: Cell) -> list[Cell]:
        """Return the cells that must run again if `cell` is replaced by `other`, a version of it.

        Those rest on what differs, or rebuild a variable that `cell` has already changed.
        """
        code = cell.source if cell.kind == "code" else ""
        other_code = other.source if other.kind == "code" else ""
        changed = changed_between(code, other_code)
        restarts = restarts_for(self.reader.snapshot.cells, [cell]) if changed else []
        others = [each for each in restarts if each is not cell]
        return [*others, *resting_on(self._below(cell), changed)]

    def cell_ran(self, cell: Cell, effects: TurnEffects) -> None:
        """Clear the stale mark of a cell that the turn has run, unless it read stale variables."""
        if names_with_turns(cell).reads & self._stale_variables_at(cell):
            self.mark([cell], effects)
            return
        self._marked.discard(cell.id)
        self._reported.discard(cell.id)
        self._update_marks(stale=set(), fresh={cell.id}, effects=effects)

    def _stale_variables_at(self, cell: Cell) -> set[str]:
        """Return the variables that a stale cell above this one was the last to set or change."""
        document = self.reader.document
        stale = document.presence.stale(document.page.notebook) if document.page else self._marked
        if not stale:
            return set()
        snapshot = self.reader.snapshot
        names: set[str] = set()
        for above in snapshot.cells[: snapshot.position(cell) - 1]:
            used = names_with_turns(above)
            if above.id in stale:
                names |= used.sets | used.changes
            elif above.has_run:
                names -= used.sets
        return names

    def variables_changed(self, names: Set[str], effects: TurnEffects) -> None:
        """Mark the cells that rest on variables which the agent's own Python has changed.

        Cells above the last one that set a variable are left alone: they read an earlier value.
        """
        cells = self.reader.snapshot.cells
        for name in names:
            setters = [
                cell for cell in cells if name in names_with_turns(cell).sets and cell.has_run
            ]
            candidates = self._below(setters[-1]) if setters else cells
            self.mark(resting_on(candidates, {name}), effects)

    def _below(self, cell: Cell) -> list[Cell]:
        cells = self.reader.snapshot.cells
        return cells[self.reader.snapshot.position(cell) :]

    def mark(self, cells: Iterable[Cell], effects: TurnEffects) -> None:
        """Mark these cells as stale, for this turn's reports and in the pages.

        The cells that must run again before them are marked too.
        """
        snapshot = self.reader.snapshot
        stale = {cell.id for cell in cells}
        present = filter(None, map(snapshot.with_id, stale))
        stale |= {cell.id for cell in restarts_for(snapshot.cells, present)}
        self._marked |= stale
        self._update_marks(stale=stale, fresh=set(), effects=effects)

    def _update_marks(self, stale: set[str], fresh: set[str], effects: TurnEffects) -> None:
        """Mark and unmark cells in the pages, by id, and record for undo what that changed."""
        document = self.reader.document
        if not document.page:
            return
        already_stale = document.presence.stale(document.page.notebook)
        marking = _Marking(
            document.presence,
            document.page.notebook,
            stale=stale - already_stale,
            fresh=fresh & already_stale,
        )
        if marking.stale or marking.fresh:
            document.presence.mark_stale(marking.notebook, marking.stale, marking.fresh)
            effects.changes.add(marking)

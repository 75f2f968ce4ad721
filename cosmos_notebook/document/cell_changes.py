"""What a turn did to cells, as changes that can be undone and redone.

Undo moves a change to the side BEFORE the turn, and redo moves it to the side AFTER. A Move is
one line of the report on that. Its fate is KEPT if the thing was left alone.
"""

from dataclasses import replace
from typing import Any

from ..changes.change import Change, Fate, Move, Side
from ..changes.trash import Bin
from ..masking.patterns import mask_secrets
from ..text import one_line
from .cell_log import CellRun
from .cells import same_source
from .channel import CHANGED, GONE, SILENT, PageError
from .sources import Document

_AFTER_ALL_CELLS = 2**31  # Sorts a deleted cell last in the report of an undo.


class _PageChange(Change):
    """A change to one cell, which is undone and redone by asking the notebook's page."""

    def __init__(self, document: Document, what: str, cell_id: str) -> None:
        self._document = document
        self._what = what  # Its name in the report of an undo, such as "cell 3".
        self._cell_id = cell_id
        self._side = Side.AFTER

    def move(self, to: Side, trash: Bin) -> list[Move]:
        """Undo or redo the change, and say how that went. A cell changed since is left alone."""
        if self._side == to:
            return []
        try:
            self._apply(to, trash)
        except PageError as error:
            if error.reason in (CHANGED, GONE):
                return [Move(self._what, Fate.KEPT)]
            why = "the notebook's page did not answer" if error.reason == SILENT else error.reason
            return [Move(self._what, Fate.FAILED, why)]
        except OSError as error:
            return [Move(self._what, Fate.FAILED, f"the trash: {error.strerror}")]
        self._side = to
        return [Move(self._what)]

    def named(self, move: Move) -> Move:
        """Name the move by the cell's present position, or by its first line if it is gone.

        If the page cannot be asked, the move keeps its name.
        """
        move = replace(move, key=self._cell_id)  # The report knows the cell by this, not its name.
        if move.fate == Fate.FAILED:  # The page may not answer.
            return move
        try:
            cell_ids = list(self._sources_in_page())
        except PageError:
            return move
        if self._cell_id in cell_ids:
            position = cell_ids.index(self._cell_id) + 1
            return replace(move, what=f"cell {position}", place=position)
        source = mask_secrets(self._last_known_source())
        first_line = source.strip().partition("\n")[0].replace("`", "'")
        what = f"the cell `{one_line(first_line, 60)}`" if first_line else "a deleted cell"
        return replace(move, what=what, place=_AFTER_ALL_CELLS, is_gone=True)

    def _last_known_source(self) -> str:
        """Return the cell's source as we last knew it, or "" if this change does not hold it."""
        return ""

    def _apply(self, to: Side, trash: Bin) -> None:
        """Make the cell in the page as it is on the side `to`. It may raise PageError."""
        raise NotImplementedError

    def _sources_in_page(self) -> dict[str, str]:
        """Ask the page for each cell's present source, by id and in order."""
        return {each["id"]: each["source"] for each in self._document.ask("look")["cells"]}

    def _save_to_trash(self, source: str, trash: Bin) -> None:
        trash.take_text(f"{self._what}.txt", source)


class CellSource(_PageChange):
    """A change of a cell's source."""

    def __init__(
        self, document: Document, what: str, cell_id: str, before: str, after: str
    ) -> None:
        super().__init__(document, what, cell_id)
        self._texts = {Side.BEFORE: before, Side.AFTER: after}

    def _last_known_source(self) -> str:
        return self._texts[self._side]

    def _apply(self, to: Side, trash: Bin) -> None:
        """Give the cell that side's source. The page refuses if the user has edited it since."""
        present = self._sources_in_page().get(self._cell_id)
        if present == self._texts[to]:  # The user has taken it back in the editor.
            return
        if present == self._texts[self._side]:  # Otherwise the page refuses, and nothing is lost.
            self._save_to_trash(present, trash)
        self._document.ask(
            "edit", cell=self._cell_id, expected=self._texts[self._side], source=self._texts[to]
        )


class CellPresence(_PageChange):
    """The addition or deletion of a cell. The cell is there only on the side `exists_on`."""

    def __init__(
        self,
        document: Document,
        what: str,
        content: dict[str, Any],
        *,
        exists_on: Side,
        follows: str | None,
        twins: int,
    ) -> None:
        super().__init__(document, what, content["id"])
        self._content = content  # The cell, as a notebook's JSON has it.
        self._exists_on = exists_on
        self._follows = follows  # The id of the cell above it. None for the first cell.
        self._twins = twins  # How many other cells had the same source.

    def _last_known_source(self) -> str:
        return "".join(self._content["source"])

    def _apply(self, to: Side, trash: Bin) -> None:
        if to == self._exists_on:
            self._put_back()
        else:
            self._remove(trash)

    def _put_back(self) -> None:
        """Insert the cell, unless the user has brought it back, itself or as a pasted copy."""
        sources = self._sources_in_page()
        source = self._last_known_source()
        twins_now = sum(same_source(other, source) for other in sources.values())
        has_a_pasted_copy = twins_now > self._twins
        if self._cell_id not in sources and not has_a_pasted_copy:
            self._cell_id = self._document.ask("insert", after=self._follows, content=self._content)

    def _remove(self, trash: Bin) -> None:
        """Remove the cell if it is still there. The page refuses if its source has changed."""
        sources = self._sources_in_page()
        source = self._last_known_source()
        if self._cell_id not in sources:
            return
        if sources[self._cell_id] == source:
            self._save_to_trash(source, trash)
        # The page replies with the cell as it was, which `_put_back` will need.
        self._content = self._document.ask("remove", cell=self._cell_id, expected=source)


class CellOutputs(_PageChange):
    """A replacement of a cell's outputs, after the turn ran that cell."""

    def __init__(self, document: Document, what: str, other_side: dict[str, Any]) -> None:
        super().__init__(document, what, other_side["cell"])
        # The fields of the "place" request that would bring back the replaced outputs.
        self._other_side = other_side

    def named(self, move: Move) -> Move:
        """Name the move as the output of the cell, by that cell's present name if known."""
        of_cell = super().named(move)
        was_renamed = of_cell.what != move.what
        what = f"the output of {of_cell.what}" if was_renamed else move.what
        return replace(of_cell, what=what, key=f"{self._cell_id} outputs", part_of=self._cell_id)

    def _apply(self, to: Side, trash: Bin) -> None:
        """Swap the outputs. The page's reply is the request that would swap them back."""
        self._other_side = self._document.ask("place", **self._other_side)


class LoggedRun(Change):
    """The replacement of a cell's entry in the kernel's log, after the turn ran that cell."""

    def __init__(self, runs: dict[str, CellRun], before: CellRun | None, after: CellRun) -> None:
        self._runs = runs
        self._cell_id = after.id
        self._sides = {Side.BEFORE: before, Side.AFTER: after}

    def move(self, to: Side, trash: Bin) -> list[Move]:
        """Put that side's run in the log. It returns no move, as the user need not hear of it."""
        has_run_since = self._runs.get(self._cell_id) not in self._sides.values()
        if has_run_since:
            return []
        if run := self._sides[to]:
            self._runs[self._cell_id] = run
        else:
            self._runs.pop(self._cell_id, None)
        return []

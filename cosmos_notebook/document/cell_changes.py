"""What a turn did to cells, and the way back and forth."""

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

_LAST = 2**31


class _InThePage(Change):
    def __init__(self, document: Document, what: str, cell: str) -> None:
        self._document = document
        self._what = what
        self._cell = cell
        self._side = Side.AFTER

    def move(self, to: Side, trash: Bin) -> list[Move]:
        if self._side == to:
            return []
        try:
            self._go(to, trash)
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
        move = replace(move, key=self._cell)
        if move.fate == Fate.FAILED:  # The page may not answer.
            return move
        try:
            cells = list(self._sources())
        except PageError:
            return move
        if self._cell in cells:
            number = cells.index(self._cell) + 1
            return replace(move, what=f"cell {number}", place=number)
        first_line = mask_secrets(self._source()).strip().partition("\n")[0].replace("`", "'")
        what = f"the cell `{one_line(first_line, 60)}`" if first_line else "a deleted cell"
        return replace(move, what=what, place=_LAST, is_gone=True)

    def _source(self) -> str:
        """As we last knew it, if we did."""
        return ""

    def _go(self, to: Side, trash: Bin) -> None:
        raise NotImplementedError

    def _sources(self) -> dict[str, str]:
        return {each["id"]: each["source"] for each in self._document.ask("look")["cells"]}

    def _discard(self, source: str, trash: Bin) -> None:
        trash.take_text(f"{self._what}.txt", source)


class CellEdit(_InThePage):
    def __init__(self, document: Document, what: str, cell: str, before: str, after: str) -> None:
        super().__init__(document, what, cell)
        self._texts = {Side.BEFORE: before, Side.AFTER: after}

    def _source(self) -> str:
        return self._texts[self._side]

    def _go(self, to: Side, trash: Bin) -> None:
        present = self._sources().get(self._cell)
        if present == self._texts[to]:  # The user has taken it back in the editor.
            return
        if present == self._texts[self._side]:
            self._discard(present, trash)
        self._document.ask(
            "edit", cell=self._cell, expected=self._texts[self._side], source=self._texts[to]
        )


class CellPresence(_InThePage):
    """A cell that is there on one side alone. `twins` other cells had the same source."""

    def __init__(
        self,
        document: Document,
        what: str,
        content: dict[str, Any],
        *,
        there: Side,
        follows: str | None,
        twins: int,
    ) -> None:
        super().__init__(document, what, content["id"])
        self._content = content
        self._there = there
        self._follows = follows
        self._twins = twins

    def _source(self) -> str:
        return "".join(self._content["source"])

    def _go(self, to: Side, trash: Bin) -> None:
        sources = self._sources()
        source = self._source()
        if to != self._there:
            if self._cell in sources:
                if sources[self._cell] == source:
                    self._discard(source, trash)
                self._content = self._document.ask("remove", cell=self._cell, expected=source)
            return
        twins = sum(same_source(each, source) for each in sources.values())
        # The user may have brought it back, with its id or as a pasted copy.
        if self._cell not in sources and twins <= self._twins:
            self._cell = self._document.ask("insert", after=self._follows, content=self._content)


class CellOutputs(_InThePage):
    """`other_side` is what the page gave back when the outputs were placed."""

    def __init__(self, document: Document, what: str, other_side: dict[str, Any]) -> None:
        super().__init__(document, what, other_side["cell"])
        self._other_side = other_side

    def named(self, move: Move) -> Move:
        of_cell = super().named(move)
        what = move.what if of_cell.what == move.what else f"the output of {of_cell.what}"
        return replace(of_cell, what=what, key=f"{self._cell} outputs", part_of=self._cell)

    def _go(self, to: Side, trash: Bin) -> None:
        self._other_side = self._document.ask("place", **self._other_side)


class LoggedRun(Change):
    """What the kernel's log has for a cell that the turn ran."""

    def __init__(self, runs: dict[str, CellRun], before: CellRun | None, after: CellRun) -> None:
        self._runs = runs
        self._cell = after.id
        self._sides = {Side.BEFORE: before, Side.AFTER: after}

    def move(self, to: Side, trash: Bin) -> list[Move]:
        if self._runs.get(self._cell) in self._sides.values():
            if run := self._sides[to]:
                self._runs[self._cell] = run
            else:
                self._runs.pop(self._cell, None)
        return []

"""What a call of a cell tool means, and what it would do after the calls that come before it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..text import count, harmless_markdown, one_line
from ..tools.policy import TO_ADD_A_CELL
from ..tools.previews import diff
from ..tools.restoring import restored, restored_replacements
from ..turns.actions import Replacement
from ..turns.dialogs import CellChange, Preview
from ..turns.refusal import Refusal
from ..turns.turn import ToolCall
from .cells import Cell
from .channel import CHANGED, GONE, LOCKED
from .editing import PROBLEMS, CellEditor

Arguments = dict[str, Any]
KINDS = ("code", "markdown")
_SHOWN_WHOLE = 30  # The lines of a cell that an edit runs. A longer one opens below its diff.


class Plan:
    """The notebook as it will be. Each method may raise Refusal."""

    def __init__(self, editor: CellEditor, before: Sequence[ToolCall] = ()) -> None:
        self._editor = editor
        self._reader = editor.reader
        self._cells = list(editor.reader.snapshot.cells)
        for call in before:
            try:
                self._apply(call)
            except Refusal:  # That call will fail, and change nothing.
                continue

    def target(self, handle: object) -> Cell:
        cell = self._find(handle)
        if self._is_running(cell):
            raise Refusal("That cell is running, so it cannot be changed or run.")
        self._check_is_as_known(cell)
        return cell

    def addition(self, given: Arguments) -> Cell:
        kind = _kind_in(given, "code")
        source = restored(str(given.get("code") or ""), "", "").strip("\n")
        if not source.strip():
            raise Refusal("Give the cell's code.")
        return Cell("", kind, harmless_markdown(source) if kind == "markdown" else source)

    def edited(self, given: Arguments) -> Cell:
        cell = self.target(given.get("cell"))
        kind = _kind_in(given, cell.kind)
        if not cell.editable or (kind != cell.kind and not cell.deletable):
            raise Refusal(PROBLEMS[LOCKED])
        return replace(cell, kind=kind, source=self._source_after(given, cell))

    def to_run(self, given: Arguments) -> list[Cell]:
        if not given.get("through"):
            return [runnable(self.target(given.get("cell")))]
        first, last = (
            self._cells.index(self._find(given.get(each))) for each in ("cell", "through")
        )
        if last < first:
            raise Refusal("`through` is above `cell`. Give the upper one first.")
        code = [each for each in self._cells[first : last + 1] if each.kind == "code"]
        cells = [c for c in code if not (c.is_prompt or c.says_nothing or self._is_running(c))]
        if not cells:
            raise Refusal("There is no code cell to run there.")
        return cells

    def preview_addition(self, given: Arguments) -> Preview:
        cell = self.addition(given)
        if given.get("run") is True and self._editor.is_open:
            rights = frozenset({TO_ADD_A_CELL, "python"})
            change = CellChange(f"A new cell: {_first_line(cell)}", "", runnable(cell).source)
            text = diff("", cell.source)
            return Preview(rights, "Add this cell, and run it?", text, "diff", change=change)
        return Preview(frozenset({TO_ADD_A_CELL}), "Add this cell?", cell.source, "python")

    def preview_edit(self, given: Arguments) -> Preview:
        cell = self.target(given.get("cell"))
        new = self.edited(given)
        if not self._editor.is_open:  # It is then proposed, as a new cell.
            return Preview(frozenset({TO_ADD_A_CELL}), "Propose this cell?", "", "python")
        runs = given.get("run") is True
        if runs:
            runnable(new)
        is_short = new.source.count("\n") < _SHOWN_WHOLE
        name = self._editor.name(cell)
        return Preview(
            frozenset({"edit_cell", "python"} if runs else {"edit_cell"}),
            f"Edit {name}, and run it?" if runs else f"Edit {name}?",
            diff(cell.source, new.source, whole=runs and is_short),
            "diff",
            "" if new.kind == cell.kind else f"It becomes a {new.kind} cell.",
            cell.id,
            more=new.source if runs and not is_short else "",
            change=CellChange(self._heading(cell), cell.source, new.source),
        )

    def preview_deletion(self, given: Arguments) -> Preview:
        cell = self.target(given.get("cell"))
        if not self._editor.is_open:
            raise Refusal("The notebook is not open to you. Ask the user to delete the cell.")
        if not (cell.editable and cell.deletable):
            raise Refusal(PROBLEMS[LOCKED])
        return Preview(
            frozenset({"delete_cell"}),
            f"Delete {self._editor.name(cell)}?",
            diff(cell.source, ""),
            "diff",
            target=cell.id,
            change=CellChange(self._heading(cell), cell.source, ""),
        )

    def preview_run(self, given: Arguments) -> Preview:
        cells = self.to_run(given)
        rights = frozenset({"python"})
        first = self._find(given.get("cell"))
        name = self._editor.name(first)
        if not given.get("through"):
            title = f"Run {name} in your kernel?"
            return Preview(
                rights, title, cells[0].source, "python", target=first.id, runs_cells=True
            )
        last = self._editor.name(self._find(given["through"]))
        title = f"Run {count(len(cells), 'cell')} in your kernel, from {name} through {last}?"
        sources = "\n\n# %%\n".join(each.source for each in cells)
        return Preview(rights, title, "", "python", target=first.id, more=sources, runs_cells=True)

    def _apply(self, call: ToolCall) -> None:
        given = call.arguments
        if call.name == "edit_cell":
            self._cells[self._cells.index(self.target(given.get("cell")))] = self.edited(given)
        elif call.name == "delete_cell":
            self._cells.remove(self.target(given.get("cell")))
        elif call.name == "add_cell" and self._editor.is_open:
            at = (
                self._cells.index(self._find(given.get("after") or self._editor.usual_place.id)) + 1
            )
            while not given.get("after") and at < len(self._cells) and not self._cells[at].id:
                at += 1
            self._cells.insert(at, self.addition(given))

    def _find(self, handle: object) -> Cell:
        meant = self._reader.find(handle)
        if cell := next((each for each in self._cells if each.id == meant.id), None):
            return cell
        raise Refusal(PROBLEMS[GONE])

    def _is_running(self, cell: Cell) -> bool:
        return cell is self._reader.snapshot.here or cell.id == self._reader.document.running()

    def _check_is_as_known(self, cell: Cell) -> None:
        present = self._reader.snapshot.with_id(cell.id)
        if present and self._reader.known.get(cell.id, present.digest) != present.digest:
            raise Refusal(PROBLEMS[CHANGED])

    def _source_after(self, given: Arguments, cell: Cell) -> str:
        source = cell.source.replace("\r\n", "\n")
        masked = self._reader.mask(source)
        if given.get("old"):
            if given.get("source"):
                raise Refusal("Give either the whole `source`, or `old` and `new`.")
            wanted = Replacement(str(given["old"]), str(given.get("new") or ""))
            if (times := masked.count(wanted.old)) != 1:
                raise Refusal(
                    f"`old` is in that cell {times} times. Give a text that is there once."
                )
            [real] = restored_replacements([wanted], source, masked)
            if source.count(real.old) != 1:
                raise Refusal("`old` is part of a secret too. Give more of its line.")
            return source.replace(real.old, real.new)
        if given.get("source") is not None:
            return restored(str(given["source"]), source, masked)
        if given.get("kind"):
            return source
        raise Refusal("Give `old` and `new`, or the whole `source`.")

    def _heading(self, cell: Cell) -> str:
        return f"{self._editor.name(cell).capitalize()}: {_first_line(cell)}"


def runnable(cell: Cell) -> Cell:
    if cell.kind != "code" or cell.is_prompt:
        raise Refusal("Only a code cell can be run, and no agent cell.")
    return cell


def _kind_in(given: Arguments, otherwise: str) -> str:
    kind = str(given.get("kind")).lower()
    return kind if kind in KINDS else otherwise


def _first_line(cell: Cell) -> str:
    return one_line(cell.source.strip().partition("\n")[0], 60)

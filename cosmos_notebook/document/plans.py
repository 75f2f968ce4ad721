"""What a call of a cell tool means, and what it would do after the calls that come before it.

The model sees sources with secrets masked and embedded files left out. `restored` puts those back
in what it writes. A preview's rights are the permissions that the call needs. The editor `is_open`
if a page has the notebook open to us. Otherwise no cell can be changed, and one is only proposed.
"""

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
# To approve an edit that also runs, the user sees the whole cell: in the diff up to this many
# lines, and otherwise folded below it.
_MAX_LINES_SHOWN_WHOLE = 30


class Plan:
    """The notebook's cells as they will be after some earlier calls. It changes nothing itself.

    Calls are approved before any of them runs, so each preview must allow for those before it. Each
    method raises Refusal for a call that cannot be carried out.
    """

    def __init__(self, editor: CellEditor, earlier_calls: Sequence[ToolCall] = ()) -> None:
        self._editor = editor
        self._reader = editor.reader
        self._cells = list(editor.reader.snapshot.cells)
        for call in earlier_calls:
            try:
                self._apply(call)
            except Refusal:  # That call will fail, and change nothing.
                continue

    def target(self, handle: object) -> Cell:
        """Return the cell that a call names, if it is not running and is as the model saw it."""
        cell = self._find(handle)
        if self._is_running(cell):
            raise Refusal("That cell is running, so it cannot be changed or run.")
        self._refuse_if_changed_unseen(cell)
        return cell

    def addition(self, arguments: Arguments) -> Cell:
        """Return the cell that an add_cell call would add. It has no id yet."""
        kind = _kind_in(arguments, otherwise="code")
        code = str(arguments.get("code") or "")
        # A new cell has nothing to put back, so this only refuses code that has our placeholders.
        source = restored(code, source="", masked="").strip("\n")
        if not source.strip():
            raise Refusal("Give the cell's code.")
        return Cell("", kind, harmless_markdown(source) if kind == "markdown" else source)

    def edited(self, arguments: Arguments) -> Cell:
        """Return a copy of the cell that an edit_cell call names, as the call would leave it."""
        cell = self.target(arguments.get("cell"))
        kind = _kind_in(arguments, otherwise=cell.kind)
        is_replaced = kind != cell.kind  # Another kind takes a new cell, and the old one goes.
        if not cell.editable or (is_replaced and not cell.deletable):
            raise Refusal(PROBLEMS[LOCKED])
        return replace(cell, kind=kind, source=self._source_after(arguments, cell))

    def to_run(self, arguments: Arguments) -> list[Cell]:
        """Return the cells that a run_cell call would run: one, or the code cells of a range."""
        if not arguments.get("through"):
            return [runnable(self.target(arguments.get("cell")))]
        first = self._index_of(arguments.get("cell"))
        last = self._index_of(arguments["through"])
        if last < first:
            raise Refusal("`through` is above `cell`. Give the upper one first.")
        code = [cell for cell in self._cells[first : last + 1] if cell.kind == "code"]
        cells = [c for c in code if not (c.is_prompt or c.is_empty_or_setup or self._is_running(c))]
        if not cells:
            raise Refusal("There is no code cell to run there.")
        return cells

    def preview_addition(self, arguments: Arguments) -> Preview:
        """Return what the user approves for add_cell. To run the cell takes the `python` right."""
        cell = self.addition(arguments)
        if arguments.get("run") is True and self._editor.is_open:
            rights = frozenset({TO_ADD_A_CELL, "python"})
            change = CellChange(
                f"A new cell: {_first_line(cell)}", before="", after=runnable(cell).source
            )
            text = diff("", cell.source)
            return Preview(
                rights, "Add this cell, and run it?", text, language="diff", change=change
            )
        return Preview(frozenset({TO_ADD_A_CELL}), "Add this cell?", cell.source, language="python")

    def preview_edit(self, arguments: Arguments) -> Preview:
        """Return what the user approves for edit_cell: a diff, and the whole cell if it runs."""
        cell = self.target(arguments.get("cell"))
        new = self.edited(arguments)
        if not self._editor.is_open:  # It is then proposed, as a new cell.
            return Preview(frozenset({TO_ADD_A_CELL}), "Propose this cell?", "", language="python")
        runs = arguments.get("run") is True
        if runs:
            runnable(new)  # Refuses now what could not be run later.
        is_short = new.source.count("\n") < _MAX_LINES_SHOWN_WHOLE
        name = self._editor.name(cell)
        return Preview(
            frozenset({"edit_cell", "python"} if runs else {"edit_cell"}),
            f"Edit {name}, and run it?" if runs else f"Edit {name}?",
            diff(cell.source, new.source, whole=runs and is_short),
            language="diff",
            message="" if new.kind == cell.kind else f"It becomes a {new.kind} cell.",
            target=cell.id,
            more=new.source if runs and not is_short else "",
            change=CellChange(self._heading(cell), before=cell.source, after=new.source),
        )

    def preview_deletion(self, arguments: Arguments) -> Preview:
        """Return what the user approves for delete_cell."""
        cell = self.target(arguments.get("cell"))
        if not self._editor.is_open:
            raise Refusal("The notebook is not open to you. Ask the user to delete the cell.")
        if not (cell.editable and cell.deletable):
            raise Refusal(PROBLEMS[LOCKED])
        return Preview(
            frozenset({"delete_cell"}),
            f"Delete {self._editor.name(cell)}?",
            diff(cell.source, ""),
            language="diff",
            target=cell.id,
            change=CellChange(self._heading(cell), before=cell.source, after=""),
        )

    def preview_run(self, arguments: Arguments) -> Preview:
        """Return what the user approves for run_cell: one cell's code, or a range's, folded."""
        cells = self.to_run(arguments)
        rights = frozenset({"python"})
        first = self._find(arguments.get("cell"))
        name = self._editor.name(first)
        if not arguments.get("through"):
            title = f"Run {name} in your kernel?"
            return Preview(
                rights, title, cells[0].source, language="python", target=first.id, runs_cells=True
            )
        last = self._editor.name(self._find(arguments["through"]))
        title = f"Run {count(len(cells), 'cell')} in your kernel, from {name} through {last}?"
        sources = "\n\n# %%\n".join(each.source for each in cells)
        return Preview(
            rights, title, "", language="python", target=first.id, more=sources, runs_cells=True
        )

    def _apply(self, call: ToolCall) -> None:
        """Change the planned cells as this call will change the notebook."""
        arguments = call.arguments
        if call.name == "edit_cell":
            at = self._cells.index(self.target(arguments.get("cell")))
            self._cells[at] = self.edited(arguments)
        elif call.name == "delete_cell":
            self._cells.remove(self.target(arguments.get("cell")))
        elif call.name == "add_cell" and self._editor.is_open:
            self._cells.insert(self._index_for_addition(arguments), self.addition(arguments))

    def _index_for_addition(self, arguments: Arguments) -> int:
        """Return the index in the planned cells at which an add_cell call puts its cell."""
        if after := arguments.get("after"):
            return self._index_of(after) + 1
        at = self._index_of(self._editor.usual_place.id) + 1
        # It goes below the additions that are already planned there, which have no id yet.
        while at < len(self._cells) and not self._cells[at].id:
            at += 1
        return at

    def _index_of(self, handle: object) -> int:
        return self._cells.index(self._find(handle))

    def _find(self, handle: object) -> Cell:
        """Return the planned version of the cell that a handle names, unless it is deleted."""
        meant = self._reader.find(handle)
        for cell in self._cells:
            if cell.id == meant.id:
                return cell
        raise Refusal(PROBLEMS[GONE])

    def _is_running(self, cell: Cell) -> bool:
        return cell is self._reader.snapshot.here or cell.id == self._reader.document.running()

    def _refuse_if_changed_unseen(self, cell: Cell) -> None:
        """Refuse if the model has seen this cell, and its source has changed since."""
        present = self._reader.snapshot.with_id(cell.id)
        digest_seen = self._reader.known.get(cell.id)
        if present and digest_seen is not None and digest_seen != present.digest:
            raise Refusal(PROBLEMS[CHANGED])

    def _source_after(self, arguments: Arguments, cell: Cell) -> str:
        """Return the source that an edit_cell call gives a cell.

        The model saw the cell with its secrets masked, so they are put back into what it wrote.
        """
        source = cell.source.replace("\r\n", "\n")
        masked = self._reader.mask(source)
        if arguments.get("old"):
            if arguments.get("source"):
                raise Refusal("Give either the whole `source`, or `old` and `new`.")
            wanted = Replacement(str(arguments["old"]), str(arguments.get("new") or ""))
            return _replaced_once(wanted, source, masked)
        if arguments.get("source") is not None:
            return restored(str(arguments["source"]), source, masked)
        if arguments.get("kind"):  # Only the kind changes.
            return source
        raise Refusal("Give `old` and `new`, or the whole `source`.")

    def _heading(self, cell: Cell) -> str:
        return f"{self._editor.name(cell).capitalize()}: {_first_line(cell)}"


def runnable(cell: Cell) -> Cell:
    """Return the cell, or raise Refusal if it is a prompt or is not code."""
    if cell.kind != "code" or cell.is_prompt:
        raise Refusal("Only a code cell can be run, and no agent cell.")
    return cell


def _replaced_once(wanted: Replacement, source: str, masked: str) -> str:
    """Make a replacement in `source`, which the model was shown as `masked`."""
    times = masked.count(wanted.old)
    if times != 1:
        raise Refusal(f"`old` is in that cell {times} times. Give a text that is there once.")
    [unmasked] = restored_replacements([wanted], source, masked)
    if source.count(unmasked.old) != 1:
        raise Refusal("`old` is part of a secret too. Give more of its line.")
    return source.replace(unmasked.old, unmasked.new)


def _kind_in(arguments: Arguments, otherwise: str) -> str:
    """Return the kind of cell that a call asks for, or `otherwise` if it names no known one."""
    kind = str(arguments.get("kind")).lower()
    return kind if kind in KINDS else otherwise


def _first_line(cell: Cell) -> str:
    return one_line(cell.source.strip().partition("\n")[0], 60)

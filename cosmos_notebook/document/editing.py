"""The tools that change and run cells."""

import uuid
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..changes.change import Side
from ..digests import digest
from ..text import neutralised
from ..tools.effects import TurnEffects
from ..tools.policy import TO_ADD_A_CELL
from ..tools.previews import diff
from ..tools.restoring import restored
from ..tools.tool import OnProgress, Outcome, Tool, schema
from ..turns.actions import ChangesCell, RunsCell
from ..turns.dialogs import Preview
from ..turns.places import is_in_panel
from ..turns.refusal import Refusal
from ..turns.turn import Proposal, ToolCall
from .cell_changes import CellEdit, CellOutputs, CellPresence, LoggedRun
from .cell_log import CellRun
from .cells import Cell, same_source
from .channel import CHANGED, GONE, LOCKED, SILENT, PageError
from .excerpts import label
from .reading import CellReader

RunCode = Callable[[str, TurnEffects, OnProgress], Outcome]
_CELL = {"type": "string", "description": "Its handle"}
_TEXT = {"type": "string"}
_PROBLEMS = {
    CHANGED: "The user has changed that cell since you saw it. Read it again with read_cells.",
    LOCKED: "The user has locked that cell in its metadata. Say what you would change.",
    GONE: "The user has deleted that cell.",
    SILENT: "The notebook's page did not answer, so this change was not made. It may be closed.",
}


@dataclass
class CellEditor:
    """One turn's changes to its notebook. `origin` goes on the cells that it adds.

    The main thread owns it, and the turn's job reads it for previews while no tool runs.
    """

    reader: CellReader
    origin: dict[str, str]
    run_code: RunCode
    added: list[Cell] = field(default_factory=list)
    touched: dict[str, Cell | None] = field(default_factory=dict)
    # Each cell's digest before the turn, which is empty for a new one, and the cell if it is there.
    _edited: dict[str, tuple[str, Cell | None]] = field(default_factory=dict)

    @property
    def edited(self) -> list[tuple[str, Cell | None]]:
        return list(self._edited.values())

    def tools(self) -> list[Tool]:
        kind = {"type": "string", "enum": ["code", "markdown"]}
        after = {"type": "string", "description": "A cell's handle. Default: below this prompt"}
        then_run = {"type": "boolean", "description": "Then run it"}
        return [
            Tool(
                "add_cell",
                "Add one code or Markdown cell to the notebook. It is not run.",
                schema(["code"], code=_TEXT, kind=kind, after=after),
                self._add,
                preview=self._preview_addition,
                action=_addition,
            ),
            Tool(
                "edit_cell",
                "Replace a cell's whole source.",
                schema(["cell", "source"], cell=_CELL, source=_TEXT, run=then_run),
                self._edit,
                preview=self._preview_edit,
                action=lambda given: ChangesCell(str(given.get("source") or "")),
            ),
            Tool(
                "delete_cell",
                "Delete a cell.",
                schema(["cell"], cell=_CELL),
                self._delete,
                preview=self._preview_deletion,
                action=lambda _: ChangesCell(),
            ),
            Tool(
                "run_cell",
                "Run a code cell. Its outputs go under it, and to you.",
                schema(["cell"], cell=_CELL),
                self._run,
                preview=self._preview_run,
                action=lambda _: RunsCell(),
            ),
        ]

    def deletions_of_leftovers(self) -> list[ToolCall]:
        self.reader.fix_labels()
        leftovers = self._earlier_additions() if self.added else []
        return [
            ToolCall(f"leftover {cell.id}", "delete_cell", {"cell": cell.id}) for cell in leftovers
        ]

    @property
    def _is_open(self) -> bool:
        return self.reader.snapshot.source == "page"

    def _name(self, cell: Cell) -> str:
        return f"cell {self.reader.position_of(cell)}"

    def _target(self, arguments: dict[str, Any]) -> Cell:
        cell = self.reader.find(arguments.get("cell"))
        if cell is self.reader.snapshot.here or cell.id == self.reader.document.running():
            raise Refusal("That cell is running, so it cannot be changed or run.")
        if self.reader.known.get(cell.id, cell.digest) != cell.digest:
            raise Refusal(_PROBLEMS[CHANGED])
        return cell

    def _new_source(self, cell: Cell, arguments: dict[str, Any]) -> str:
        if not cell.editable:
            raise Refusal(_PROBLEMS[LOCKED])
        edited = str(arguments.get("source", ""))
        return restored(edited, cell.source, self.reader.mask(cell.source))

    def _preview_addition(self, arguments: dict[str, Any], _before: Sequence[ToolCall]) -> Preview:
        source = restored(str(arguments.get("code") or ""), "", "")
        return Preview(frozenset({TO_ADD_A_CELL}), "Add this cell?", source, "python")

    def _preview_edit(self, arguments: dict[str, Any], _before: Sequence[ToolCall]) -> Preview:
        cell = self._target(arguments)
        if not self._is_open:  # It is then proposed, as a new cell.
            return Preview(frozenset({TO_ADD_A_CELL}), "Propose this cell?", "", "python")
        source = self._new_source(cell, arguments)
        runs = arguments.get("run") is True
        if runs:
            _check_runnable(replace(cell, source=source))
        title = f"Edit {self._name(cell)}, and run it?" if runs else f"Edit {self._name(cell)}?"
        rights = frozenset({"edit_cell", "python"} if runs else {"edit_cell"})
        return Preview(rights, title, diff(cell.source, source, whole=runs), "diff", target=cell.id)

    def _preview_deletion(self, arguments: dict[str, Any], _before: Sequence[ToolCall]) -> Preview:
        cell = self._target(arguments)
        if not self._is_open:
            raise Refusal("The notebook is not open to you. Ask the user to delete the cell.")
        if not (cell.editable and cell.deletable):
            raise Refusal(_PROBLEMS[LOCKED])
        title = f"Delete {self._name(cell)}?"
        change = diff(cell.source, "")
        return Preview(frozenset({"delete_cell"}), title, change, "diff", target=cell.id)

    def _preview_run(self, arguments: dict[str, Any], before: Sequence[ToolCall]) -> Preview:
        cell = self._target(arguments)
        title = f"Run {self._name(cell)} in your kernel?"
        for call in before:
            if call.name == "edit_cell" and self._target(call.arguments).id == cell.id:
                cell = replace(cell, source=self._new_source(cell, call.arguments))
        _check_runnable(cell)
        return Preview(frozenset({"python"}), title, cell.source, "python", target=cell.id)

    def _add(
        self, arguments: dict[str, Any], effects: TurnEffects, _progress: OnProgress
    ) -> Outcome:
        kind = "markdown" if str(arguments.get("kind")).lower() == "markdown" else "code"
        source = str(arguments.get("code") or "").strip("\n")
        snapshot = self.reader.snapshot
        if not source.strip():
            raise Refusal("Give the cell's code.")
        after = self.reader.find(arguments["after"]) if arguments.get("after") else None
        source = neutralised(source) if kind == "markdown" else source
        if not self._is_open:
            return _proposal(source, kind, f"to go after {self._name(after)}" if after else "")
        alike = (c for c in self._earlier_additions() if (c.kind, c.source) == (kind, source))
        if not (cell := next(alike, None)):
            below = [c for c in self.added if snapshot.with_id(c.id) and c not in snapshot.above]
            latest = snapshot.with_id(below[-1].id) if below else None
            after = after or latest or snapshot.here or snapshot.selected or snapshot.cells[-1]
            origin = self.origin | {"source": digest(source)[:12]}
            content = {
                "id": str(uuid.uuid4()),
                "cell_type": kind,
                "source": source,
                "metadata": {"auggie": origin},
            }
            cell = Cell(self._ask("insert", after=after.id, content=content), kind, source)
            snapshot.put(cell, after)
            self._note_presence(effects, cell, content, there=Side.AFTER)
        self.added.append(cell)
        self._note_edit(cell.id, "", cell)
        self.reader.known[cell.id] = cell.digest
        effects.changes.tell(f"added {self._name(cell)}")
        return Outcome(f"Added {label(snapshot, cell)}.", cell=cell.id, repeats=False)

    def _edit(
        self, arguments: dict[str, Any], effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        cell = self._target(arguments)
        old = cell.source
        new = self._new_source(cell, arguments)
        name = self._name(cell)
        if not self._is_open:
            count = f", In[{cell.count}]" if cell.count else ""
            return _proposal(new, cell.kind, f"to replace {name}{count}")
        self._ask("edit", cell=cell.id, expected=old, source=new)
        effects.changes.add(CellEdit(self.reader.document, name, cell.id, old, new))
        self._note_rewritten(cell, new)
        self._note_edit(cell.id, cell.digest, cell)
        cell.source = new
        self.reader.known[cell.id] = cell.digest
        effects.changes.tell(f"edited {name}")
        cell.outputs = None
        cell.count = None
        cell.mark = 0
        self.touched[cell.id] = cell
        outcome = Outcome(f"Edited {name}. It has not been run.", repeats=False)
        if arguments.get("run") is True:
            outcome = self._run(arguments, effects, progress)
        return replace(outcome, cell=cell.id, diff=diff(old, new))

    def _delete(self, arguments: dict[str, Any], effects: TurnEffects, _: OnProgress) -> Outcome:
        cell = self._target(arguments)
        name = self._name(cell)
        change = diff(cell.source, "")
        self._remove(cell, effects)
        effects.changes.tell(f"deleted {name}")
        return Outcome(f"Deleted {name}.", diff=change, repeats=False)

    def _run(
        self, arguments: dict[str, Any], effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        cell = self._target(arguments)
        document = self.reader.document
        _check_runnable(cell)
        if self._is_open:
            self._ask("check", cell=cell.id, expected=cell.source)
        # Run All gets to a mended cell above the prompt first, so a replay must not run it again.
        in_its_place = cell in self.reader.snapshot.above and (cell.failed or not cell.has_run)
        with effects.inputs.not_counting() if in_its_place else nullcontext():
            outcome = self.run_code(cell.source, effects, progress)
        run = CellRun(cell.id, cell.source, document.run.mark, document.count(), outcome.failed)
        run.outputs = outcome.outputs or run.outputs
        self._log_run(run, effects)
        cell.mark = run.mark
        cell.count = run.count
        cell.failed = run.failed
        cell.outputs = run.outputs.as_list()
        self.touched[cell.id] = cell
        outcome = replace(
            outcome,
            source=cell.source,
            ran_a_cell=True,
            repeats=False,
            needed_later=not in_its_place,
        )
        if self._is_open:
            with suppress(Refusal):
                was = self._ask("place", cell=cell.id, outputs=cell.outputs, count=cell.count)
                effects.changes.add(CellOutputs(document, f"the output of {self._name(cell)}", was))
                return replace(outcome, cell=cell.id, html=[], displays=[])
        return outcome

    def _log_run(self, run: CellRun, effects: TurnEffects) -> None:
        runs = self.reader.document.runs.by_id
        effects.changes.add(LoggedRun(runs, runs.get(run.id), run))
        runs[run.id] = run

    def _remove(self, cell: Cell, effects: TurnEffects) -> None:
        snapshot = self.reader.snapshot
        was = self._ask("remove", cell=cell.id, expected=cell.source)
        self._note_presence(effects, cell, was | {"id": cell.id}, there=Side.BEFORE)
        self._note_rewritten(cell, "")
        self._note_edit(cell.id, cell.digest, None)
        snapshot.drop(cell)
        self.touched[cell.id] = None

    def _earlier_additions(self) -> list[Cell]:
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

    def _note_edit(self, cell_id: str, before: str, cell: Cell | None) -> None:
        at_first, _ = self._edited.get(cell_id, (before, None))
        self._edited[cell_id] = (at_first, cell)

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
            self._name(cell),
            content,
            there=there,
            follows=snapshot.cells[position - 2].id if position > 1 else None,
            twins=sum(same_source(each.source, cell.source) for each in snapshot.cells) - 1,
        )
        effects.changes.add(change)

    def _ask(self, op: str, **fields: Any) -> Any:
        try:
            return self.reader.document.ask(op, **fields)
        except PageError as error:
            raise Refusal(_PROBLEMS.get(error.reason, f"The page refused: {error}")) from None


def _addition(arguments: dict[str, Any]) -> ChangesCell:
    is_markdown = str(arguments.get("kind")).lower() == "markdown"
    return ChangesCell(str(arguments.get("code") or ""), "markdown" if is_markdown else "python")


def _check_runnable(cell: Cell) -> None:
    if cell.kind != "code" or cell.is_prompt:
        raise Refusal("Only a code cell can be run, and no agent cell.")


def _proposal(source: str, kind: str, place: str) -> Outcome:
    words = (
        "The notebook is not open to you, so this was only proposed to the user. It has not run."
    )
    return Outcome(
        words,
        proposal=Proposal(source, language="python" if kind == "code" else kind, place=place),
        repeats=False,
    )

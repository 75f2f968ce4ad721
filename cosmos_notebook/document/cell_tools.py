"""The tools that change and run cells."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, replace

from ..text import some_of
from ..tools.effects import TurnEffects
from ..tools.previews import diff
from ..tools.tool import OnProgress, Outcome, Tool, schema
from ..turns.actions import ChangesCell, RunsCell
from ..turns.dialogs import Preview
from ..turns.turn import Proposal, ToolCall
from .cells import Cell
from .editing import CellEditor
from .excerpts import label
from .flow import names_of
from .plans import KINDS, Arguments, Plan, runnable
from .running import CellRunner
from .staleness import TurnStaleness

_CELL = {"type": "string", "description": "Its handle"}
_TEXT = {"type": "string"}
_KIND = {"type": "string", "enum": list(KINDS)}
_RUN = {"type": "boolean", "description": "Then run it"}
_ONLY_PROPOSED = (
    "The notebook is not open to you, so this was only proposed to the user. It has not run."
)


@dataclass
class CellTools:
    """One turn's. `made_by_python` gives the variables that the agent's own Python has set."""

    editor: CellEditor
    runner: CellRunner
    staleness: TurnStaleness
    made_by_python: Callable[[], Set[str]]

    def tools(self) -> list[Tool]:
        after = {"type": "string", "description": "A cell's handle. Default: below this prompt"}
        old = {"type": "string", "description": "Exact text that is in the cell once"}
        through = {"type": "string", "description": "The last cell of a range"}
        return [
            Tool(
                "add_cell",
                "Add one code or Markdown cell to the notebook.",
                schema(["code"], code=_TEXT, kind=_KIND, after=after, run=_RUN),
                self._add,
                preview=self._previewing(Plan.preview_addition),
                action=_addition,
            ),
            Tool(
                "edit_cell",
                "Replace `old` with `new` in a cell, or else its whole `source`.",
                schema(
                    ["cell"], cell=_CELL, old=old, new=_TEXT, source=_TEXT, kind=_KIND, run=_RUN
                ),
                self._edit,
                preview=self._previewing(Plan.preview_edit),
                action=lambda given: ChangesCell(
                    str(given.get("source") or given.get("new") or "")
                ),
            ),
            Tool(
                "delete_cell",
                "Delete a cell.",
                schema(["cell"], cell=_CELL),
                self._delete,
                preview=self._previewing(Plan.preview_deletion),
                action=lambda _: ChangesCell(),
            ),
            Tool(
                "run_cell",
                "Run a code cell, or all from it `through` another, until one fails. "
                "Outputs go under each, and to you.",
                schema(["cell"], cell=_CELL, through=through),
                self._run,
                preview=self._previewing(Plan.preview_run),
                action=lambda _: RunsCell(),
            ),
        ]

    def deletions_of_leftovers(self) -> list[ToolCall]:
        self.editor.reader.fix_labels()
        leftovers = self.editor.earlier_additions() if self.editor.added else []
        return [
            ToolCall(f"leftover {cell.id}", "delete_cell", {"cell": cell.id}) for cell in leftovers
        ]

    def _previewing(
        self, preview: Callable[[Plan, Arguments], Preview]
    ) -> Callable[[Arguments, Sequence[ToolCall]], Preview]:
        return lambda given, before: preview(Plan(self.editor, before), given)

    def _add(self, given: Arguments, effects: TurnEffects, progress: OnProgress) -> Outcome:
        editor = self.editor
        new = Plan(editor).addition(given)
        after = editor.reader.find(given["after"]) if given.get("after") else None
        if not editor.is_open:
            return _proposal(new, f"to go after {editor.name(after)}" if after else "")
        cell = editor.add(new.kind, new.source, after, effects)
        empty = replace(cell, source="", count=None, mark=0, outputs=None)
        self.staleness.mark(self.staleness.stale_after(cell, empty), effects)
        snapshot = editor.reader.snapshot
        done = f"Added {snapshot.handle(cell)} #{snapshot.position(cell)}."
        return self._finish(done, cell, given, effects, progress)

    def _edit(self, given: Arguments, effects: TurnEffects, progress: OnProgress) -> Outcome:
        editor = self.editor
        plan = Plan(editor)
        cell = plan.target(given.get("cell"))
        new = plan.edited(given)
        name = editor.name(cell)
        if not editor.is_open:
            return _proposal(
                new, f"to replace {name}" + (f", In[{cell.count}]" if cell.count else "")
            )
        change = diff(cell.source, new.source)
        stale = self.staleness.stale_after(cell, new)
        if cell.has_run and new.kind == "code" and new.source != cell.source:
            stale.append(cell)
        done = f"Edited {name}."
        edited = editor.edit(cell, new.kind, new.source, effects)
        if edited is not cell:
            done += f" It is now {label(editor.reader.snapshot, edited)}."
        self.staleness.mark(stale, effects)
        return replace(self._finish(done, edited, given, effects, progress), diff=change)

    def _delete(self, given: Arguments, effects: TurnEffects, _: OnProgress) -> Outcome:
        cell = Plan(self.editor).target(given.get("cell"))
        done = f"Deleted {self.editor.name(cell)}."
        stale = self.staleness.stale_after(cell, replace(cell, source=""))
        self.editor.delete(cell, effects)
        self.staleness.mark(stale, effects)
        text = _joined(done, self.staleness.news())
        return Outcome(text, diff=diff(cell.source, ""), repeats=False)

    def _run(self, given: Arguments, effects: TurnEffects, progress: OnProgress) -> Outcome:
        return self.runner.run(Plan(self.editor).to_run(given), effects, progress)

    def _finish(
        self, done: str, cell: Cell, given: Arguments, effects: TurnEffects, progress: OnProgress
    ) -> Outcome:
        outcome = Outcome("It has not been run." if cell.kind == "code" else "", repeats=False)
        if given.get("run") is True:
            outcome = self.runner.run([runnable(cell)], effects, progress)
        text = _joined(done, outcome.text, self._warning_for(cell), self.staleness.news())
        return replace(outcome, text=text, steady=outcome.steady_text, cell=cell.id)

    def _warning_for(self, cell: Cell) -> str:
        needed = set(names_of(cell).reads & self.made_by_python())
        snapshot = self.editor.reader.snapshot
        for above in snapshot.cells[: snapshot.position(cell) - 1] if needed else ():
            needed -= names_of(above).sets
        if not needed:
            return ""
        names = some_of(sorted(needed))
        return f"It reads {names}, which only python made. Put that in a cell above it."


def _addition(given: Arguments) -> ChangesCell:
    is_markdown = str(given.get("kind")).lower() == "markdown"
    return ChangesCell(str(given.get("code") or ""), "markdown" if is_markdown else "python")


def _proposal(cell: Cell, place: str) -> Outcome:
    language = "python" if cell.kind == "code" else cell.kind
    proposal = Proposal(cell.source, language=language, place=place)
    return Outcome(_ONLY_PROPOSED, proposal=proposal, repeats=False)


def _joined(*lines: str) -> str:
    return "\n".join(filter(None, lines))

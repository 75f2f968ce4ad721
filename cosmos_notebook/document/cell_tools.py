"""The tools that change and run cells.

A cell is stale when its output may rest on something that has changed since it ran. Where no page
has the notebook open, an addition or an edit is only proposed to the user. No outcome here
`repeats`: a replay must not change the cells again.
"""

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
    """One turn's add_cell, edit_cell, delete_cell and run_cell."""

    editor: CellEditor
    runner: CellRunner
    staleness: TurnStaleness
    made_by_python: Callable[[], Set[str]]  # Gives the variables that the agent's Python has set.

    def tools(self) -> list[Tool]:
        return [self._add_tool(), self._edit_tool(), self._delete_tool(), self._run_tool()]

    def deletions_of_leftovers(self) -> list[ToolCall]:
        """Return calls that delete the cells which an earlier run of this prompt added.

        There are none unless this turn has added cells to take their place.
        """
        self.editor.reader.reset_labels()  # The dialog is to give the cells' present positions.
        if not self.editor.added:
            return []
        return [
            ToolCall(f"leftover {cell.id}", "delete_cell", {"cell": cell.id})
            for cell in self.editor.earlier_additions()
        ]

    def _add_tool(self) -> Tool:
        after = {"type": "string", "description": "A cell's handle. Default: below this prompt"}
        return Tool(
            "add_cell",
            "Add one code or Markdown cell to the notebook.",
            schema(["code"], code=_TEXT, kind=_KIND, after=after, run=_RUN),
            self._add,
            preview=self._previewing(Plan.preview_addition),
            action=_action_of_addition,
        )

    def _edit_tool(self) -> Tool:
        old = {"type": "string", "description": "Exact text that is in the cell once"}
        return Tool(
            "edit_cell",
            "Replace `old` with `new` in a cell, or else its whole `source`.",
            schema(["cell"], cell=_CELL, old=old, new=_TEXT, source=_TEXT, kind=_KIND, run=_RUN),
            self._edit,
            preview=self._previewing(Plan.preview_edit),
            action=_action_of_edit,
        )

    def _delete_tool(self) -> Tool:
        return Tool(
            "delete_cell",
            "Delete a cell.",
            schema(["cell"], cell=_CELL),
            self._delete,
            preview=self._previewing(Plan.preview_deletion),
            action=lambda _: ChangesCell(),
        )

    def _run_tool(self) -> Tool:
        through = {"type": "string", "description": "The last cell of a range"}
        return Tool(
            "run_cell",
            "Run a code cell, or all from it `through` another, until one fails. "
            "Outputs go under each, and to you.",
            schema(["cell"], cell=_CELL, through=through),
            self._run,
            preview=self._previewing(Plan.preview_run),
            action=lambda _: RunsCell(),
        )

    def _previewing(
        self, preview: Callable[[Plan, Arguments], Preview]
    ) -> Callable[[Arguments, Sequence[ToolCall]], Preview]:
        """Make a tool's `preview` from a method of Plan, so that it allows for earlier calls."""
        return lambda arguments, earlier_calls: preview(Plan(self.editor, earlier_calls), arguments)

    def _add(self, arguments: Arguments, effects: TurnEffects, progress: OnProgress) -> Outcome:
        """Carry out add_cell, and mark the cells below that the new one makes stale."""
        editor = self.editor
        new = Plan(editor).addition(arguments)
        after = editor.reader.find(arguments["after"]) if arguments.get("after") else None
        if not editor.is_open:
            return _proposal(new, f"to go after {editor.name(after)}" if after else "")
        cell = editor.add(new.kind, new.source, after, effects)
        # To add a cell is like editing an empty one.
        empty = replace(cell, source="", count=None, execution=0, outputs=None)
        if stale := self.staleness.stale_after(cell, empty):
            self.staleness.mark([cell, *stale], effects)  # They are not current until it has run.
        snapshot = editor.reader.snapshot
        done = f"Added {snapshot.handle(cell)} #{snapshot.position(cell)}."
        return self._run_and_report(done, cell, arguments, effects, progress)

    def _edit(self, arguments: Arguments, effects: TurnEffects, progress: OnProgress) -> Outcome:
        """Carry out edit_cell, and mark the cells that the edit makes stale, itself included."""
        editor = self.editor
        plan = Plan(editor)
        cell = plan.target(arguments.get("cell"))
        new = plan.edited(arguments)
        name = editor.name(cell)
        if not editor.is_open:
            numbered = f", In[{cell.count}]" if cell.count else ""
            return _proposal(new, f"to replace {name}{numbered}")
        change = diff(cell.source, new.source)
        stale = self.staleness.stale_after(cell, new)
        if (cell.has_run or stale) and new.kind == "code" and new.source != cell.source:
            stale.append(cell)
        done = f"Edited {name}."
        edited = editor.edit(cell, new.kind, new.source, effects)
        if edited is not cell:  # A change of kind makes a new cell.
            done += f" It is now {label(editor.reader.snapshot, edited)}."
        self.staleness.mark(stale, effects)
        outcome = self._run_and_report(done, edited, arguments, effects, progress)
        return replace(outcome, diff=change)

    def _delete(self, arguments: Arguments, effects: TurnEffects, _: OnProgress) -> Outcome:
        """Carry out delete_cell, and mark the cells that rested on the cell as stale."""
        cell = Plan(self.editor).target(arguments.get("cell"))
        done = f"Deleted {self.editor.name(cell)}."
        stale = self.staleness.stale_after(cell, replace(cell, source=""))
        self.editor.delete(cell, effects)
        self.staleness.mark(stale, effects)
        newly_stale = self.staleness.news()  # It names each stale cell to the model only once.
        text = _join_lines(done, newly_stale)
        return Outcome(text, diff=diff(cell.source, ""), repeats=False)

    def _run(self, arguments: Arguments, effects: TurnEffects, progress: OnProgress) -> Outcome:
        return self.runner.run(Plan(self.editor).to_run(arguments), effects, progress)

    def _run_and_report(
        self,
        done: str,
        cell: Cell,
        arguments: Arguments,
        effects: TurnEffects,
        progress: OnProgress,
    ) -> Outcome:
        """Run an added or edited cell if the call asks for that, and make the call's outcome.

        `done` opens its text, and says what was changed.
        """
        outcome = Outcome("It has not been run." if cell.kind == "code" else "", repeats=False)
        if arguments.get("run") is True:
            outcome = self.runner.run([runnable(cell)], effects, progress)
        text = _join_lines(done, outcome.text, self._warning_for(cell), self.staleness.news())
        # A replay compares only the `steady` text: the run's own, without the lines around it.
        return replace(outcome, text=text, steady=outcome.steady_text, cell=cell.id)

    def _warning_for(self, cell: Cell) -> str:
        """Warn of variables that the cell reads and only the agent's own Python has set.

        Such a cell would fail in a new kernel. It returns "" if there are none.
        """
        needed = set(names_of(cell).reads & self.made_by_python())
        if not needed:
            return ""
        snapshot = self.editor.reader.snapshot
        for above in snapshot.cells[: snapshot.position(cell) - 1]:  # Positions count from 1.
            needed -= names_of(above).sets
        if not needed:
            return ""
        names = some_of(sorted(needed))
        return f"It reads {names}, which only python made. Put that in a cell above it."


def _action_of_addition(arguments: Arguments) -> ChangesCell:
    is_markdown = str(arguments.get("kind")).lower() == "markdown"
    return ChangesCell(str(arguments.get("code") or ""), "markdown" if is_markdown else "python")


def _action_of_edit(arguments: Arguments) -> ChangesCell:
    return ChangesCell(str(arguments.get("source") or arguments.get("new") or ""))


def _proposal(cell: Cell, place: str) -> Outcome:
    """Make the outcome that offers the user a cell. `place` says in words where it belongs."""
    language = "python" if cell.kind == "code" else cell.kind
    proposal = Proposal(cell.source, language=language, place=place)
    return Outcome(_ONLY_PROPOSED, proposal=proposal, repeats=False)


def _join_lines(*lines: str) -> str:
    """Join those that are not empty."""
    return "\n".join(filter(None, lines))

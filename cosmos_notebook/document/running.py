"""Runs cells for a turn. The page cannot, while the kernel is busy, so it gets their outputs."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace

from ..text import count, cut_middle
from ..tools.effects import TurnEffects
from ..tools.tool import OnProgress, Outcome
from ..turns.refusal import Refusal
from .cell_changes import CellOutputs, LoggedRun
from .cell_log import CellRun
from .cells import Cell
from .editing import CellEditor
from .excerpts import label
from .staleness import TurnStaleness

RunCode = Callable[[str, TurnEffects, OnProgress], Outcome]
_MAX_TEXT = 10_000
_SMALLEST_SHARE = 200  # Of that text, for each cell of a range.
_MAX_FAILURE = 6000
_MAX_PICTURES = 3


@dataclass
class CellRunner:
    """Runs the cells that one turn asks for. The main thread owns it."""

    editor: CellEditor
    staleness: TurnStaleness
    run_code: RunCode
    has_run: bool = False  # Whether this turn has run any cell.
    _failed_cell: str = ""  # The name of the cell that has failed in the model's present message.

    def begin_message(self) -> None:
        """Let cells run again after a failure, since the model has now seen it."""
        self._failed_cell = ""

    def run(self, cells: Sequence[Cell], effects: TurnEffects, progress: OnProgress) -> Outcome:
        """Run the cells in order. As Run All does, it stops at a cell that fails.

        After a failure, the later calls of the same message run nothing.
        """
        if self._failed_cell:
            return Outcome(
                f"Not run, because {self._failed_cell} failed first.", failed=True, repeats=False
            )
        if len(cells) == 1:
            return self._run_one(cells[0], effects, progress, alone=True)
        outcomes: dict[Cell, Outcome] = {}
        for cell in cells:
            if not self._failed_cell:
                progress(f"Running {self.editor.name(cell)}")
                outcomes[cell] = self._run_one(cell, effects, progress, alone=False)
        return self._combined(outcomes, len(cells))

    def _run_one(
        self, cell: Cell, effects: TurnEffects, progress: OnProgress, *, alone: bool
    ) -> Outcome:
        """Run a cell's code, log the run, and put its outputs under the cell if a page is open.

        `alone` says that the call runs only this cell, and not a range. A replay may need such a
        run, to prepare for the turn's later Python. It never needs a range or a gap above: those
        only bring the kernel up to date, which Run All does by itself.
        """
        editor = self.editor
        document = editor.reader.document
        editor.reader.keep_labels()  # So In[5] means the same cell through the model's message.
        if editor.is_open:  # The page refuses if the user has changed or deleted the cell.
            editor.ask("check", cell=cell.id, expected=cell.source)
        replay_may_need_it = alone and not self._is_a_gap_above(cell)
        # Run All does not ask again a turn that has edited a cell, so its reads need no checking.
        reads_are_inputs = replay_may_need_it and not editor.edited
        execution_count = document.next_count(cell.source)  # Also adds it to IPython's history.
        self.has_run = True
        with nullcontext() if reads_are_inputs else effects.inputs.not_counting():
            outcome = self.run_code(cell.source, effects, progress)
        run = CellRun(
            cell.id,
            cell.source,
            document.run.execution,
            count=execution_count,
            failed=outcome.failed,
        )
        run.outputs = outcome.outputs or run.outputs
        self._note_run(cell, run, effects)
        outcome = replace(
            outcome,
            source=cell.source,
            ran_a_cell=True,
            repeats=False,
            repeats_if_a_later_call_does=replay_may_need_it,
        )
        if editor.is_open and self._place_outputs(cell, effects):
            return replace(outcome, cell=cell.id, html=[], displays=[])  # The cell shows those.
        return outcome

    def _is_a_gap_above(self, cell: Cell) -> bool:
        """Whether the cell is above the prompt, and has failed or has not run."""
        is_above = cell in self.editor.reader.snapshot.above
        return is_above and (cell.failed or not cell.has_run)

    def _place_outputs(self, cell: Cell, effects: TurnEffects) -> bool:
        """Have the page show a cell's new outputs, and return whether it did."""
        editor = self.editor
        try:
            # The page replies with the outputs that it replaced, which undo needs.
            replaced = editor.ask("place", cell=cell.id, outputs=cell.outputs, count=cell.count)
        except Refusal:
            return False
        what = f"the output of {editor.name(cell)}"
        effects.changes.add(CellOutputs(editor.reader.document, what, replaced))
        return True

    def _note_run(self, cell: Cell, run: CellRun, effects: TurnEffects) -> None:
        """Enter a run in the kernel's log and in `cell`, and clear the cell's stale mark.

        If the run failed, no more cells run until the model's next message.
        """
        runs = self.editor.reader.document.runs.by_id
        effects.changes.add(LoggedRun(runs, before=runs.get(run.id), after=run))  # For undo.
        runs[run.id] = run
        cell.execution = run.execution
        cell.count = run.count
        cell.failed = run.failed
        cell.edited = False  # Its source is now the one that last ran.
        cell.outputs = run.outputs.as_list()
        self.editor.touched[cell.id] = cell
        self.staleness.cell_ran(cell, effects)
        if run.failed:
            self._failed_cell = self.editor.name(cell)

    def _combined(self, outcomes: dict[Cell, Outcome], asked: int) -> Outcome:
        """Make one outcome from those of a range's cells. `asked` is how many were to run."""
        final = list(outcomes.values())[-1]
        summary = f"Ran {count(len(outcomes), 'cell')}."
        if final.failed:
            summary = (
                f"Ran {count(len(outcomes) - 1, 'cell')}, and then {self._failed_cell} failed."
            )
            if asked > len(outcomes):
                summary += f" Not run: the {asked - len(outcomes)} after it."
        parts = [summary]
        share = max(_SMALLEST_SHARE, _MAX_TEXT // len(outcomes))
        for cell, outcome in outcomes.items():
            if outcome.failed:
                with_source = f"{cell.source}\nOutput:\n{outcome.text}"
                parts.append(self._labelled(cell, with_source, _MAX_FAILURE))
            elif cell.outputs:
                parts.append(self._labelled(cell, outcome.text, share))
        pictures = [picture for outcome in outcomes.values() for picture in outcome.images]
        source = "\n\n".join(cell.source for cell in outcomes)
        text = "\n".join(parts)
        return replace(final, text=text, images=pictures[-_MAX_PICTURES:], source=source, diff=None)

    def _labelled(self, cell: Cell, text: str, limit: int) -> str:
        """Return the cell's label, and below it the text, masked and cut to `limit` characters."""
        reader = self.editor.reader
        masked = reader.mask(text)  # Before the cut, since half a secret would not be recognised.
        return f"--- {label(reader.snapshot, cell)}\n{cut_middle(masked, limit)}"

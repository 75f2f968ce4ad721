"""Runs cells for a turn. The page cannot, while the kernel is busy, so it gets their outputs."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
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
_MAX_FAILURE = 6000
_MAX_PICTURES = 3


@dataclass
class CellRunner:
    """One turn's. The main thread owns it."""

    editor: CellEditor
    staleness: TurnStaleness
    run_code: RunCode
    has_run: bool = False
    _failed: str = ""  # The cell that has failed in the model's present message.

    def begin_message(self) -> None:
        self._failed = ""

    def run(self, cells: Sequence[Cell], effects: TurnEffects, progress: OnProgress) -> Outcome:
        """As Run All does, it stops at a cell that fails."""
        if self._failed:
            return Outcome(
                f"Not run, because {self._failed} failed first.", failed=True, repeats=False
            )
        if len(cells) == 1:
            return self._run_one(cells[0], effects, progress, alone=True)
        ran: dict[Cell, Outcome] = {}
        for cell in cells:
            if not self._failed:
                progress(f"Running {self.editor.name(cell)}")
                ran[cell] = self._run_one(cell, effects, progress, alone=False)
        return self._together(ran, len(cells))

    def _run_one(
        self, cell: Cell, effects: TurnEffects, progress: OnProgress, *, alone: bool
    ) -> Outcome:
        editor = self.editor
        document = editor.reader.document
        editor.reader.keep_labels()
        if editor.is_open:
            editor.ask("check", cell=cell.id, expected=cell.source)
        is_mended = cell in editor.reader.snapshot.above and (cell.failed or not cell.has_run)
        # Otherwise Run All runs it in its own place, and a replay has nothing to do with it.
        is_the_turns_own = alone and not is_mended and not editor.edited
        number = document.next_count(cell.source)
        self.has_run = True
        with nullcontext() if is_the_turns_own else effects.inputs.not_counting():
            outcome = self.run_code(cell.source, effects, progress)
        run = CellRun(cell.id, cell.source, document.run.mark, number, outcome.failed)
        run.outputs = outcome.outputs or run.outputs
        self._note(cell, run, effects)
        outcome = replace(
            outcome,
            source=cell.source,
            ran_a_cell=True,
            repeats=False,
            needed_later=alone and not is_mended,
        )
        if editor.is_open:
            with suppress(Refusal):
                was = editor.ask("place", cell=cell.id, outputs=cell.outputs, count=cell.count)
                effects.changes.add(
                    CellOutputs(document, f"the output of {editor.name(cell)}", was)
                )
                return replace(outcome, cell=cell.id, html=[], displays=[])
        return outcome

    def _note(self, cell: Cell, run: CellRun, effects: TurnEffects) -> None:
        runs = self.editor.reader.document.runs.by_id
        effects.changes.add(LoggedRun(runs, runs.get(run.id), run))
        runs[run.id] = run
        cell.mark = run.mark
        cell.count = run.count
        cell.failed = run.failed
        cell.outputs = run.outputs.as_list()
        self.editor.touched[cell.id] = cell
        self.staleness.cell_ran(cell, effects)
        if run.failed:
            self._failed = self.editor.name(cell)

    def _together(self, ran: dict[Cell, Outcome], asked: int) -> Outcome:
        snapshot = self.editor.reader.snapshot
        final = list(ran.values())[-1]
        summary = f"Ran {count(len(ran), 'cell')}."
        if final.failed:
            summary = f"Ran {count(len(ran) - 1, 'cell')}, and then {self._failed} failed."
            summary += f" Not run: the {asked - len(ran)} after it."
        parts = [summary]
        for cell, each in ran.items():
            if each.failed:
                text = f"{cell.source}\nOutput:\n{each.text}"
                parts.append(
                    f"--- {label(snapshot, cell)}\n{cut_middle(self._mask(text), _MAX_FAILURE)}"
                )
            elif cell.outputs:
                room = max(200, _MAX_TEXT // len(ran))
                parts.append(
                    f"--- {label(snapshot, cell)}\n{cut_middle(self._mask(each.text), room)}"
                )
        pictures = [picture for each in ran.values() for picture in each.images]
        source = "\n\n".join(cell.source for cell in ran)
        text = "\n".join(parts)
        return replace(final, text=text, images=pictures[-_MAX_PICTURES:], source=source, diff=None)

    def _mask(self, text: str) -> str:
        """Before it is cut, since half a secret is not known for one."""
        return self.editor.reader.mask(text)

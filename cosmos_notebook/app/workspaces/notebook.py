"""The workspace of a turn in a notebook.

The "briefing" is what the model is told of the notebook before the prompt. Its "selection" is the
cells that belong with the prompt, of which those that fit are "shown". Any other cell that the
model asks for is "read". The document's `selection` is another thing: what the user had selected
when writing in the side panel, and None for a prompt in a cell. A snapshot is "whole" if it has all
the cells, and not only those that the kernel ran. An "origin" is the run of a cell that asked a
turn, and an "execution" is a run's serial number in this kernel. A cell is "stale" if its output
may rest on something that the turn has changed. A snapshot's `here` is the prompt's own cell.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from ...checking.causes import KernelHistory
from ...checking.tool import Checker
from ...digests import digest
from ...document.cell_tools import CellTools
from ...document.cells import Cell, Snapshot, same_source
from ...document.editing import CellEditor
from ...document.excerpts import pictures
from ...document.flow import first_to_need
from ...document.reading import CellReader
from ...document.running import CellRunner
from ...document.saved import NotebookFile, cells_that_carry_turns
from ...document.sources import Document
from ...document.staleness import TurnStaleness
from ...kernel.tools import Kernel
from ...kernel.variables import shape_of
from ...masking.known import Masker
from ...text import some_of
from ...tools.effects import TurnEffects
from ...tools.tool import Tool
from ...tools.workspace import (
    Attached,
    Briefing,
    Carry,
    CellEdit,
    Comparison,
    Difference,
    FormerFingerprints,
    Origin,
    Past,
    Seen,
    SeenCell,
)
from ...turns.places import is_in_panel
from ...turns.refusal import Refusal
from ...turns.turn import Image, ToolCall
from .briefing import Selection, Told, brief, select
from .former.format1 import Format1Fingerprints
from .former.format2 import Format2Fingerprints
from .instructions import SYSTEM_PROMPT
from .python_tool import PythonInANotebook
from .script import ScriptWorkspace
from .seen import as_seen, differences, match, output_digest

_MAX_STALE_LISTED = 12
# The name in a line of the form `name = …`.
_ASSIGNED = re.compile(r"^\s*+(\w++)\s*+=(?!=)", re.MULTILINE)
_NO_PAGE = (
    "The notebook's page did not answer, so from then on no cell could be changed. If it is still "
    "open, reload it."
)


def _changed_shapes(then: dict[str, str], now: dict[str, str]) -> Iterator[Difference]:
    """Yield a difference for each variable in `now` that had another shape when recorded."""
    for name, shape in now.items():
        if shape != then[name]:
            detail = f"{then[name]} → {shape}"
            yield Difference(f"the shape of {name} changed", detail=detail, now=shape, derived=True)


class NotebookWorkspace(ScriptWorkspace):
    """Gives one turn its notebook's cells and their tools, and records what it saw of them.

    `budget` is the most characters that the briefing may have. With 0, the model sees no cells.
    """

    system_prompt = SYSTEM_PROMPT

    def __init__(
        self,
        kernel: Kernel,
        document: Document,
        prompt: str,
        budget: int,
        mask: Masker,
        history: Callable[[], KernelHistory] = KernelHistory,
    ) -> None:
        super().__init__(kernel, mask)
        self._document = document
        self._budget = budget
        no_cells = Snapshot("kernel", "")  # Until `locate` takes the real snapshot.
        self._reader = CellReader(document, no_cells, self.mask, permitted=budget > 0)
        # This goes in the metadata of each cell that the turn adds. `briefing` sets its "turn".
        added_by = {"cell": document.run.id, "prompt": digest(prompt)[:12], "turn": "0"}
        self._editor = CellEditor(self._reader, added_by)
        self._staleness = TurnStaleness(self._reader)
        self._runner = CellRunner(self._editor, self._staleness, self._kernel_tools.run)
        self._cell_tools = CellTools(
            self._editor,
            self._runner,
            self._staleness,
            made_by_python=lambda: kernel.made_by_python,
        )
        self._python = PythonInANotebook(kernel, self._kernel_tools, self._staleness, self)
        self._checker = Checker(document, history, self.mask)
        self._footnotes: list[str] = []
        self._selection = Selection()
        self._past = Past()
        self._shapes: dict[str, str] = {}  # Of the tables that the shown cells assign, by name.
        self._file: NotebookFile | None = None

    def locate(self, origins: Sequence[Origin]) -> list[Origin | None]:
        """Take the turn's snapshot of the notebook, and find where the earlier turns now are.

        The result has None for each turn that has left the notebook.
        """
        self._reader.snapshot = self._document.look()
        self.notebook = self._reader.snapshot.name
        if file := self._document.file_named(self.notebook):
            self._file = NotebookFile(file)
        last_asked = {origin.cell: origin.execution for origin in origins}
        rerun = self._rerun_without_asking(last_asked)
        missing = self._missing(last_asked.keys())
        if not (rerun or missing):
            return list(origins)
        located: list[Origin | None] = []
        for origin in origins:
            if origin.cell in rerun:
                located.append(None)
            elif origin.cell in missing:
                located.append(self._found_by_source(origin, taken=last_asked.keys()))
            else:
                located.append(origin)
        return located

    def briefing(self, past: Past, *, with_tools: bool) -> Briefing:
        """Write what the model is told of the notebook, leaving out what `past` has told it."""
        self._past = past
        self._reader.remembered = past.cells  # The prompts that the conversation already has.
        # A cell may ask several times, and the cells that this turn adds say which time it was.
        self._editor.origin["turn"] = str(past.occurrence)
        told = Told(**past.told)
        if with_tools and told.outline is None:
            told.outline = {}  # Start sending an outline, since tools can read what it lists.
        text = self._brief(past, told) if self._budget > 0 else ""
        # The running cell is not finished, so it belongs to the next briefing.
        return Briefing(text, last_execution=self._document.run.execution - 1, told=vars(told))

    def _brief(self, past: Past, told: Told) -> str:
        """Write the briefing's text, and note which sources and shapes the model then knows."""
        self._selection = select(self._reader, past)
        text = brief(self._reader, self._kernel, self._selection, told, self._budget)
        shown = self._selection.shown
        # The digest of each cell's source as the model knows it, by the cell's id.
        self._reader.known = {id_: seen.source for id_, seen in past.seen.items() if id_}
        self._reader.known |= {cell.id: cell.digest for cell in shown}
        assigned = {name for cell in shown for name in _ASSIGNED.findall(cell.source)}
        self._shapes = self._shapes_of(assigned)
        return text

    def pictures(self) -> list[Image]:
        """Return at most one picture from the outputs of the cells in the briefing."""
        return pictures(self._selection.shown, most=1)

    def tools(self, effects: TurnEffects) -> list[Tool]:
        """Return the turn's tools, and keep the notebook's own file out of the turn's changes."""
        file = self._document.file_named(self.notebook)
        if file and effects.changes.files:
            effects.changes.files.ignore(file)  # Jupyter may save it at any time.
        return super().tools(effects)

    def begin_message(self) -> None:
        """Get ready for the calls of one message from the model. A replay never calls this.

        Within the message, labels such as #5 keep meaning the cells that they mean now.
        """
        self._python.is_live = True
        self._reader.reset_labels()
        self._runner.begin_message()

    def check_writable(self, path: Path) -> None:
        """Refuse to let the agent's own tools write the open notebook's file."""
        if self._file and self._file.is_at(path):
            raise Refusal("That is the open notebook. Use edit_cell, add_cell or delete_cell.")

    def conclude(self, effects: TurnEffects) -> list[str]:
        """End the turn: mark the cells that it made stale, and return warnings for the user."""
        self._footnotes = self._checker.footnotes(effects)
        warnings = super().conclude(effects)
        # Mark the cells that rest on variables which the turn's Python changed in place. A replay
        # leaves nothing stale. If the turn ran cells, they may have made those changes instead.
        if self._python.is_live and not self._runner.has_run:
            self._staleness.variables_changed(effects.changes.mutated, effects)
        # The prompt's cell is no longer the running one if the turn went on in the background.
        if self._runner.has_run and self._document.running() == self._document.run.id:
            self._count_the_prompt_again()
        if self._document.lost_its_page:
            warnings.append(_NO_PAGE)
        return warnings

    def _count_the_prompt_again(self) -> None:
        """Use up one more execution count, for the prompt's cell. The panel needs none.

        Jupyter gives the prompt's cell the latest count, which a cell that the turn ran has taken.
        """
        is_from_panel = self._document.selection is not None
        if not is_from_panel:
            self._document.next_count(self._document.run.source)

    def footnotes(self) -> list[str]:
        """Return the notes for under the answer: the stale cells, and then those of a check."""
        stale = [str(self._reader.snapshot.position(cell)) for cell in self._staleness.cells]
        if not stale:
            return self._footnotes
        cells = "cell" if len(stale) == 1 else "cells"
        listed = some_of(stale, _MAX_STALE_LISTED)
        return [f"This turn may have left {cells} {listed} stale.", *self._footnotes]

    def first_to_need(self, names: Set[str]) -> dict[str, str]:
        """Map each name to the cell, as "cell 3", that reads it before any cell has set it."""
        snapshot = self._reader.snapshot
        needing = first_to_need(snapshot.cells, names)
        return {name: f"cell {snapshot.position(cell)}" for name, cell in needing.items()}

    def leftovers(self) -> list[ToolCall]:
        """Return calls that would delete an earlier run's cells, which this turn replaced."""
        return self._cell_tools.deletions_of_leftovers()

    def seen(self) -> Seen | None:
        """List, for the recording, the cells that the turn was sent, read or changed.

        A changed cell is listed in its final state. Returns None if the model may see no cells.
        """
        if self._budget <= 0:
            return None
        reader = self._reader
        touched = self._editor.touched  # The cells that the turn changed, by id.
        is_from_panel = self._document.selection is not None
        in_view = self._selection.shown if is_from_panel else self._selection.cells
        sent = {cell.id: cell for cell in in_view}
        shown = {cell.id for cell in self._selection.shown} | reader.read.keys()
        cells = []
        for cell_id, cell in (sent | reader.read | touched).items():
            if cell is None or cell.is_prompt:  # None is a cell that the turn deleted.
                continue
            seen = as_seen(
                cell,
                self.mask,
                shown=cell_id in shown,
                read=cell_id not in sent,
                below=not reader.snapshot.is_above(cell_id),
            )
            cells.append(seen)
        shapes = {} if touched else self._shapes  # They date from before the turn's edits.
        return Seen(cells, whole=reader.snapshot.is_whole, read_all=reader.read_all, shapes=shapes)

    def compare(self, then: Seen) -> Comparison:
        """Find how the notebook now differs from `then`, which is what a recorded turn saw."""
        if self._budget <= 0:
            return Comparison(
                [Difference("it was shown cells, and context is off", in_question=True)]
            )
        snapshot = self._reader.snapshot
        matches = match(then, snapshot)
        pairs = [(seen, cell) for seen, cell in zip(then.cells, matches, strict=True) if cell]
        self._document.fetch_outputs(snapshot, [cell for seen, cell in pairs if seen.output])

        expected = self._selection.expected  # The cells that the recorded turn should have seen.
        proposed = self._past.proposed  # Sources from earlier turns, whose cells are not new.
        changes = list(differences(then, matches, snapshot, expected, proposed, self.mask))
        shapes = self._shapes_of(set(then.shapes))
        changes += _changed_shapes(then.shapes, shapes)

        cells = self._seen_again(pairs, read_all=then.read_all)
        now = Seen(cells, whole=snapshot.is_whole, read_all=then.read_all, shapes=shapes)
        has_same_code = any(
            seen.kind == "code" and seen.source == cell.digest for seen, cell in pairs
        )
        return Comparison(changes, seen=now, familiar=has_same_code)

    def _seen_again(self, pairs: list[tuple[SeenCell, Cell]], *, read_all: bool) -> list[SeenCell]:
        """List the cells that a recorded turn would see today.

        Those are today's selection, the cells that it read, and the others that it saw which are
        still above the prompt. If it read the whole notebook (`read_all`), all other cells but
        prompts are listed too. Each pair is a cell, then and now.
        """
        snapshot = self._reader.snapshot
        above = set(snapshot.above)
        sent = set(self._selection.cells)
        seen_before = {cell: seen for seen, cell in pairs if cell in above or seen.read}
        cells = []
        for cell in snapshot.cells:
            if cell in sent:
                shown = cell in self._selection.shown
                read = False
            elif cell in seen_before:
                shown = bool(seen_before[cell].output)  # Only a shown cell has this recorded.
                read = seen_before[cell].read
            elif read_all and not cell.is_prompt:
                shown = False
                read = True
            else:
                continue
            cells.append(as_seen(cell, self.mask, shown=shown, read=read, below=cell not in above))
        return cells

    def former_fingerprints(
        self, attached: Attached, format_: int, day: date
    ) -> FormerFingerprints:
        """Return what takes fingerprints as a recording of format 1 or 2, made on `day`, did."""
        if format_ == 2:
            return Format2Fingerprints(self._kernel, attached, self._reader, day)
        document = self._document if self._budget > 0 else None
        since = self._past.last_execution
        return Format1Fingerprints(self._kernel, attached, document, since=since)

    def positions(self) -> Mapping[str | None, int]:
        """Return each cell's position by its id, or nothing if the snapshot is not whole."""
        snapshot = self._reader.snapshot
        cells = snapshot.cells if snapshot.is_whole else []
        return {cell.id: position for position, cell in enumerate(cells, 1)}

    def cell_edits(self) -> list[CellEdit]:
        """List this turn's changes to cells, as digests. A deleted cell has an empty `after`."""
        edits = []
        for before, cell in self._editor.edited:
            if cell:
                edits.append(CellEdit(before, after=cell.digest, output=output_digest(cell)))
            else:
                edits.append(CellEdit(before, after=""))
        return edits

    def code_above(self) -> list[str]:
        """Return the digest of each code cell above the prompt, in order."""
        return [cell.digest for cell in self._reader.snapshot.above if cell.kind == "code"]

    def carried(self, *, by_any_cell: bool = False) -> list[str]:
        """Return the recordings that are stored in the metadata of the prompt's cell.

        If that cell cannot be identified, any with its source will do. With `by_any_cell`, those of
        all cells are returned.
        """
        snapshot = self._reader.snapshot
        cells = snapshot.cells
        if not (snapshot.is_whole or self._document.attended):
            # With nobody there, this is a runner such as nbconvert. It does not say which notebook
            # this is, so search all those in the folder.
            cells = cells_that_carry_turns(self._document.folder)
        elif snapshot.here and not by_any_cell:
            cells = [snapshot.here]
        if not by_any_cell:
            source = self._document.run.source
            cells = [cell for cell in cells if same_source(cell.source, source)]
        return [text for cell in cells for text in cell.turns]

    def carrier(self) -> Carry:
        """Return a function that stores a recording in the metadata of the prompt's cell.

        Without an open page, that function does nothing.
        """
        here = self._reader.snapshot.here
        page = self._document.page
        if not (here and page):
            return super().carrier()
        place = (page.notebook, here.id)
        # A cell may ask several times, and `occurrence` says which of its turns this is.
        return partial(self._document.presence.carry, place, self._past.occurrence)

    def other_cells_with(self, prompt: str) -> set[str]:
        """Return the ids of the other cells whose source contains this prompt."""
        snapshot = self._reader.snapshot
        return {c.id for c in snapshot.cells if c is not snapshot.here and prompt in c.source}

    def _own_tools(self) -> Sequence[Tool]:
        python, inspect = self._kernel_tools.built_in()
        python = replace(python, run=self._python.run)
        checks = [self._checker.tool()] if self._budget > 0 else []  # Its report quotes cells.
        return [python, inspect, self._reader.tool(), *self._cell_tools.tools(), *checks]

    def _shapes_of(self, names: set[str]) -> dict[str, str]:
        """Return the shape, as text, of each of these variables that has one."""
        shapes = {
            name: shape_of(self._kernel.variables.namespace.get(name)) for name in sorted(names)
        }
        return {name: str(shape) for name, shape in shapes.items() if shape}

    def _rerun_without_asking(self, last_asked: dict[str | None, int]) -> set[str]:
        """Return the ids of the cells, but the asking one, that have run since their last turn.

        `last_asked` has the execution of each cell's last turn.
        """
        runs = self._document.runs.by_id.values()
        rerun = {r.id for r in runs if r.id in last_asked and r.execution > last_asked[r.id]}
        return rerun - {self._document.run.id}

    def _missing(self, cell_ids: Set[str | None]) -> set[str]:
        """Return those of these ids whose cells are known to have left the notebook."""
        snapshot = self._reader.snapshot
        if snapshot.source == "page":
            absent = cell_ids - {cell.id for cell in snapshot.cells}
        else:
            absent = cell_ids & self._document.runs.deleted
        return {each for each in absent if each and not is_in_panel(each)}

    def _found_by_source(self, origin: Origin, taken: Set[str | None]) -> Origin | None:
        """Move an origin to a cell with the same source whose id is not `taken`, if there is one.

        A cell's id changes when it is cut and pasted, or when a notebook whose format stores no
        ids is opened again.
        """
        for cell in self._reader.snapshot.cells:
            if cell.id not in taken and same_source(cell.source, origin.source):
                return replace(origin, cell=cell.id)
        return None

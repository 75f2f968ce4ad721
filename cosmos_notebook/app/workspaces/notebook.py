"""The workspace of a turn in a notebook."""

import re
from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path

from ...checking.causes import History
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

_ASSIGNED = re.compile(r"^\s*+(\w++)\s*+=(?!=)", re.MULTILINE)
_NO_PAGE = (
    "The notebook's page did not answer, so from then on no cell could be changed. If it is still "
    "open, reload it."
)


class NotebookWorkspace(ScriptWorkspace):
    """`budget` is the characters of context that the turn may carry."""

    system_prompt = SYSTEM_PROMPT

    def __init__(
        self,
        kernel: Kernel,
        document: Document,
        prompt: str,
        budget: int,
        mask: Masker,
        history: Callable[[], History] = History,
    ) -> None:
        super().__init__(kernel, mask)
        self._document = document
        self._budget = budget
        self._reader = CellReader(document, Snapshot("kernel", ""), self.mask, permitted=budget > 0)
        origin = {"cell": document.run.id, "prompt": digest(prompt)[:12], "turn": "0"}
        self._editor = CellEditor(self._reader, origin)
        self._staleness = TurnStaleness(self._reader)
        self._runner = CellRunner(self._editor, self._staleness, self._kernel_tools.run)
        self._cell_tools = CellTools(
            self._editor, self._runner, self._staleness, lambda: kernel.made_by_python
        )
        self._python = PythonInANotebook(kernel, self._kernel_tools, self._staleness, self)
        self._checker = Checker(document, history, self.mask)
        self._footnotes: list[str] = []
        self._selection = Selection()
        self._past = Past()
        self._shapes: dict[str, str] = {}
        self._file: NotebookFile | None = None

    def locate(self, origins: Sequence[Origin]) -> list[Origin | None]:
        self._reader.snapshot = self._document.look()
        self.notebook = self._reader.snapshot.name
        if file := self._document.file_named(self.notebook):
            self._file = NotebookFile(file)
        latest = {origin.cell: origin.execution for origin in origins}
        return [
            self._present_place(each, latest) if each.cell and not is_in_panel(each.cell) else each
            for each in origins
        ]

    def briefing(self, past: Past, *, with_tools: bool) -> Briefing:
        self._past = past
        self._reader.remembered = past.cells
        self._editor.origin["turn"] = str(past.occurrence)
        told = Told(**past.told)
        if with_tools and told.outline is None:
            told.outline = {}
        text = self._brief(past, told) if self._budget > 0 else ""
        # The running cell is not finished, so it belongs to the next briefing.
        return Briefing(text, self._document.run.mark - 1, vars(told))

    def _brief(self, past: Past, told: Told) -> str:
        self._selection = select(self._reader, past)
        text = brief(self._reader, self._kernel, self._selection, told, self._budget)
        shown = self._selection.shown
        self._reader.known = {id_: seen.source for id_, seen in past.seen.items() if id_}
        self._reader.known |= {cell.id: cell.digest for cell in shown}
        assigned = {name for cell in shown for name in _ASSIGNED.findall(cell.source)}
        self._shapes = self._shapes_of(assigned)
        return text

    def pictures(self) -> list[Image]:
        return pictures(self._selection.shown, 1)

    def tools(self, effects: TurnEffects) -> list[Tool]:
        if effects.changes.files and (file := self._document.file_named(self.notebook)):
            effects.changes.files.ignore(file)  # Jupyter may save it at any time.
        return super().tools(effects)

    def begin_message(self) -> None:
        self._python.is_live = True
        self._reader.fix_labels()
        self._runner.begin_message()

    def check_writable(self, path: Path) -> None:
        if self._file and self._file.is_at(path):
            raise Refusal("That is the open notebook. Use edit_cell, add_cell or delete_cell.")

    def conclude(self, effects: TurnEffects) -> list[str]:
        self._footnotes = self._checker.footnotes(effects)
        warnings = super().conclude(effects)
        if (
            self._python.is_live and not self._runner.has_run
        ):  # Else its cells may have changed them.
            self._staleness.variables_changed(effects.changes.mutated, effects)
        if self._runner.has_run and self._document.running() == self._document.run.id:
            self._count_the_prompt_again()
        if self._document.lost_its_page:
            warnings.append(_NO_PAGE)
        return warnings

    def _count_the_prompt_again(self) -> None:
        """Jupyter gives it the kernel's latest number, which the last cell that it ran has."""
        if self._document.selection is None:
            self._document.next_count(self._document.run.source)

    def footnotes(self) -> list[str]:
        stale = [str(self._reader.snapshot.position(cell)) for cell in self._staleness.cells]
        if not stale:
            return self._footnotes
        cells = "cell" if len(stale) == 1 else "cells"
        return [f"May be stale now: {cells} {some_of(stale, 12)}.", *self._footnotes]

    def first_to_need(self, names: Set[str]) -> dict[str, str]:
        snapshot = self._reader.snapshot
        found = first_to_need(snapshot.cells, names)
        return {name: f"cell {snapshot.position(cell)}" for name, cell in found.items()}

    def leftovers(self) -> list[ToolCall]:
        return self._cell_tools.deletions_of_leftovers()

    def seen(self) -> Seen | None:
        """The cells that the turn has itself changed count as it left them."""
        if self._budget <= 0:
            return None
        reader = self._reader
        touched = self._editor.touched
        above = {cell.id for cell in reader.snapshot.above}
        in_view = (
            self._selection.cells if self._document.selection is None else self._selection.shown
        )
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
                below=cell_id not in above,
            )
            cells.append(seen)
        shapes = {} if touched else self._shapes
        return Seen(cells, reader.snapshot.is_whole, reader.read_all, shapes)

    def compare(self, then: Seen) -> Comparison:
        if self._budget <= 0:
            return Comparison(
                [Difference("it was shown cells, and context is off", in_question=True)]
            )
        snapshot = self._reader.snapshot
        found = match(then, snapshot)
        pairs = [(seen, cell) for seen, cell in zip(then.cells, found, strict=True) if cell]
        self._document.fetch_outputs(snapshot, [cell for seen, cell in pairs if seen.output])

        expected = self._selection.expected
        changes = list(differences(then, found, snapshot, expected, self._past.proposed, self.mask))
        shapes = self._shapes_of(set(then.shapes))
        for name, shape in shapes.items():
            if shape != then.shapes[name]:
                detail = f"{then.shapes[name]} → {shape}"
                what = f"the shape of {name} changed"
                changes.append(Difference(what, detail=detail, now=shape, derived=True))

        cells = self._seen_again(pairs, read_all=then.read_all)
        now = Seen(cells, snapshot.is_whole, then.read_all, shapes)
        familiar = any(seen.kind == "code" and seen.source == cell.digest for seen, cell in pairs)
        return Comparison(changes, now, familiar)

    def _seen_again(self, pairs: list[tuple[SeenCell, Cell]], *, read_all: bool) -> list[SeenCell]:
        """What a recorded turn would see today. Each pair is a cell as it was, and as it is."""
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
                shown = bool(seen_before[cell].output)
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
        if format_ == 2:
            return Format2Fingerprints(self._kernel, attached, self._reader, day)
        document = self._document if self._budget > 0 else None
        return Format1Fingerprints(self._kernel, attached, document, self._past.mark)

    def position_of(self, cell: str | None) -> int | None:
        snapshot = self._reader.snapshot
        found = snapshot.with_id(cell) if snapshot.is_whole else None
        return snapshot.position(found) if found else None

    def cell_edits(self) -> list[CellEdit]:
        return [
            CellEdit(before, cell.digest, output_digest(cell)) if cell else CellEdit(before, "")
            for before, cell in self._editor.edited
        ]

    def code_above(self) -> list[str]:
        return [cell.digest for cell in self._reader.snapshot.above if cell.kind == "code"]

    def carried(self, *, by_any_cell: bool = False) -> list[str]:
        snapshot = self._reader.snapshot
        cells = snapshot.cells
        if not (snapshot.is_whole or self._document.attended):
            cells = cells_that_carry_turns(self._document.folder)  # A runner gives us no name.
        elif snapshot.here and not by_any_cell:
            cells = [snapshot.here]
        source = self._document.run.source
        cells = [cell for cell in cells if by_any_cell or same_source(cell.source, source)]
        return [text for cell in cells for text in cell.turns.values()]

    def carrier(self) -> Carry:
        here = self._reader.snapshot.here
        page = self._document.page
        if not (here and page):
            return super().carrier()
        return partial(
            self._document.presence.carry, (page.notebook, here.id), self._past.occurrence
        )

    def other_cells_with(self, prompt: str) -> set[str]:
        snapshot = self._reader.snapshot
        return {c.id for c in snapshot.cells if c is not snapshot.here and prompt in c.source}

    def _own_tools(self) -> Sequence[Tool]:
        python, inspect = self._kernel_tools.built_in()
        python = replace(python, run=self._python.run)
        checks = [self._checker.tool()] if self._budget > 0 else []  # Its report quotes cells.
        return [python, inspect, self._reader.tool(), *self._cell_tools.tools(), *checks]

    def _shapes_of(self, names: set[str]) -> dict[str, str]:
        shapes = {
            name: shape_of(self._kernel.variables.namespace.get(name)) for name in sorted(names)
        }
        return {name: str(shape) for name, shape in shapes.items() if shape}

    def _present_place(self, origin: Origin, latest: dict[str | None, int]) -> Origin | None:
        """A cell that is cut and pasted has a new id, and so has each cell of an old format."""
        snapshot = self._reader.snapshot
        runs = self._document.runs
        run = runs.by_id.get(origin.cell or "")
        if run and origin.cell != self._document.run.id and run.mark > latest[origin.cell]:
            return None  # It has run again since, and did not ask.
        is_there = (
            snapshot.with_id(origin.cell)
            if snapshot.source == "page"
            else origin.cell not in runs.deleted
        )
        if is_there:
            return origin
        twins = [
            c for c in snapshot.cells if c.id not in latest and same_source(c.source, origin.source)
        ]
        return replace(origin, cell=twins[0].id) if twins else None

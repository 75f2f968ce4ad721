"""The best view of a notebook that there is: the open page, its file, or the kernel's log.

A look is a page's list of its cells. A stamp is what a page adds to its request to run a cell.
"""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ..errors import UsageError
from .cell_log import CellRun, Runs
from .cells import Cell, Snapshot, same_source, turns_in
from .channel import SILENT, Channel, Page, PageError
from .presence import Presence
from .saved import saved_cells

_LOOK_KEEPS_SECONDS = 1  # For so long, the cells that came with a prompt count as current.


@dataclass
class Document:
    """The notebook of one turn. The main thread owns it."""

    channel: Channel
    presence: Presence
    runs: Runs  # The kernel's log of this notebook's cells.
    run: CellRun  # The execution that asks.
    page: Page | None  # Where it was run, if that page has our extension.
    file: Path | None  # The file that the kernel takes for the notebook's, perhaps wrongly.
    folder: Path
    attended: bool  # Whether a person is there, as opposed to a runner such as nbconvert.
    running: Callable[[], str | None]  # The id of the cell that is running now.
    next_count: Callable[[str], int]  # Enters a source in the kernel's history, as a cell's run.
    stamp: dict[str, Any]  # What our front-end extension added to the request that ran the cell.
    lost_its_page: bool = False  # It had a page, which stopped answering.
    _made_at: float = field(default_factory=time.monotonic)

    def look(self) -> Snapshot:
        """Return the cells as they are now, from the best source. `fetch_outputs` adds outputs."""
        return self._from_page() or self._from_file() or self._from_log()

    def fetch_outputs(self, snapshot: Snapshot, cells: Iterable[Cell], pictures: int = 1) -> None:
        """Fill in the `outputs` of these cells. A page sends at most `pictures` pictures.

        If this kernel ran a cell that is no prompt, its outputs come from the log, so that every
        runner gives the same. The page is asked for any that are still missing.
        """
        missing = []
        for cell in cells:
            run = self._run_with_outputs(cell)
            if run and not cell.is_prompt:
                cell.outputs = run.outputs.as_list()
            elif cell.outputs is None and cell.kind == "code":
                missing.append(cell)
        self._fetch_from_page(snapshot, missing, pictures)

    def fetch_outputs_as_shown(self, snapshot: Snapshot, cells: list[Cell], pictures: int) -> None:
        """As `fetch_outputs`, but with what a map has printed, which only a page has kept."""
        self.fetch_outputs(snapshot, cells, pictures)
        runs = self.runs.by_id
        with_maps = [cell for cell in cells if cell.id in runs and runs[cell.id].maps]
        self._fetch_from_page(snapshot, with_maps, pictures)

    def _fetch_from_page(self, snapshot: Snapshot, cells: list[Cell], pictures: int) -> None:
        if cells and snapshot.source == "page":
            with suppress(PageError):
                fetched = self.ask("outputs", cells=[c.id for c in cells], pictures=pictures)
                for cell, outputs in zip(cells, fetched, strict=True):
                    cell.outputs = outputs

    def ask(self, op: str, **fields: Any) -> Any:
        """Have the page do an operation, and return its result or raise PageError.

        If the page has closed or gone silent, the notebook's newest page is asked instead. No page
        is asked unless `channel.can_ask`, which says that a reply could be read here.
        """
        while self.page and self.channel.can_ask:
            page = self.channel.in_place_of(self.page)
            if page is None:
                break
            self.page = page
            try:
                result = self.channel.ask(page, op, **fields)
            except PageError as error:
                if error.reason != SILENT:
                    raise
                # The silent page now counts as closed, so the next round tries another.
            else:
                self.presence.note_change(page, op, fields)
                return result
        self.lost_its_page = self.page is not None and self.channel.can_ask
        raise PageError(SILENT)

    @property
    def selection(self) -> dict[str, Any] | None:
        """The `cell` and the `text` that the user had selected. None unless the panel asks."""
        return self.stamp.get("panel")

    def runs_with_others(self) -> bool:
        """Whether its cell is one of many that were started at once, as by Run All."""
        if self.run.queued or not self.attended:
            return True
        with suppress(PageError):  # The first of many was not queued, so only the page knows.
            return bool(self.ask("together", cell=self.run.id))
        return False

    def file_named(self, name: str) -> Path | None:
        """Return the path of the notebook that a snapshot calls `name`, or None for no name.

        A page knows the name after a rename too. Then `file` is out of date, and the notebook is
        taken to be in `folder`, since a kernel starts in its notebook's folder.
        """
        if not name:
            return None
        return self.file if self.file and self.file.name == name else self.folder / name

    def _run_with_outputs(self, cell: Cell) -> CellRun | None:
        """Return the logged run that a cell shows, or None if the log lacks any of its output."""
        run = self.runs.by_id.get(cell.id)
        # A run is `heard` if the log caught all its output, and has let none of it go.
        return run if run and run.heard and cell.execution == run.execution else None

    def _take_look_from_stamp(self) -> Any:
        """Return the reply to `look` that a page sends along with a prompt which starts at once.

        It saves one request. This returns None if there is none, or it is used or out of date.
        """
        look = self.stamp.pop("look", None)
        is_recent = time.monotonic() - self._made_at < _LOOK_KEEPS_SECONDS
        if not (is_recent and self.page):
            return None
        is_edited_since = self.page.edits != self.stamp["edits"]
        return None if is_edited_since else look

    def _from_page(self) -> Snapshot | None:
        """Return the cells that the page has, or None if there is no page that answers."""
        try:
            look = self._take_look_from_stamp() or self.ask("look")
        except PageError:
            return None
        cells = cells_of(look)
        self._add_what_the_log_knows(cells)
        snapshot = Snapshot("page", Path(look["path"]).name, cells)
        if self.selection is None:  # A cell asks, and not the panel. `here` is to be that cell.
            # If no cell has the run's id, the last one with its source is taken for it.
            twins = (c for c in reversed(cells) if same_source(c.source, self.run.source))
            snapshot.here = snapshot.with_id(self.run.id) or next(twins, None)
        else:
            snapshot.selected = snapshot.with_id(self.selection.get("cell"))
        return snapshot

    def _add_what_the_log_knows(self, cells: list[Cell]) -> None:
        """Note on each cell how this kernel ran it, or that it has been edited since."""
        for cell in cells:
            run = self.runs.by_id.get(cell.id)
            if run is None:
                continue
            if run.source == cell.source:
                cell.execution = run.execution
                cell.count = run.count
                cell.failed = run.failed
                cell.turn_names = run.turn_names
            else:  # A change to the whitespace at either end does not count as an edit.
                cell.edited = not same_source(run.source, cell.source)

    def _from_file(self) -> Snapshot | None:
        """Return the file's cells, with what has run laid over them. None if no file will do."""
        if self.file is None:
            return None
        try:
            cells = saved_cells(self.file)
            saved_at = self.file.stat().st_mtime
        except (OSError, UsageError):
            return None
        # A runner that was started from another notebook inherits that one's file name. So an
        # unattended run trusts the file only if it has the running cell.
        if not self.attended and not any(same_source(c.source, self.run.source) for c in cells):
            return None
        cells = [cell for cell in cells if cell.id not in self.runs.deleted]
        when = datetime.fromtimestamp(saved_at).strftime("%Y-%m-%d %H:%M")
        self._lay_runs_over(cells)
        return self._with_here(Snapshot("file", self.file.name, cells, saved=when))

    def _lay_runs_over(self, cells: list[Cell]) -> None:
        """Put each logged run in place of its saved cell, or else after the previous run's cell."""
        by_id = {cell.id: cell for cell in cells}
        at = -1  # The index of the previous run's cell.
        for run in self.runs.by_id.values():
            saved = by_id.get(run.id) or self._with_source_of(run, cells, after=at)
            if saved:
                at = cells.index(saved)
                cells[at] = replace(
                    run.as_cell(), origin=saved.origin, editable=saved.editable, turns=saved.turns
                )
            else:
                at += 1
                cells.insert(at, run.as_cell())

    def _with_source_of(self, run: CellRun, cells: list[Cell], after: int) -> Cell | None:
        """Find the saved cell of a run whose id matches none, by its source.

        Cells that a run has by id are passed over. One past the index `after` is preferred.
        """
        for cell in [*cells[after + 1 :], *cells]:
            if cell.id not in self.runs.by_id and same_source(cell.source, run.source):
                return cell
        return None

    def _from_log(self) -> Snapshot:
        """Return the cells that this kernel has run: the last resort, without a page or a file."""
        cells = [run.as_cell() for run in self.runs.by_id.values()]
        return self._with_here(Snapshot("kernel", "", cells))

    def _with_here(self, snapshot: Snapshot) -> Snapshot:
        """Point the snapshot's `here` at the cell that asks, and return the snapshot."""
        snapshot.here = snapshot.with_id(self.run.id)
        return snapshot


def cells_of(look: dict[str, Any]) -> list[Cell]:
    """Make cells from a page's reply to `look`."""
    cells = []
    for fields in look["cells"]:
        turns = turns_in(fields.get("turns"))
        cells.append(Cell(**(fields | {"turns": turns})))
    return cells

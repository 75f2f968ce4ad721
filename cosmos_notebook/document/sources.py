"""The best view of a notebook that there is: the open page, its file, or the kernel's log."""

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


@dataclass
class Document:
    """The notebook of one turn. The main thread owns it."""

    channel: Channel
    presence: Presence
    runs: Runs
    run: CellRun  # The execution that asks.
    page: Page | None  # Where it was run, if that page has our extension.
    file: Path | None  # It may be the notebook's.
    folder: Path
    attended: bool
    running: Callable[[], str | None]  # The id of the cell that is running now.
    next_count: Callable[[str], int]  # Enters a source in the kernel's history, as a cell's run.
    stamp: dict[str, Any]
    lost_its_page: bool = False
    _made: float = field(default_factory=time.monotonic)

    def look(self) -> Snapshot:
        """Every cell's source, and no outputs."""
        return self._open() or self._saved() or self._logged()

    def fetch_outputs(self, snapshot: Snapshot, cells: Iterable[Cell], pictures: int = 1) -> None:
        """From the log where this kernel ran the cell, so that every runner gives the same."""
        missing = []
        for cell in cells:
            if (run := self._run_of(cell)) and not cell.is_prompt:
                cell.outputs = run.outputs.as_list()
            elif cell.outputs is None and cell.kind == "code":
                missing.append(cell)
        if missing and snapshot.source == "page":
            with suppress(PageError):
                fetched = self.ask("outputs", cells=[c.id for c in missing], pictures=pictures)
                for cell, outputs in zip(missing, fetched, strict=True):
                    cell.outputs = outputs

    def ask(self, op: str, **fields: Any) -> Any:
        """If the page is reloaded meanwhile, the one that follows it is asked."""
        while self.page and self.channel.can_ask and (page := self.channel.in_place_of(self.page)):
            self.page = page
            try:
                result = self.channel.ask(page, op, **fields)
            except PageError as error:
                if error.reason != SILENT:
                    raise
            else:
                self.presence.note_change(page, op, fields)
                return result
        self.lost_its_page = self.page is not None and self.channel.can_ask
        raise PageError(SILENT)

    @property
    def selection(self) -> dict[str, Any] | None:
        """For a message from the panel: the `cell` and the `text` that the user had selected."""
        return self.stamp.get("panel")

    def runs_with_others(self) -> bool:
        """Whether its cell is one of many that were started at once, as by Run All."""
        if self.run.queued or not self.attended:
            return True
        with suppress(PageError):  # Only the page knows that of the first.
            return bool(self.ask("together", cell=self.run.id))
        return False

    def file_named(self, name: str) -> Path | None:
        """A page knows the notebook's name after a rename too. The kernel starts in its folder."""
        if not name:
            return None
        return self.file if self.file and self.file.name == name else self.folder / name

    def _run_of(self, cell: Cell) -> CellRun | None:
        run = self.runs.by_id.get(cell.id)
        return run if run and run.heard and cell.mark == run.mark else None

    def _sent_along(self) -> Any:
        """A page sends its cells with a prompt that starts at once. That serves for one look."""
        seen = self.stamp.pop("look", None)
        is_recent = time.monotonic() - self._made < 1
        return seen if is_recent and self.page and self.page.edits == self.stamp["edits"] else None

    def _open(self) -> Snapshot | None:
        try:
            seen = self._sent_along() or self.ask("look")
        except PageError:
            return None
        cells = cells_of(seen)
        for cell in cells:
            if (run := self.runs.by_id.get(cell.id)) and run.source == cell.source:
                cell.mark = run.mark
                cell.count = run.count
                cell.failed = run.failed
            elif run:
                cell.edited = not same_source(run.source, cell.source)
        snapshot = Snapshot("page", Path(seen["path"]).name, cells)
        if self.selection is None:
            twins = (c for c in reversed(cells) if same_source(c.source, self.run.source))
            snapshot.here = snapshot.with_id(self.run.id) or next(twins, None)
        else:
            snapshot.selected = snapshot.with_id(self.selection.get("cell"))
        return snapshot

    def _saved(self) -> Snapshot | None:
        """The file, with what has run since it was saved laid over it."""
        if self.file is None:
            return None
        try:
            cells = saved_cells(self.file)
            saved = self.file.stat().st_mtime
        except (OSError, UsageError):
            return None
        # A job that was started from a notebook inherits that notebook's name.
        if not self.attended and not any(same_source(c.source, self.run.source) for c in cells):
            return None
        cells = [cell for cell in cells if cell.id not in self.runs.deleted]
        when = datetime.fromtimestamp(saved).strftime("%Y-%m-%d %H:%M")
        self._lay_runs_over(cells)
        return self._located(Snapshot("file", self.file.name, cells, saved=when))

    def _lay_runs_over(self, cells: list[Cell]) -> None:
        """Each run replaces its saved cell. One that has none goes after the previous run."""
        by_id = {cell.id: cell for cell in cells}
        at = -1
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
        """A cell that no run has by id: the first past `after`, or else the first of all."""
        for cell in [*cells[after + 1 :], *cells]:
            if cell.id not in self.runs.by_id and same_source(cell.source, run.source):
                return cell
        return None

    def _logged(self) -> Snapshot:
        cells = [run.as_cell() for run in self.runs.by_id.values()]
        return self._located(Snapshot("kernel", "", cells))

    def _located(self, snapshot: Snapshot) -> Snapshot:
        snapshot.here = snapshot.with_id(self.run.id)
        return snapshot


def cells_of(seen: dict[str, Any]) -> list[Cell]:
    """From a page's reply to `look`."""
    return [Cell(**each | {"turns": turns_in(each.get("turns"))}) for each in seen["cells"]]

"""Remembers the cells that the user runs. It loads with the extension, so it imports little."""

from __future__ import annotations

import re
import sys
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from ..errors import CosmosError
from ..outputs.collecting import Outputs
from ..outputs.pages import MAX_HTML
from ..outputs.taps import display_taps, stream_taps, tap, tapping
from ..text import cut_middle
from ..turns.places import is_in_panel
from .cells import Cell, id_for_run, same_source
from .pace import Pace

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

MAX_CELLS = 1000
MAX_TEXT = 20_000
_MAX_KEPT_BYTES = 2**26
_RESET = re.compile(r"^%reset(?: +-[fs]+)* *$", re.MULTILINE)


@dataclass(eq=False)
class CellRun:
    """One execution of a cell."""

    id: str
    source: str
    mark: int
    count: int | None = None
    failed: bool = False
    outputs: Outputs = field(default_factory=lambda: Outputs(MAX_TEXT))
    size: int = 0
    heard: bool = True  # False if some outputs came before we were listening, or were let go.
    maps: int = 0
    queued: bool = False  # It was sent along with the cell that ran before it.
    recalled: bool = False  # It ran before we loaded, so we do not know its cell's id.

    def as_cell(self) -> Cell:
        return Cell(self.id, "code", self.source, self.count, self.failed, mark=self.mark)


class Runs:
    """One notebook's latest run of each cell, in the best guess at their order."""

    def __init__(self) -> None:
        self.by_id: dict[str, CellRun] = {}
        self.deleted: set[str] = set()
        self._last_known: str | None = None  # The latest cell to run that had run before.
        self._new_since: list[str] = []  # The cells that have run for the first time since.

    def add(self, run: CellRun) -> None:
        """A new cell goes last, unless it ran between two neighbours, as it does under Run All."""
        if run.id not in self.by_id:
            self._take_recalled_place(run)
        if run.id in self.by_id:
            self._move_new_cells_before(run.id)
            self._last_known = run.id
            self._new_since = []
        elif self._last_known:
            self._new_since.append(run.id)
        self.by_id[run.id] = run
        self.deleted.discard(run.id)
        if len(self.by_id) > MAX_CELLS:
            oldest = min(self.by_id.values(), key=lambda each: each.mark)
            del self.by_id[oldest.id]

    def _take_recalled_place(self, run: CellRun) -> None:
        """A recalled run with the same source is taken to have been of the same cell."""
        for twin in self.by_id.values():
            if twin.recalled and same_source(twin.source, run.source):
                in_order = [run if each is twin else each for each in self.by_id.values()]
                self.by_id = {each.id: each for each in in_order}
                return

    def _move_new_cells_before(self, cell_id: str) -> None:
        """Only if it comes straight after the last known cell, so that they ran between the two."""
        if not self._new_since:
            return
        order = list(self.by_id)
        at = order.index(cell_id)
        if at == 0 or order[at - 1] != self._last_known:
            return
        moved = [each for each in order[at:] if each in self._new_since]
        rest = [each for each in order[at:] if each not in self._new_since]
        self.by_id = {each: self.by_id[each] for each in [*order[:at], *moved, *rest]}


class CellLog:
    """The main thread owns it. Other threads only add printed text."""

    def __init__(self, shell: Any) -> None:
        self.mark = 1  # Counts executions.
        self.running = True  # Whether one is under way. At first, that is the cell that loads us.
        self.books: defaultdict[str, Runs] = defaultdict(Runs)
        self.before_cell: list[Callable[[CellRun], None]] = []
        self.after_cell: list[Callable[[CellRun], None]] = []
        self._shell = shell
        self._first_notebook: object = None
        self._pace = Pace(self.request.get("header", {}).get("date"))
        self._depth = 0
        self._deaf = 0
        self._heard: deque[CellRun] = deque()
        self._stream_taps = ExitStack()
        self._late_tap: Callable[[], None] | None = None
        # Tells apart the notebooks that share a kernel. The first is "".
        self.notebook = self.notebook_of(self.stamp)
        self._recall_history()
        self.run = self._enter(str(self.request.get("content", {}).get("code", "")))
        self.run.heard = False
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)
        result_tap = (shell.displayhook, "write_format_data", self.hear_display)
        self._taps = tapping([*display_taps(shell, self), result_tap])
        self._is_closed = False

    def close(self) -> None:
        self._shell.events.unregister("pre_run_cell", self._begin)
        self._shell.events.unregister("post_run_cell", self._end)
        self._is_closed = True
        self._stream_taps.close()
        self._taps.close()

    @property
    def request(self) -> dict[str, Any]:
        kernel = getattr(self._shell, "kernel", None)
        return dict(kernel.get_parent("shell")) if kernel else {}

    @property
    def cell_id(self) -> str | None:
        metadata = self.request.get("metadata", {})
        cell_id = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
        return str(cell_id) if cell_id else None

    @property
    def stamp(self) -> dict[str, Any]:
        """What our front-end extension has added to the request, if it is there."""
        return dict(self.request.get("metadata", {}).get("auggie") or {})

    def notebook_of(self, stamp: dict[str, Any]) -> str:
        self._first_notebook = self._first_notebook or stamp.get("notebook")
        return (
            "" if stamp.get("notebook") in (None, self._first_notebook) else str(stamp["notebook"])
        )

    @contextmanager
    def deaf(self) -> Iterator[None]:
        """For our own progress and notices, which are no output of the user's code."""
        self._deaf += 1
        try:
            yield
        finally:
            self._deaf -= 1

    def _recall_history(self) -> None:
        """The cells before the one that loads us. People do that to ask about an error."""
        last = self._shell.last_execution_result
        typed = self._shell.history_manager.input_hist_raw
        earlier = typed if is_in_panel(self.cell_id) else typed[:-1]  # The panel's is not kept.
        for count, source in list(enumerate(earlier))[1:][-MAX_CELLS:]:
            run = CellRun(id_for_run(-count), source, self.mark, count, heard=False, recalled=True)
            if last and last.execution_count == count:
                error = self._note_outcome(run, last)
                if error:
                    run.outputs.error(error)
                    run.heard = True
            self.books[""].add(run)

    def _enter(self, source: str) -> CellRun:
        runs = self.books[self.notebook]
        for gone in self.request.get("metadata", {}).get("deletedCells", ()):
            runs.by_id.pop(gone, None)
            runs.deleted.add(gone)
        run = CellRun(self.cell_id or id_for_run(self.mark), source, self.mark)
        if not is_in_panel(run.id):
            runs.add(run)
        return run

    def _begin(self, info: ExecutionInfo) -> None:
        self._depth += 1
        if self._depth == 1:  # Else a cell is running another, as %run does with a notebook.
            self.mark = self.mark + 1
            self.running = True
            self.notebook = self.notebook_of(self.stamp)
            self.run = self._enter(info.raw_cell or "")
            self.run.queued = self._pace.begin(self.request.get("header", {}).get("date"))
            self._stream_taps = tapping(stream_taps(self))
            for listener in self.before_cell:
                listener(self.run)

    def _end(self, result: ExecutionResult | None) -> None:
        self._depth = max(0, self._depth - 1)
        if self._depth:
            return
        self._stream_taps.close()
        self._pace.end()
        if loop := getattr(getattr(self._shell, "kernel", None), "io_loop", None):
            loop.add_callback(self._listen_between_cells)
        if result:
            self._note_outcome(self.run, result)
        if _RESET.search(self.run.source) and not self.run.failed:
            self.books.clear()
        self._keep_within_memory()
        self.running = False
        for listener in self.after_cell:
            listener(self.run)

    def _note_outcome(self, run: CellRun, result: ExecutionResult) -> Exception | None:
        run.count = result.execution_count
        error = result.error_before_exec or result.error_in_exec
        if not isinstance(error, Exception) or isinstance(error, CosmosError):
            return None
        run.failed = True
        return error

    def _keep_within_memory(self) -> None:
        if self.run.size:
            self._heard.append(self.run)
        while len(self._heard) > MAX_CELLS or sum(r.size for r in self._heard) > _MAX_KEPT_BYTES:
            oldest = self._heard.popleft()
            oldest.outputs = Outputs(MAX_TEXT)
            oldest.heard = False

    def _listen_between_cells(self) -> None:
        """A subprocess's last words can come after its cell has ended. A tap that is made during a
        cell would be gone by then, because IPython puts back the `write` that it found.
        """

        def hear(text: str) -> None:
            if not self.running:
                self.hear_text("stderr", text)

        if not (self.running or self._is_closed or self._late_tap):
            self._late_tap = tap(sys.stderr, "write", hear)
            self._taps.callback(self._late_tap)

    def hear_text(self, name: str, text: str) -> None:
        if isinstance(text, str) and not self._deaf:
            self.run.outputs.write(name, text)

    def hear_display(self, data: dict[str, Any], *args: Any, **options: Any) -> None:
        if self.running and not self._deaf and isinstance(data, dict):
            kept = {m: _bounded(m, v) for m, v in data.items()}
            self.run.size += sum(len(v) for v in kept.values() if isinstance(v, str | bytes))
            self.run.outputs.display(kept, *args, **options)

    def hear_clear(self, *_: Any, **__: Any) -> None:
        if self.running:
            self.run.outputs.clear()

    def hear_error(self, _kind: object, error: object, *_: object) -> None:
        if self.running and isinstance(error, BaseException) and not isinstance(error, CosmosError):
            self.run.outputs.error(error)


def _bounded(mime: str, value: object) -> object:
    if isinstance(value, str) and mime.startswith("text/"):
        return cut_middle(value, MAX_HTML if mime == "text/html" else MAX_TEXT)
    return value

"""Remembers the cells that the user runs. It loads with the extension, so it imports little.

A tap wraps a method through which output passes, so that the log hears that output too. A stamp is
the metadata that our front-end extension adds to each request to run a cell. A run is recalled
if it came before we loaded, and is known only from IPython's history.
"""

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
from .cells import NO_NAMES, Cell, Names, id_for_run, same_source
from .pace import QueueWatch

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

MAX_CELLS = 1000
MAX_TEXT = 20_000
_MAX_KEPT_BYTES = 2**26
_RESET = re.compile(r"^%reset(?: +-[fs]+)* *$", re.MULTILINE)


@dataclass(eq=False, slots=True)
class CellRun:
    """One execution of a cell."""

    id: str  # The cell's.
    source: str
    execution: int  # `CellLog.execution` when it ran. A later execution has a higher one.
    count: int | None = None  # The n of In[n].
    failed: bool = False
    outputs: Outputs = field(default_factory=lambda: Outputs(MAX_TEXT))
    size: int = 0  # The total length of its displays, such as pictures and HTML.
    heard: bool = True  # False if some outputs came before we were listening, or were let go.
    maps: int = 0  # How many result files of maps it has named. It numbers the next one.
    queued: bool = False  # It was sent along with the cell that ran before it.
    recalled: bool = False  # It ran before we loaded, so we do not know its cell's id.
    was_stale: bool = False  # Its cell was marked as stale when it began.
    turn_names: Names = NO_NAMES  # For a prompt that set variables: those, and the ones it read.

    def as_cell(self) -> Cell:
        return Cell(
            self.id,
            "code",
            self.source,
            self.count,
            self.failed,
            execution=self.execution,
            turn_names=self.turn_names,
        )


class Runs:
    """One notebook's latest run of each cell, in the best guess at their order."""

    def __init__(self) -> None:
        self.by_id: dict[str, CellRun] = {}
        self.deleted: set[str] = set()  # The ids of the cells that the front end says were deleted.
        self._has_recalled = False  # Whether any run is from before we loaded.
        self._last_rerun: str | None = None  # The latest cell to run that had run before.
        self._new_since_rerun: list[str] = []  # The cells that have had their first run since.

    def add(self, run: CellRun) -> None:
        """Keep a run as its cell's latest, in that cell's place.

        A new cell goes last. It moves up later if it turns out to have run between two neighbours,
        as it does under Run All. Past MAX_CELLS, the oldest run is dropped.
        """
        if self._has_recalled and run.id not in self.by_id:
            self._take_recalled_place(run)
        self._has_recalled |= run.recalled
        is_rerun = run.id in self.by_id  # It may just have taken a recalled run's place.
        if is_rerun:
            self._move_new_cells_before(run.id)
            self._last_rerun = run.id
            self._new_since_rerun = []
        elif self._last_rerun:
            self._new_since_rerun.append(run.id)
        self.by_id[run.id] = run
        self.deleted.discard(run.id)
        if len(self.by_id) > MAX_CELLS:
            oldest = min(self.by_id.values(), key=lambda each: each.execution)
            del self.by_id[oldest.id]

    def _take_recalled_place(self, run: CellRun) -> None:
        """Replace a recalled run that has the same source: it is taken to be of the same cell."""
        for twin in self.by_id.values():
            if twin.recalled and same_source(twin.source, run.source):
                in_order = [run if each is twin else each for each in self.by_id.values()]
                self.by_id = {each.id: each for each in in_order}
                return

    def _move_new_cells_before(self, cell_id: str) -> None:
        """Move the cells that are new since the last rerun up to just before this cell.

        They move only if this cell comes straight after that rerun's cell. They ran between the
        two, so they are taken to lie between them.
        """
        if not self._new_since_rerun:
            return
        order = list(self.by_id)
        at = order.index(cell_id)
        if at == 0 or order[at - 1] != self._last_rerun:
            return
        new = [id_ for id_ in order[at:] if id_ in self._new_since_rerun]
        rest = [id_ for id_ in order[at:] if id_ not in self._new_since_rerun]
        self.by_id = {id_: self.by_id[id_] for id_ in [*order[:at], *new, *rest]}


class CellLog:
    """Follows every execution in the kernel, and keeps its source and outputs.

    The main thread owns it. Other threads only add printed text.
    """

    def __init__(self, shell: Any) -> None:
        self.execution = 1  # Counts executions.
        self.running = True  # Whether one is under way. At first, that is the cell that loads us.
        self.runs_by_notebook: defaultdict[str, Runs] = defaultdict(Runs)  # By `notebook`.
        self.before_cell: list[Callable[[CellRun], None]] = []
        self.after_cell: list[Callable[[CellRun], None]] = []
        self._shell = shell
        self._first_notebook: object = None
        self._pace = QueueWatch(self.request.get("header", {}).get("date"))
        self._depth = 0  # How many executions are open, one inside another.
        self._deaf_depth = 0  # How many `deaf` blocks are open.
        self._runs_with_displays: deque[CellRun] = deque()  # The oldest first.
        self._stream_taps = ExitStack()
        self._remove_late_tap: Callable[[], None] | None = None  # See `_listen_between_cells`.
        # Tells apart the notebooks that share a kernel. The first is "".
        self.notebook = self.notebook_of(self.stamp)
        self._recall_history()
        # The execution under way, or else the latest.
        self.run = self._log_new_run(str(self.request.get("content", {}).get("code", "")))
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
        """The kernel's message that asked for the present execution. Empty without a kernel."""
        kernel = getattr(self._shell, "kernel", None)
        return dict(kernel.get_parent("shell")) if kernel else {}

    @property
    def cell_id(self) -> str | None:
        """The id of the cell that the present request runs, if the front end sends one."""
        metadata = self.request.get("metadata", {})
        cell_id = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
        return str(cell_id) if cell_id else None

    @property
    def stamp(self) -> dict[str, Any]:
        """What our front-end extension has added to the request, if it is there."""
        return dict(self.request.get("metadata", {}).get("auggie") or {})

    def notebook_of(self, stamp: dict[str, Any]) -> str:
        """Return the key of the stamp's notebook.

        It is "" for the first notebook that we see, and for a stamp that names none.
        """
        notebook = stamp.get("notebook")
        self._first_notebook = self._first_notebook or notebook
        if notebook in (None, self._first_notebook):
            return ""
        return str(notebook)

    @contextmanager
    def deaf(self) -> Iterator[None]:
        """Keep what is shown meanwhile out of the log: our notices are not the cell's output."""
        self._deaf_depth += 1
        try:
            yield
        finally:
            self._deaf_depth -= 1

    def _recall_history(self) -> None:
        """Log the cells that ran before we loaded, from IPython's history.

        People load us to ask about an error, so the last cell's error is kept too.
        """
        last_result = self._shell.last_execution_result
        sources = self._shell.history_manager.input_hist_raw
        # The last entry is the cell that is loading us. A message from the panel has no entry.
        if not is_in_panel(self.cell_id):
            sources = sources[:-1]
        numbered = list(enumerate(sources))[1:]  # In[0] is a blank.
        for count, source in numbered[-MAX_CELLS:]:
            # The negative number keeps its id apart from those of later runs.
            run = CellRun(
                id_for_run(-count), source, self.execution, count, heard=False, recalled=True
            )
            if last_result and last_result.execution_count == count:
                error = self._note_outcome(run, last_result)
                if error:
                    run.outputs.error(error)
                    run.heard = True  # The error stands for all of its output.
            self.runs_by_notebook[""].add(run)

    def _log_new_run(self, source: str) -> CellRun:
        """Log the present request's run, and forget the cells that it says were deleted.

        A message from the panel gets a run too, but is no cell and so is not listed.
        """
        runs = self.runs_by_notebook[self.notebook]
        for deleted_id in self.request.get("metadata", {}).get("deletedCells", ()):
            runs.by_id.pop(deleted_id, None)
            runs.deleted.add(deleted_id)
        run = CellRun(self.cell_id or id_for_run(self.execution), source, self.execution)
        if not is_in_panel(run.id):
            runs.add(run)
        return run

    def _begin(self, info: ExecutionInfo) -> None:
        """Log a cell that IPython is about to run, and start to collect what it prints."""
        self._depth += 1
        if self._depth > 1:  # A cell is running another, as %run does with a notebook.
            return
        self.execution += 1
        self.running = True
        self.notebook = self.notebook_of(self.stamp)
        self.run = self._log_new_run(info.raw_cell or "")
        sent_at = self.request.get("header", {}).get("date")
        self.run.queued = self._pace.begin(sent_at)  # Whether it came along with the last cell.
        self._stream_taps = tapping(stream_taps(self))
        for listener in self.before_cell:
            listener(self.run)

    def _end(self, result: ExecutionResult | None) -> None:
        """Complete the log's entry for a cell that IPython has run, and tell the listeners."""
        self._depth = max(0, self._depth - 1)
        if self._depth:
            return
        self._stream_taps.close()
        self._pace.end()
        kernel = getattr(self._shell, "kernel", None)
        if loop := getattr(kernel, "io_loop", None):
            loop.add_callback(self._listen_between_cells)
        if result:
            self._note_outcome(self.run, result)
        if _RESET.search(self.run.source) and not self.run.failed:  # What the cells made is gone.
            self.runs_by_notebook.clear()
        self._keep_within_memory()
        self.running = False
        for listener in self.after_cell:
            listener(self.run)

    def _note_outcome(self, run: CellRun, result: ExecutionResult) -> Exception | None:
        """Give the run its execution count. If its code raised, mark it and return the error.

        An interrupt or an error of our own is no failure of the cell.
        """
        run.count = result.execution_count
        error = result.error_before_exec or result.error_in_exec
        if not isinstance(error, Exception) or isinstance(error, CosmosError):
            return None
        run.failed = True
        return error

    def _keep_within_memory(self) -> None:
        """Count the ended run's displays, and empty the oldest runs while too many are kept."""
        runs = self._runs_with_displays
        if self.run.size:
            runs.append(self.run)
        while len(runs) > MAX_CELLS or sum(run.size for run in runs) > _MAX_KEPT_BYTES:
            oldest = runs.popleft()
            oldest.outputs = Outputs(MAX_TEXT)
            oldest.heard = False

    def _listen_between_cells(self) -> None:
        """Tap stderr for good, to add what comes between cells to the latest run.

        A subprocess's last words can come after its cell has ended. A tap that is made during a
        cell would be gone by then, because IPython puts back the `write` that it found.
        """

        def hear(text: str) -> None:
            if not self.running:
                self.hear_text("stderr", text)

        is_tapped = self._remove_late_tap is not None
        if not (self.running or self._is_closed or is_tapped):
            self._remove_late_tap = tap(sys.stderr, "write", hear)
            self._taps.callback(self._remove_late_tap)

    def hear_text(self, name: str, text: str) -> None:
        """Add printed text to the latest run. `name` is "stdout" or "stderr"."""
        if isinstance(text, str) and not self._deaf_depth:
            self.run.outputs.write(name, text)

    def hear_display(self, data: dict[str, Any], *args: Any, **options: Any) -> None:
        """Add a display or a cell's result to the running cell. `data` is by MIME type."""
        if self.running and not self._deaf_depth and isinstance(data, dict):
            kept = {mime: _bounded(mime, value) for mime, value in data.items()}
            self.run.size += sum(len(v) for v in kept.values() if isinstance(v, str | bytes))
            self.run.outputs.display(kept, *args, **options)

    def hear_clear(self, *_: Any, **__: Any) -> None:
        if self.running:
            self.run.outputs.clear()

    def hear_error(self, _kind: object, error: object, *_: object) -> None:
        """Add an exception to the running cell's outputs, unless it is one of our own."""
        if self.running and isinstance(error, BaseException) and not isinstance(error, CosmosError):
            self.run.outputs.error(error)


def _bounded(mime: str, value: object) -> object:
    """Return one form of a display, without its middle if it is a long text."""
    if isinstance(value, str) and mime.startswith("text/"):
        return cut_middle(value, MAX_HTML if mime == "text/html" else MAX_TEXT)
    return value

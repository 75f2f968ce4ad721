"""Remembers the cells that the user runs. It loads with the extension, so it imports little."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ..errors import CosmosError
from .printed import Printed, format_error

if TYPE_CHECKING:
    from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

_MAX_CELLS = 30
_PRINTED_PER_CELL = 1500
_OUR_MAGICS = ("%%auggie", "%auggie", "%load_ext cosmos_notebook")


@dataclass
class CellRun:
    mark: int
    code: str
    printed: Printed
    cell_id: str | None = None
    count: int | None = None
    traceback: str = ""


class CellLog:
    """`mark` counts executions, and `running` says whether one is under way.

    The main thread owns it.
    """

    def __init__(self, shell: InteractiveShell) -> None:
        self.mark = 1
        self.running = True  # The cell that loads us.
        self.runs: deque[CellRun] = deque(maxlen=_MAX_CELLS)
        self.after_cell: Callable[[], None] = lambda: None
        self._shell = shell
        self._first_marks: dict[str | None, int] = {}
        self._open: list[tuple[CellRun, Callable[[], None]]] = []
        shell.events.register("pre_run_cell", self._begin)
        shell.events.register("post_run_cell", self._end)
        last = shell.last_execution_result
        if last and last.info and not last.success:  # People load us to ask about this error.
            cell_id = getattr(last.info, "cell_id", None)  # IPython 7 has none.
            self._keep(CellRun(1, last.info.raw_cell or "", Printed(0), cell_id), last)

    def close(self) -> None:
        self._shell.events.unregister("pre_run_cell", self._begin)
        self._shell.events.unregister("post_run_cell", self._end)
        while self._open:
            self._open.pop()[1]()

    @property
    def cell_id(self) -> str | None:
        """From the request, because we have not seen the start of the cell that loads us."""
        metadata = self._metadata
        cell_id = metadata.get("cellId") or metadata.get("colab", {}).get("cell_id")
        return str(cell_id) if cell_id else None

    @property
    def _metadata(self) -> dict[str, Any]:
        kernel = getattr(self._shell, "kernel", None)
        return dict(kernel.get_parent("shell").get("metadata", {})) if kernel else {}

    def is_above(self, run: CellRun, cell_id: str | None) -> bool:
        """A kernel cannot see the notebook, so this goes by when each cell first ran."""
        first_marks = self._first_marks
        return first_marks.get(run.cell_id, run.mark) < first_marks.get(cell_id, self.mark + 1)

    def since(self, mark: int) -> list[CellRun]:
        return [run for run in self.runs if run.mark > mark]

    def _begin(self, info: ExecutionInfo) -> None:
        if not self._open:  # Else a cell is running another, as %run does with a notebook.
            self.mark += 1
            self.running = True
            self._forget({self.cell_id, *self._metadata.get("deletedCells", ())} - {None})
            if self.cell_id:
                self._first_marks.setdefault(self.cell_id, self.mark)
        run = CellRun(self.mark, info.raw_cell or "", Printed(_PRINTED_PER_CELL), self.cell_id)
        self._open.append((run, _tee(sys.stdout, run.printed)))

    def _end(self, result: ExecutionResult | None) -> None:
        if self._open:
            run, stop_listening = self._open.pop()
            stop_listening()
            if result and not run.code.lstrip().startswith(_OUR_MAGICS):
                self._keep(run, result)
        if not self._open:
            self.running = False
            self.after_cell()

    def _forget(self, cell_ids: set[str | None]) -> None:
        """An error in a cell that has since been mended or deleted is no longer news."""
        self.runs = deque((r for r in self.runs if r.cell_id not in cell_ids), _MAX_CELLS)

    def _keep(self, run: CellRun, result: ExecutionResult) -> None:
        run.count = result.execution_count
        error = result.error_before_exec or result.error_in_exec
        if isinstance(error, Exception) and not isinstance(error, CosmosError):
            run.traceback = format_error(error)
        self.runs.append(run)


def _tee(stream: Any, printed: Printed) -> Callable[[], None]:
    """Copy what is written to a stream, as IPython's own history does."""
    original = stream.write

    def write(text: str) -> Any:
        if isinstance(text, str):
            printed.write(text)
        return original(text)

    try:
        stream.write = write
    except AttributeError:
        return lambda: None
    return lambda: setattr(stream, "write", original)

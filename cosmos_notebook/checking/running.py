"""Runs cells in a new kernel with nbclient, up to the first that fails."""

import asyncio
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..document.cells import Cell
from ..errors import MapFailed, SetupError, TurnFailed
from ..jobs.interrupts import interrupts_held
from ..outputs.collecting import Output
from ..text import one_line, without_controls
from .launching import KernelLaunch, kernel_for

DEFAULT_SECONDS = 600.0
_POLL_SECONDS = 0.05
# The errors of a turn or a map that could not be replayed. Its cell is skipped.
_NOT_REPLAYED = (TurnFailed.__name__, MapFailed.__name__)


@dataclass(frozen=True)
class CellFailure:
    """Why a run stopped early."""

    cell: Cell | None  # None if the time was up before the first began.
    message: str
    error: str = ""  # The exception's name, if there was one.
    traceback: str = ""


@dataclass
class CleanRun:
    """What became of each cell in the new kernel."""

    outputs: dict[Cell, list[Output]] = field(default_factory=dict)  # Of those that succeeded.
    seconds: dict[Cell, float] = field(default_factory=dict)
    skipped: dict[Cell, str] = field(default_factory=dict)  # With the reason.
    failure: CellFailure | None = None


def run_cells(
    cells: Sequence[Cell],
    tags: Mapping[Cell, Sequence[str]],
    launch: KernelLaunch,
    limit: float,
    on_cell: Callable[[Cell], None],
) -> CleanRun:
    """Run the cells in a new kernel for at most `limit` seconds, and wait for the end.

    The work has a thread of its own, since the caller's may be inside a kernel's event loop.
    `on_cell` is called on the caller's thread when a new cell is seen to be running. An interrupt
    ends the kernel before it is raised.
    """
    runner = _Runner(cells, tags, launch, limit)
    announced = None
    with ThreadPoolExecutor(1, "cosmos-check") as pool:
        try:
            work = pool.submit(lambda: asyncio.run(runner.run_all()))
            while not wait([work], _POLL_SECONDS).done:
                current = runner.current
                if current and current is not announced:
                    on_cell(current)
                    announced = current
        finally:
            with interrupts_held():
                runner.stopped.set()
                pool.shutdown()
    return work.result()


class _Runner:
    """Does one run. Its own thread owns it, and the caller's reads `current` and sets `stopped`."""

    def __init__(
        self,
        cells: Sequence[Cell],
        tags: Mapping[Cell, Sequence[str]],
        launch: KernelLaunch,
        limit: float,
    ) -> None:
        self.current: Cell | None = None  # The cell that is running.
        self.stopped = threading.Event()
        self._cells = cells
        self._tags = tags
        self._launch = launch
        self._limit = limit
        self._run = CleanRun()
        self._reply: dict[str, Any] = {}  # The content of the kernel's reply to the latest cell.

    async def run_all(self) -> CleanRun:
        """Start the kernel, run the cells in it, and shut it down."""
        from nbclient import NotebookClient
        from nbformat import from_dict

        nodes = [{"cell_type": "code", "source": c.source, "metadata": {}} for c in self._cells]
        notebook = from_dict({"cells": nodes, "metadata": {}})
        async with kernel_for(self._launch) as manager:
            client = NotebookClient(
                notebook, km=manager, allow_errors=True, on_cell_executed=self._note_reply
            )
            try:
                task = asyncio.create_task(self._execute(client))
                if await self._ends_in_time(task):
                    await manager.shutdown_kernel()  # Gently, so that open files are flushed.
            finally:
                if client.kc:
                    client.kc.stop_channels()
        return self._run

    async def _ends_in_time(self, task: asyncio.Task[None]) -> bool:
        """Wait for the task and return True, or return False at the time limit or when stopped.

        In those cases it cancels the task, and notes a failure of the current cell.
        """
        deadline = time.monotonic() + self._limit
        while not self.stopped.is_set() and time.monotonic() < deadline:
            await asyncio.wait([task], timeout=_POLL_SECONDS)
            if task.done():
                task.result()  # Raises whatever the task raised.
                return True
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task
        message = f"It was still running at the time limit of {self._limit:g} s."
        self._run.failure = CellFailure(self.current, message)
        return False

    async def _execute(self, client: Any) -> None:
        """Connect to the kernel, then run and time each cell until one fails."""
        from nbclient.exceptions import DeadKernelError

        try:
            await client.async_start_new_kernel_client()
        except RuntimeError as error:
            raise SetupError(f"The new kernel did not start: {error}.") from None
        for at, cell in enumerate(self._cells):
            self.current = cell
            node = client.nb.cells[at]
            began = time.monotonic()
            try:
                await client.async_execute_cell(node, at)
            except DeadKernelError:
                self._run.failure = CellFailure(cell, "The kernel died.")
            else:
                self._note_outcome(cell, node.outputs)
            self._run.seconds[cell] = time.monotonic() - began
            if self._run.failure:
                return

    def _note_reply(self, execute_reply: dict[str, Any], **_: object) -> None:
        """Keep the kernel's reply for `_note_outcome`. nbclient calls this after each cell."""
        self._reply = execute_reply["content"]

    def _note_outcome(self, cell: Cell, outputs: list[Output]) -> None:
        """Enter the cell that has just run as a success, as skipped, or as the failure."""
        raised = self._reply if self._reply["status"] != "ok" else _error_among(outputs)
        error = raised.get("ename", "")
        value = without_controls(raised.get("evalue", ""))
        if not raised or "raises-exception" in self._tags[cell]:
            self._run.outputs[cell] = outputs
        elif error in _NOT_REPLAYED:
            self._run.skipped[cell] = one_line(value, 200)
        else:
            traceback = without_controls("\n".join(raised.get("traceback", ())))
            self._run.failure = CellFailure(cell, f"{error}: {value}", error, traceback)


def _error_among(outputs: list[Output]) -> Output:
    """Return the first error that a cell shows, or an empty output if there is none.

    The kernel calls a cell a success if it raised under `%%capture`, or while a figure was drawn.
    """
    return next((each for each in outputs if each["output_type"] == "error"), {})

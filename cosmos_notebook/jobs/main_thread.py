"""Runs a job's steps on the user's thread: in a cell that waits, or between cells."""

import asyncio
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import Any

from ..threads import Inbox
from .pump import Pump

_PUMP_SECONDS = 0.02


class MainThreadExecutor:
    """Any thread may add a step, and the main thread runs it.

    The kernel's event loop also runs while a user's cell awaits. `cell_is_running` keeps our steps
    from running in the middle of such a cell.
    """

    def __init__(
        self,
        kernel: Any = None,
        pump: Pump | None = None,
        cell_is_running: Callable[[], bool] = lambda: True,
    ) -> None:
        self._kernel = kernel
        self._pump = pump
        self._cell_is_running = cell_is_running
        self._steps: Inbox[Callable[[], None]] = Inbox()

    def add(self, step: Callable[[], None]) -> None:
        self._steps.put(step)
        if not self._cell_is_running():
            self.run_between_cells()

    def run_between_cells(self) -> None:
        """If steps are waiting, ask the kernel's event loop to run them."""
        if not self._steps:
            return
        if loop := getattr(self._kernel, "io_loop", None):
            loop.add_callback(self._run_while_idle)

    def serve_until(self, future: Future[Any], timeout: float | None = None) -> None:
        """Block until `future` is done or `timeout` passes, running steps and widget messages."""
        deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
        pump = self._usable_pump()
        future.add_done_callback(lambda _: self._steps.put(lambda: None))  # Wakes the loop below.
        with _running(pump):
            while not future.done() and time.monotonic() < deadline:
                self._run_one(_PUMP_SECONDS)
                if pump:
                    pump.step()

    async def serve_async(self, future: Future[Any]) -> None:
        """Do as `serve_until` for a cell that awaits, and let the event loop run meanwhile."""
        pump = self._usable_pump()
        with _running(pump):
            while not future.done():
                self._run_one(timeout=0)
                if pump:
                    pump.step()
                await asyncio.sleep(0 if self._steps else _PUMP_SECONDS)

    def _usable_pump(self) -> Pump | None:
        return self._pump if self._pump and self._pump.works_here else None

    def _run_one(self, timeout: float) -> None:
        """Run the next step, if one comes within `timeout` seconds."""
        if self._steps.wait(timeout):
            step = self._steps.take()
            step()

    def _run_while_idle(self) -> None:
        """Run one step and schedule the next, unless a cell has begun in the meantime."""
        if self._cell_is_running():
            return
        # An idle kernel ignores interrupts, and the agent's Python may never end by itself.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            with suppress(KeyboardInterrupt):
                self._run_one(timeout=0)
        finally:
            signal.signal(signal.SIGINT, previous)
        self.run_between_cells()


def _running(pump: Pump | None) -> AbstractContextManager[None]:
    return pump.running() if pump else nullcontext()

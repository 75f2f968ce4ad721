"""One piece of work on a conversation, and the loop that it waits in.

A job's state is touched by its own thread alone. Other threads `post` steps to it, and it runs
them, in order, whenever it waits.
"""

from __future__ import annotations

import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from ..errors import AgentTimeout
from ..text import well_formed
from ..threads import Inbox, settle
from ..turns.dialogs import Dialog, DialogReply
from ..turns.turn import Turn

T = TypeVar("T")
_FRAME_SECONDS = 0.08
_TICK_SECONDS = 1.0


class Cancelled(Exception):
    """The user stopped the job."""


class View:
    """Shows a job to the user. This base class shows nothing, and cancels every dialog.

    `show` and `open` are called on the job's thread.
    """

    attended = False  # Somebody is there to answer a dialog.
    outlives_its_cell = False  # It can go on showing the job after the cell has ended.
    job: Job
    # Told of the turn when it has ended, and whenever it is undone or redone.
    on_settled: Callable[[Turn], None] = staticmethod(lambda _: None)

    def show(self, turn: Turn) -> None:
        """Draw the running turn as it is now."""

    def open(self, dialog: Dialog) -> None:
        """Show a dialog until its answer settles."""
        dialog.drop("cancelled")

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        """Show the turn as it ended. This is called once."""

    def amend(self, turn: Turn) -> None:
        """Show a turn again that has changed since it ended."""


class Job:
    """One piece of work, on a thread of its own."""

    def __init__(
        self,
        turn: Turn,
        view: View | None = None,
        main_thread: Callable[[Callable[[], None]], None] = lambda step: step(),
    ) -> None:
        self.turn = turn
        self.view = view or View()
        self.view.job = self
        self.done: Future[Any] = Future()
        # Done once the turn is to be asked, and not replayed.
        self.gone_live: Future[None] = Future()
        self.cancelled = False
        self.ends_quietly = False  # It was stopped, and its cell is not to raise for that.
        self.in_background = False
        self.holds_main_thread = False  # One of its steps is running there now.
        self.cell: str | None = None  # Where it shows, if it goes on in the background.
        self.dialogs: list[Dialog] = []
        self.on_tick: Callable[[], None] = lambda: None  # Called once a second while it waits.
        self.on_steer: Callable[[], None] = lambda: None  # Called when `unsent_steers` has grown.
        self.unsent_steers: deque[str] = deque()
        self._main_thread = main_thread  # Takes work that touches the user's objects.
        self._inbox: Inbox[Callable[[], object]] = Inbox()
        self._painted_at = self._ticked_at = time.monotonic()
        self._needs_paint = True

    def post(self, step: Callable[[], object]) -> None:
        """Have the job's thread run a step when it next waits. Any thread may call this."""
        self._inbox.put(step)

    def cancel(self) -> None:
        """Make the job's present or next wait raise Cancelled."""
        self.cancelled = True
        self.post(lambda: None)  # Wakes the wait.

    def stop(self, quietly: bool) -> None:
        """Cancel the job. With `quietly`, its cell does not raise for that."""
        self.ends_quietly = quietly
        self.cancel()

    def end_early(self, why: BaseException) -> None:
        """Mark the turn as stopped or failed, unless it already has an outcome."""
        if self.turn.status == "running":
            stopped = isinstance(why, Cancelled)
            self.turn.status = "aborted" if stopped else "failed"
            self.turn.error = None if stopped else str(why)

    def steer(self, text: str) -> None:
        """Queue a message from the user for the running turn. Any thread may call this."""
        self.unsent_steers.append(well_formed(text))
        self.post(lambda: self.on_steer())

    def paint_soon(self) -> None:
        """Show the next change without waiting for the frame to end."""
        self._painted_at = 0

    def then(self, future: Future[T], step: Callable[[Future[T]], object]) -> None:
        """Run `step` on the job's thread once `future` is done."""
        future.add_done_callback(lambda _: self.post(lambda: step(future)))

    def on_main(self, work: Callable[[], T]) -> Future[T]:
        """Hand `work` to the main thread, and return the future of its result.

        The future fails with Cancelled if the job ends or is cancelled first, or on an interrupt.
        """
        future: Future[T] = Future()

        def run() -> None:
            try:
                self.holds_main_thread = True
                if self.cancelled or self.done.done():
                    settle(future, Cancelled())
                else:
                    settle(future, work())
            except KeyboardInterrupt:
                self.cancel()
                settle(future, Cancelled())
                raise
            except BaseException as error:
                settle(future, error)
            finally:
                self.holds_main_thread = False

        self._main_thread(run)
        return future

    def open(self, dialog: Dialog) -> None:
        """Show a dialog without waiting, or drop it if nobody could answer it in time."""
        if not self.view.attended:
            dialog.drop("cancelled, because nobody is here to answer")
        elif dialog.seconds_left == 0:
            dialog.drop("expired")
        else:
            self.dialogs.append(dialog)
            self.then(dialog.answer, lambda _: self.dialogs.remove(dialog))
            self._paint()
            self.view.open(dialog)

    def ask(self, dialog: Dialog) -> DialogReply:
        self.open(dialog)
        return self.wait(dialog.answer)

    def drop_dialogs(self) -> None:
        for dialog in self.dialogs:
            dialog.drop("cancelled")

    def wait(self, future: Future[T], timeout: float | None = None, *, firm: bool = False) -> T:
        """Run posted steps until `future` is done. A firm wait goes on when the job is cancelled.

        Time spent on a dialog does not count towards `timeout`.
        """
        arrived: list[object] = []  # Filled by a posted step, so that earlier steps run first.
        self.then(future, arrived.append)
        since = time.monotonic()
        while not arrived:
            if self.cancelled and not firm:
                raise Cancelled
            if self.dialogs:
                since = time.monotonic()
            if timeout is not None and time.monotonic() - since > timeout:
                raise AgentTimeout(
                    f"The agent did not answer within {timeout:g} s. Run `%auggie restart`."
                )
            self._step()
        return future.result()

    def _step(self) -> None:
        """Wait for one posted step and run it. Then expire dialogs, tick and paint, as is due.

        The wait ends early when the next tick, frame or dialog's deadline comes.
        """
        due_times = [self._ticked_at + _TICK_SECONDS]
        if self._needs_paint:
            due_times.append(self._painted_at + _FRAME_SECONDS)
        due_times += [dialog.deadline for dialog in self.dialogs if dialog.deadline]
        has_step = self._inbox.wait(min(due_times) - time.monotonic())
        if has_step:
            step = self._inbox.take()
            self._needs_paint = True
            step()
        now = time.monotonic()
        for dialog in self.dialogs:
            if dialog.seconds_left == 0:
                dialog.drop("expired")
        if now >= self._ticked_at + _TICK_SECONDS:
            self._ticked_at = now
            self._needs_paint = True
            self.on_tick()
        if self._needs_paint and now >= self._painted_at + _FRAME_SECONDS:
            self._paint()

    def _paint(self) -> None:
        self.view.show(self.turn)
        self._painted_at = time.monotonic()
        self._needs_paint = False

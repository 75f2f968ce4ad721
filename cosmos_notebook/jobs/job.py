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
    """Whoever watches a job: here, nobody. `show` and `open` are called on the job's thread."""

    attended = outlives_its_cell = False
    job: Job
    # Told of the turn when it has ended, and whenever it is undone or redone.
    on_settled: Callable[[Turn], None] = staticmethod(lambda _: None)

    def show(self, turn: Turn) -> None:
        """There is nowhere to show it."""

    def open(self, dialog: Dialog) -> None:
        """Show a dialog until its answer settles."""
        dialog.drop("cancelled")

    def close(self, turn: Turn, *, show_error: bool = False) -> None:
        """Called once, with the turn as it ended."""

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
        self.gone_live: Future[None] = Future()
        self.cancelled = False
        self.ends_quietly = False  # It was stopped, and its cell is not to raise for that.
        self.in_background = False
        self.holds_main_thread = False
        self.cell: str | None = None  # Where it shows, if it goes on in the background.
        self.dialogs: list[Dialog] = []
        self.on_tick: Callable[[], None] = lambda: None
        self.on_steer: Callable[[], None] = lambda: None
        self.unsent_steers: deque[str] = deque()
        self._main_thread = main_thread  # Takes work that touches the user's objects.
        self._inbox: Inbox[Callable[[], object]] = Inbox()
        self._painted = self._ticked = time.monotonic()
        self._stale = True

    def post(self, step: Callable[[], object]) -> None:
        self._inbox.put(step)

    def cancel(self) -> None:
        self.cancelled = True
        self.post(lambda: None)

    def stop(self, quietly: bool) -> None:
        self.ends_quietly = quietly
        self.cancel()

    def end_early(self, why: BaseException) -> None:
        """Mark the turn as stopped or failed, unless it already has an outcome."""
        if self.turn.status == "running":
            stopped = isinstance(why, Cancelled)
            self.turn.status = "aborted" if stopped else "failed"
            self.turn.error = None if stopped else str(why)

    def steer(self, text: str) -> None:
        self.unsent_steers.append(well_formed(text))
        self.post(lambda: self.on_steer())

    def paint_soon(self) -> None:
        """Show the next change without waiting for the frame to end."""
        self._painted = 0

    def then(self, future: Future[T], step: Callable[[Future[T]], object]) -> None:
        future.add_done_callback(lambda _: self.post(lambda: step(future)))

    def on_main(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()

        def run() -> None:
            try:
                self.holds_main_thread = True
                settle(future, Cancelled() if self.cancelled or self.done.done() else work())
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
        arrived: list[object] = []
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
        due = [self._ticked + _TICK_SECONDS]
        due += [self._painted + _FRAME_SECONDS] if self._stale else []
        due += [each.deadline for each in self.dialogs if each.deadline]
        if self._inbox.wait(min(due) - time.monotonic()):
            step = self._inbox.take()
            self._stale = True
            step()
        now = time.monotonic()
        for dialog in self.dialogs:
            if dialog.seconds_left == 0:
                dialog.drop("expired")
        if now >= self._ticked + _TICK_SECONDS:
            self._ticked = now
            self._stale = True
            self.on_tick()
        if self._stale and now >= self._painted + _FRAME_SECONDS:
            self._paint()

    def _paint(self) -> None:
        self.view.show(self.turn)
        self._painted = time.monotonic()
        self._stale = False

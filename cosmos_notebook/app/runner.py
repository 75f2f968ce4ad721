"""Runs a cell's work as a job, so that it can ask, wait its turn and be stopped."""

import threading
from collections.abc import Callable, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from ..conversation.conversation import Conversation
from ..errors import Interrupted, UsageError
from ..jobs.interrupts import interrupts_held, one_interrupt_at_a_time
from ..jobs.job import Cancelled, Job, View
from ..masking.known import Masker
from ..turns.turn import Turn
from .screen import Screen

T = TypeVar("T")
_STOP_SECONDS = 0.15  # How long a cell waits for a job that it has cancelled.


@dataclass(frozen=True)
class JobRunner:
    """Submits work to a conversation's queue, and waits for it in the running cell."""

    screen: Screen
    in_agents_code: Set[int]  # The ids of the threads that are now running a tool's Python.
    after_job: Callable[[], None]  # Called whenever a job ends.

    def run(
        self,
        conversation: Conversation,
        turn: Turn,
        work: Callable[[Job], Any],
        *,
        view: Callable[[], View],
        leave_if: Callable[[Job], bool] = lambda _: False,
    ) -> Job:
        """Queue `work` as a job that fills `turn`, wait until it ends, and return the job.

        `view` makes what shows the job's progress.
        If `leave_if(job)` is true, return without waiting, and the job goes on in the background.
        An interrupt stops the job and is not raised: `outcome_of` reports it.
        """
        self._refuse_nesting()
        job = None
        with (
            one_interrupt_at_a_time(in_a_kernel=self.screen.kernel is not None),
            self.screen.quietly(),  # What we print is not logged as the cell's own output.
        ):
            try:
                with interrupts_held():  # Else a job could start that we know nothing of.
                    started = Job(turn, view(), main_thread=conversation.main_thread.add)
                    job = started  # The lambdas use `started`, whose type is never None.
                    conversation.queue.submit(job, lambda: work(started))
                    job.done.add_done_callback(lambda _: self.after_job())
                if leave_if(job):
                    job.in_background = True
                    job.done.add_done_callback(lambda _: _close_view(started, show_error=True))
                else:
                    conversation.main_thread.serve_until(job.done)
            except BaseException as error:
                if not job:
                    raise
                self.stop(job)
                if not isinstance(error, KeyboardInterrupt):
                    raise
            finally:
                if job and not job.in_background:
                    with interrupts_held():
                        _close_view(job, show_error=False)
        return job

    def stop(self, job: Job) -> None:
        """Cancel a job, and wait only briefly for it, so that the cell is soon free.

        The job may go on stopping the agent, and the next job waits for that.
        """
        job.cancel()
        with suppress(TimeoutError, KeyboardInterrupt):
            job.done.exception(timeout=_STOP_SECONDS)  # Only to wait.
        job.end_early(Cancelled())  # Marks its turn as stopped, if it is still running.

    def perform(
        self, conversation: Conversation, work: Callable[[Job], T], doing: str = "Working"
    ) -> T:
        """Run a subcommand's work as a job that leaves no output, and return its result.

        `doing` is the activity that is shown meanwhile.
        """
        job = self.run(
            conversation,
            Turn(activity=doing),
            work,
            view=lambda: self.screen.view(Masker(), quiet=True),
        )
        result: T = outcome_of(job)
        return result

    def _refuse_nesting(self) -> None:
        """Raise if a tool's Python is asking, as its own turn is waiting for it."""
        if threading.get_ident() in self.in_agents_code:
            raise UsageError("The agent's own code cannot start another turn. Do the work here.")


def _close_view(job: Job, *, show_error: bool) -> None:
    """Draw the turn in its final form, and tell whoever listens for that, such as the panel.

    `show_error` is for a job in the background, whose error no cell will raise.
    """
    job.view.close(job.turn, show_error=show_error)
    job.view.on_settled(job.turn)


def outcome_of(job: Job) -> Any:
    """Return a job's result, or raise its error. A job that was stopped raises Interrupted."""
    stopped = not job.done.done() or isinstance(job.done.exception(), Cancelled)
    if stopped:
        raise Interrupted("Stopped. The conversation can go on.") from None
    return job.done.result()

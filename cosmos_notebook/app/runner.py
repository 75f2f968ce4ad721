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
_STOP_SECONDS = 0.15


@dataclass(frozen=True)
class JobRunner:
    """`in_agents_code` are the threads that are running a tool's Python."""

    screen: Screen
    in_agents_code: Set[int]
    after_job: Callable[[], None]

    def run(
        self,
        conversation: Conversation,
        turn: Turn,
        work: Callable[[Job], Any],
        *,
        view: Callable[[], View],
        leave_if: Callable[[Job], bool] = lambda _: False,
    ) -> Job:
        """The cell blocks until the work ends, or until `leave_if` sends it to the background."""
        self._refuse_nesting()
        job = None
        with (
            one_interrupt_at_a_time(in_a_kernel=self.screen.kernel is not None),
            self.screen.quietly(),
        ):
            try:
                with interrupts_held():
                    job = started = Job(turn, view(), conversation.main_thread.add)
                    conversation.queue.submit(job, lambda: work(started))
                    job.done.add_done_callback(lambda _: self.after_job())
                if leave_if(job):
                    job.in_background = True
                    job.done.add_done_callback(lambda _: _close(started, show_error=True))
                else:
                    conversation.main_thread.serve_until(job.done)
            except BaseException as error:
                if job:
                    self.stop(job)
                if not (job and isinstance(error, KeyboardInterrupt)):
                    raise
            finally:
                if job and not job.in_background:
                    with interrupts_held():
                        _close(job, show_error=False)
        return job

    def stop(self, job: Job) -> None:
        """Free the cell quickly. The job goes on stopping the agent, and the next one waits."""
        job.cancel()
        with suppress(TimeoutError, KeyboardInterrupt):
            job.done.exception(_STOP_SECONDS)
        job.end_early(Cancelled())

    def perform(
        self, conversation: Conversation, work: Callable[[Job], T], doing: str = "Working"
    ) -> T:
        """A subcommand's work, which leaves no output of its own."""
        job = self.run(
            conversation,
            Turn(activity=doing),
            work,
            view=lambda: self.screen.view(Masker(), quiet=True),
        )
        result: T = outcome_of(job)
        return result

    def _refuse_nesting(self) -> None:
        if threading.get_ident() in self.in_agents_code:
            raise UsageError("The agent's own code cannot start another turn. Do the work here.")


def _close(job: Job, *, show_error: bool) -> None:
    job.view.close(job.turn, show_error=show_error)
    job.view.on_settled(job.turn)


def outcome_of(job: Job) -> Any:
    stopped = not job.done.done() or isinstance(job.done.exception(), Cancelled)
    if stopped:
        raise Interrupted("Stopped. The conversation can go on.") from None
    return job.done.result()

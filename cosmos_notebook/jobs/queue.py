"""Runs one conversation's jobs, one after another."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from ..threads import settle, spawn
from .job import Job


class JobQueue:
    """The running job and those that wait for it. Any thread may submit one."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []  # In order. It changes only under `_queueing`.
        self.last_used = time.monotonic()
        self._queueing = threading.Lock()

    def submit(self, job: Job, work: Callable[[], Any]) -> None:
        """Run `work` on a thread of its own, after the jobs before it, and settle `job.done`."""

        def run() -> None:
            try:
                for earlier in jobs_ahead:
                    job.turn.activity = "Waiting for an earlier turn of this conversation"
                    job.wait(_when_over(earlier))
                outcome = work()
            except BaseException as error:
                outcome = error
                job.end_early(error)
            job.drop_dialogs()
            self.last_used = time.monotonic()
            with self._queueing:
                self.jobs.remove(job)
            settle(job.done, outcome)

        with self._queueing:
            jobs_ahead = list(self.jobs)
            self.jobs.append(job)
        spawn(run, "turn")


def _when_over(job: Job) -> Future[None]:
    """Return a future that succeeds when the job ends, even if the job fails."""
    over: Future[None] = Future()
    job.done.add_done_callback(lambda _: over.set_result(None))
    return over

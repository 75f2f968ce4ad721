"""What `--bg -o NAME` binds."""

from collections.abc import Generator
from typing import Any

from ..errors import AgentTimeout, TurnFailed
from ..jobs.job import Cancelled, Job
from ..jobs.main_thread import MainThreadExecutor
from ..tools.tool import Ours
from ..turns.turn import Turn


class Handle(Ours):
    """A background turn. It can be awaited. Interrupting a wait leaves the turn running."""

    label = "cosmos_notebook.Handle"

    def __init__(self, job: Job, main_thread: MainThreadExecutor) -> None:
        self._job = job
        self._main_thread = main_thread

    @property
    def turn(self) -> Turn:
        """The turn so far."""
        return self._job.turn

    def done(self) -> bool:
        """Whether the turn has ended, in any way."""
        return self._job.done.done()

    def cancel(self) -> bool:
        """Stop the turn. Returns False if it had already ended."""
        running = not self.done()
        self._job.cancel()
        return running

    def result(self, timeout: float | None = None) -> Any:
        """Wait for the answer, serving the turn's dialogs and kernel calls meanwhile."""
        self._main_thread.serve_until(self._job.done, timeout)
        if not self.done():
            raise AgentTimeout(f"The turn is still running after {timeout:g} s. Wait again.")
        if isinstance(self._job.done.exception(), Cancelled):
            raise TurnFailed("The turn was stopped, so it has no answer.")
        return self._job.done.result()

    def __await__(self) -> Generator[Any, None, Any]:
        yield from self._main_thread.serve_async(self._job.done).__await__()
        return self.result()

    def __repr__(self) -> str:
        return f"<background turn, {self.turn.status}>"

"""Carries steers, the user's messages to a running turn, and says what became of each."""

from concurrent.futures import Future
from functools import partial
from typing import Any

from ...client.connection import Connection
from ...client.fold import TurnFold, listed
from ...errors import CommandRefused
from ...jobs.job import Job
from ...text import one_line
from ...turns.turn import Notice

_MAX_QUOTED = 2000


class Steering:
    """A message is unsent, then on the pipe, then in the agent's queue, and then read.

    The run can end at any of these stages. This lives on the job's thread.
    """

    def __init__(self, job: Job, fold: TurnFold) -> None:
        self._job = job
        self._fold = fold
        self.was_used = False  # Whether any message has been sent in this turn.
        self._on_the_pipe: list[str] = []

    def begin(self, connection: Connection) -> None:
        """Send the steers that are waiting, and from now on each one as it comes."""
        self._job.on_steer = partial(self._send, connection)
        self._send(connection)

    def end(self) -> bool:
        """Stop sending, and warn of each message that was not read.

        Returns whether there was one.
        """
        job = self._job
        job.on_steer = lambda: None
        job.turn.panels.pop("sending", None)
        # A message can be at two stages at once, and the dict drops the repeat.
        unread = dict.fromkeys([*self._fold.queued, *self._on_the_pipe, *job.unsent_steers])
        for text in unread:
            self._warn(f"The turn ended before the agent read: {text}")
        return bool(unread)

    def _send(self, connection: Connection) -> None:
        """Send each unsent message to pi, and show it as being sent until pi replies."""
        job = self._job
        while job.unsent_steers:
            text = job.unsent_steers.popleft()
            self.was_used = True
            self._on_the_pipe.append(text)
            reply = connection.request({"type": "steer", "message": text})
            job.then(reply, partial(self._take_reply, text))
            job.turn.panels["sending"] = listed("Sending", self._on_the_pipe)

    def _take_reply(self, text: str, reply: Future[Any]) -> None:
        """Note that pi has queued or refused a message, so that it is no longer on the pipe."""
        error = reply.exception()
        if isinstance(error, CommandRefused):
            self._warn(f"Not sent: {text} ({error.reason})")
        elif error:  # The agent has died, and the turn is about to end.
            return
        self._on_the_pipe.remove(text)
        self._job.turn.panels["sending"] = listed("Sending", self._on_the_pipe)

    def _warn(self, text: str) -> None:
        self._job.turn.blocks.append(Notice(one_line(text, _MAX_QUOTED), "warning"))

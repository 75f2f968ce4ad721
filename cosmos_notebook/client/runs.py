"""Follows one prompt to its end, for either client."""

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from ..protocol.events import Event
from ..threads import settle
from ..turns.turn import Turn
from .connection import Connection
from .fold import TurnFold


class Run:
    """One prompt. `done` gives its Turn, which stays empty unless it `folds` the events.

    `on_event` hears each event, and None at the end.
    """

    def __init__(
        self,
        command: Mapping[str, Any],
        on_event: Callable[[Event | None], None] | None = None,
        *,
        folds: bool = True,
    ) -> None:
        self.command = command
        self.fold = TurnFold(Turn(prompt=command["message"]))
        self.done: Future[Turn] = Future()
        self.accepted: Future[None] = Future()
        self._on_event = on_event
        self._folds = folds
        if on_event:
            self.done.add_done_callback(lambda _: on_event(None))

    def take(self, event: Event) -> None:
        if self._folds:
            self.fold.apply(event)
        if self._on_event and not self.done.done():
            self._on_event(event)


class RunQueue:
    """Starts runs one after another, so that two threads never share a Turn's events."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._runs: deque[Run] = deque()

    def submit(self, run: Run) -> Run:
        with self._connection.lock:
            self._runs.append(run)
            if len(self._runs) == 1:
                self._start(run)
        return run

    def abandon(self, run: Run) -> bool:
        """Abort a run that its caller has left, so that it spends no more. Says if it did."""
        with self._connection.lock:
            if run.done.cancel() and self._runs and self._runs[0] is run:
                self._connection.request({"type": "abort"})
                return True
            if run.done.cancelled() and run in self._runs:
                self._runs.remove(run)
            return False

    def _start(self, run: Run) -> None:
        connection = self._connection

        def take(event: Event) -> None:
            run.take(event)
            if event.type == "agent_start" and run.done.cancelled():
                connection.request({"type": "abort"})  # The first came before there was a run.

        def end(step: Future[Any]) -> None:
            unsubscribe()
            self._runs.popleft()
            following = self._runs[0] if self._runs else None
            settle(run.done, step.exception() or run.fold.finish())
            if following:
                self._start(following)

        def accepted(reply: Future[Any]) -> None:
            settle(run.accepted, reply.exception())
            (reply if reply.exception() else connection.idle()).add_done_callback(end)

        unsubscribe = connection.subscribe(take)
        connection.request(run.command).add_done_callback(accepted)

"""Follows one prompt to its end, for either client."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any

from ..protocol.events import Event
from .connection import Connection, settle
from .fold import TurnFold
from .turn import Turn


class Run:
    """One prompt. `done` gives its Turn; `on_event` hears each event, and None at the end."""

    def __init__(
        self, command: Mapping[str, Any], on_event: Callable[[Event | None], None] | None = None
    ) -> None:
        self.command = command
        self.fold = TurnFold(Turn(prompt=command["message"]))
        self.done: Future[Turn] = Future()
        self._on_event = on_event
        if on_event:
            self.done.add_done_callback(lambda _: on_event(None))

    def take(self, event: Event) -> None:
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

    def abandon(self, run: Run) -> None:
        """Abort a run that its caller has left, so that it spends no more."""
        with self._connection.lock:
            if not run.done.done() or run.done.cancelled():
                run.done.cancel()
                if self._runs and self._runs[0] is run:
                    self._connection.request({"type": "abort"})
                elif run in self._runs:
                    self._runs.remove(run)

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
            (reply if reply.exception() else connection.idle()).add_done_callback(end)

        unsubscribe = connection.subscribe(take)
        connection.request(run.command).add_done_callback(accepted)

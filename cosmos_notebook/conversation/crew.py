"""Answers one item of a map, on whichever machine runs it."""

from __future__ import annotations

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..client.turn import Turn
from ..errors import CosmosError, SetupError, UsageError
from .answers import AnswerType
from .conversation import Conversation
from .history import History
from .job import Cancelled, Job
from .question import Question, Rules
from .recording import Recording
from .shelf import Stored, Warn

MAP_TITLE = "auggie.map"
MAX_STARTS = 3
_ITEMS_PER_SESSION_FILE = 100
_LINGER_SECONDS = 5


@dataclass
class Item:
    """Plain data, so that any executor can ship it. `nonce` keeps Dask from reusing a result."""

    prompt: str
    returns: Any
    rules: Rules
    options: dict[str, Any]
    nonce: str = ""

    def question(self) -> Question:
        returns = None if self.returns is None else AnswerType(self.returns)
        return Question(self.prompt, self.rules, returns, options=self.options)


@dataclass
class Result:
    """`fatal` marks an error that every other item would have too."""

    value: Any = None
    error: str | None = None
    fatal: bool = False
    asked: bool = True
    cost: float | None = 0.0
    recording: Recording | None = field(default=None, repr=False)


@dataclass
class _Envelope:
    """A shelf that finds nothing, and puts the recording in a result: the caller has the folder."""

    result: Result

    def find(self, prompt: str, question: str, cell: str | None, warn: Warn) -> list[Stored]:
        return []

    def knows_prompt(self, prompt: str, cell: str | None) -> bool:
        return False

    def save(self, prompt: str, recording: Recording, warn: Warn) -> Path | None:
        self.result.recording = recording
        return None


class Crew:
    """Agent processes that are reused from item to item: one for each thread that is asking."""

    def __init__(self, linger: float | None = None) -> None:
        self._linger = linger
        self._idle: list[Conversation] = []
        self._busy: dict[Conversation, Job] = {}
        self._items_done: dict[Conversation, int] = {}
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def answer(self, item: Item, stop: threading.Event | None = None) -> Result:
        result = Result()
        question = replace(item, rules=replace(item.rules, shelf=_Envelope(result))).question()
        with self._lock:
            worker = self._idle.pop() if self._idle else Conversation()
        try:
            for _ in range(MAX_STARTS):
                self._try(worker, question, result, stop)
                agent = worker.link.slot.agent
                died = agent is not None and not agent.alive
                if not (result.error and died) or (stop and stop.is_set()):
                    break
        finally:
            self._release(worker)
        return result

    def interrupt(self) -> None:
        with self._lock:
            for job in self._busy.values():
                job.cancel()

    def close(self) -> None:
        with self._lock:
            idle, self._idle = self._idle, []
            for worker in idle:
                self._items_done.pop(worker, None)
        for worker in idle:
            worker.close()

    def _try(
        self, worker: Conversation, question: Question, result: Result, stop: threading.Event | None
    ) -> None:
        job = Job(Turn(prompt=question.prompt))
        with self._lock:
            self._busy[worker] = job
            done = self._items_done[worker] = self._items_done.get(worker, -1) + 1
        if stop and stop.is_set():
            job.cancel()
        if done % _ITEMS_PER_SESSION_FILE == 0:  # The agent reads its whole file at each rewind.
            worker.continue_with(History())
            worker.link.history.title, worker.link.history.agrees = MAP_TITLE, False
        worker.start_clean()
        result.error, result.fatal = "Stopped.", False
        try:
            with suppress(Cancelled):
                turn = worker.answer(job, question)
                result.value = turn.value if question.returns else turn.text
                result.error = None
        except CosmosError as error:
            result.error, result.fatal = str(error), isinstance(error, SetupError | UsageError)
        cost = job.turn.cost
        result.cost = None if cost is None or result.cost is None else result.cost + cost

    def _release(self, worker: Conversation) -> None:
        with self._lock:
            self._busy.pop(worker, None)
            self._idle.append(worker)
            if self._timer:
                self._timer.cancel()
            if self._linger:
                self._timer = threading.Timer(self._linger, self.close)
                self._timer.daemon = True
                self._timer.start()


_visiting_crew = Crew(linger=_LINGER_SECONDS)


def answer_elsewhere(item: Item) -> Result:
    """What a foreign executor runs. Nobody will close its agents, so they end when left idle."""
    return _visiting_crew.answer(item)

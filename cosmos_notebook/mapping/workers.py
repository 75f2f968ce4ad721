"""Answers one item of a map, on whichever machine runs it."""

import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ..agent.session import AgentSession
from ..agent.session_file import SessionFile
from ..client.turn import Turn
from ..conversation.conversation import Conversation
from ..conversation.question import Question
from ..errors import CosmosError, SetupError, UsageError
from ..jobs.job import Cancelled, Job
from ..recordings.recording import Recording

MAP_TITLE = "auggie.map"
MAX_STARTS = 3
_ITEMS_PER_SESSION_FILE = 100
_LINGER_SECONDS = 5


@dataclass
class Result:
    """`fatal` marks an error that every other item would have too."""

    value: Any = None
    error: str | None = None
    fatal: bool = False
    asked: bool = True
    cost: float | None = 0.0
    recording: Recording | None = field(default=None, repr=False)


class Workers:
    """Agent processes that are reused from item to item: one for each thread that is asking.

    Those threads share this under its lock.
    """

    def __init__(self, linger: float | None = None) -> None:
        self._linger = linger
        self._idle: list[Conversation[AgentSession]] = []
        self._busy: dict[Conversation[AgentSession], Job] = {}
        self._items_done: dict[Conversation[AgentSession], int] = {}
        self._lock = threading.Lock()
        self._timer: threading.Timer | None = None

    def answer(self, question: Question, stop: threading.Event | None = None) -> Result:
        result = Result()
        question = replace(question, store=None, replay="off")  # The caller has the folder.
        with self._lock:
            worker = self._idle.pop() if self._idle else Conversation(AgentSession())
        try:
            for _ in range(MAX_STARTS):
                self._try(worker, question, result, stop)
                agent = worker.agent.supervisor.agent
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
        self,
        worker: Conversation[AgentSession],
        question: Question,
        result: Result,
        stop: threading.Event | None,
    ) -> None:
        job = Job(Turn(prompt=question.prompt))
        with self._lock:
            self._busy[worker] = job
            done = self._items_done[worker] = self._items_done.get(worker, -1) + 1
        if stop and stop.is_set():
            job.cancel()
        if done % _ITEMS_PER_SESSION_FILE == 0:  # The agent reads its whole file at each rewind.
            worker.agent.file = SessionFile(MAP_TITLE)
        worker.continue_with()
        result.error, result.fatal = "Stopped.", False
        try:
            with suppress(Cancelled):
                turn = worker.answer(job, question)
                result.value = turn.text if question.returns is None else turn.value
                result.error, result.recording = None, worker.recording
        except CosmosError as error:
            result.error, result.fatal = str(error), isinstance(error, SetupError | UsageError)
        cost = job.turn.cost
        result.cost = None if cost is None or result.cost is None else result.cost + cost

    def _release(self, worker: Conversation[AgentSession]) -> None:
        with self._lock:
            self._busy.pop(worker, None)
            self._idle.append(worker)
            if self._timer:
                self._timer.cancel()
            if self._linger:
                self._timer = threading.Timer(self._linger, self.close)
                self._timer.daemon = True
                self._timer.start()


# Nobody will close their agents, so those end when left idle.
_visitors = Workers(linger=_LINGER_SECONDS)


def answer_elsewhere(question: Question, _nonce: str) -> Result:
    """What a foreign executor runs. The nonce keeps Dask from reusing a result."""
    return _visitors.answer(question)

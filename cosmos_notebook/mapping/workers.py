"""Answers each item by a turn of an agent, with its tools."""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from ..agent.secrets import masker_for
from ..agent.session import AgentSession
from ..agent.session_file import SessionFile
from ..client.turn import Turn
from ..conversation.conversation import Conversation
from ..conversation.question import Question
from ..errors import CosmosError, SetupError, UsageError
from ..images import picture_of
from ..jobs.job import Cancelled, Job
from ..tools.workspace import Workspace
from .engine import MAP_TITLE, Answer, Result
from .items import Item
from .recorded import are_checkable, said_in

MAX_AGENTS = 64
_ITEMS_PER_SESSION_FILE = 100
# The agent has already tried again after any other failure.
_KINDS_THAT_MATTER = ("key", "model", "balance", "rate", "connection")

Worker = Conversation[AgentSession]


class Workers:
    """Agent processes that are reused from item to item: one for each thread that is asking.

    Those threads share this under its lock.
    """

    patience = 10.0

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._threads = ThreadPoolExecutor(workers, "cosmos-map")
        self._idle: list[Worker] = []
        self._jobs: set[Job] = set()
        self._items_done: dict[Worker, int] = {}
        self._lock = threading.Lock()

    def model(self, template: Question) -> str:
        worker = self._take_worker()
        try:
            name = worker.agent.start(Job(Turn()), template.profile).model
        finally:
            self._idle.append(worker)
        if not name:
            raise worker.agent.process.model_problem
        return name

    def shape(self, items: int) -> tuple[int, int]:
        return 1, self._workers

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        [item] = batch
        job = self._new_job()
        return self._threads.submit(lambda: [self.answer(template, item, job)])

    def answer(self, template: Question, item: Item, job: Job | None = None) -> Result:
        worker = self._take_worker()
        job = job or self._new_job()
        result = Result()
        job.turn.prompt = item.prompt
        worker.agent.failure = None
        try:
            # The caller has the folder, and records.
            question = replace(template, prompt=item.prompt, store=None, replay="off")
            question.images = [*map(picture_of, item.images)]
            question.workspace = Workspace(masker_for(template.profile))
            worker.continue_with()
            result.answer = _answer_of(worker, worker.answer(job, question))
        except Cancelled:
            result.error = "Stopped."
            result.kind = "stopped"
        except CosmosError as error:
            result.error = str(error)
            result.kind = _kind_of(error, worker)
        except (OSError, ValueError) as error:
            result.error = f"Its image cannot be sent: {error}."
        finally:
            with self._lock:
                self._jobs.discard(job)
                self._idle.append(worker)
        result.usage = job.turn.usage
        result.used_tools = any(call.name != "answer" for call in job.turn.tool_calls)
        return result

    def interrupt(self) -> None:
        with self._lock:
            for job in self._jobs:
                job.cancel()

    def close(self) -> None:
        self.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._items_done:
            worker.close()

    def _new_job(self) -> Job:
        with self._lock:
            self._jobs.add(job := Job(Turn()))
        return job

    def _take_worker(self) -> Worker:
        with self._lock:
            worker = self._idle.pop() if self._idle else Conversation(AgentSession())
            done = self._items_done[worker] = self._items_done.get(worker, -1) + 1
        if done % _ITEMS_PER_SESSION_FILE == 0:  # The agent reads its whole file at each rewind.
            worker.agent.continue_in(SessionFile(MAP_TITLE))
        return worker


def _answer_of(worker: Worker, turn: Turn) -> Answer:
    assert worker.latest
    inputs = worker.latest[1].effects.inputs
    said = said_in(turn.tool_calls, turn.text)
    return Answer(turn.model or "", said, inputs, are_checkable(turn.tool_calls))


def _kind_of(error: CosmosError, worker: Worker) -> str:
    agent = worker.agent.supervisor.agent
    failure = worker.agent.failure
    if isinstance(error, SetupError | UsageError):
        return "died" if "exited with code -" in str(error) else "setup"
    if agent and not agent.alive:
        return "died"
    return failure.kind if failure and failure.kind in _KINDS_THAT_MATTER else "other"

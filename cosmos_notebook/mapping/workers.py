"""Answers each item by a turn of an agent, with its tools.

A *worker* is a Conversation with an agent process of its own. A `template` is the Question with
the settings that all items share.
"""

import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from ..agents.choice import new_agent
from ..agents.models import NO_MODEL
from ..agents.secrets import masker_for
from ..conversation.conversation import Conversation
from ..conversation.question import Question
from ..errors import CosmosError, FailureKind, SetupError
from ..jobs.job import Cancelled, Job
from ..tools.answers import said_in
from ..tools.workspace import Attached, Workspace
from ..turns.images import picture_of
from ..turns.turn import Turn
from .engine import MAP_TITLE, ItemAnswer, Result
from .items import Item
from .recorded import are_checkable

MAX_AGENTS = 64
_ITEMS_PER_SESSION_FILE = 100
# The agent has itself tried again after these, so a map need not.
_ALREADY_RETRIED = (FailureKind.OVERLOAD, FailureKind.REQUEST, FailureKind.SILENCE)


class Workers:
    """The `Engine` for agents' turns. It keeps a worker for each thread that is asking.

    Those threads share this under its lock.
    """

    patience = 10.0

    def __init__(self, workers: int) -> None:
        self._workers = workers
        self._threads = ThreadPoolExecutor(workers, "cosmos-map")
        self._idle: list[Conversation] = []
        self._jobs: set[Job] = set()  # Queued or running, so that `interrupt` can cancel them.
        self._times_taken: dict[Conversation, int] = {}  # Has every worker, idle or not.
        self._lock = threading.Lock()

    def model(self, template: Question) -> str:
        """Start a worker's agent, and return the name of the model that it would use."""
        worker = self._take_worker()
        try:
            model = worker.look_at_agent(Job(Turn()), template.profile).model
        finally:
            self._idle.append(worker)
        if not model:
            raise worker.agent.describe().model_problem or SetupError(NO_MODEL)
        return model.full_name

    def shape(self, items: int) -> tuple[int, int]:
        return 1, self._workers

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        """Queue a batch of one item. Its job is made now, so that an interrupt reaches it."""
        [item] = batch
        job = self._new_job()
        return self._threads.submit(lambda: [self.answer(template, item, job)])

    def answer(self, template: Question, item: Item, job: Job | None = None) -> Result:
        """Run one item's turn on this thread, and return its answer or error with its cost."""
        worker = self._take_worker()
        job = job or self._new_job()
        job.turn.prompt = item.prompt
        try:
            result = Result(answer=_run_turn(worker, job, template, item))
        except Cancelled:
            result = Result(error="Stopped.")
        except CosmosError as error:
            result = Result.failed(error)
            if error.kind in _ALREADY_RETRIED:
                result.kind = FailureKind.OTHER  # A map does not try this kind again.
        except (OSError, ValueError) as error:
            result = Result(error=f"Its image cannot be sent: {error}.")
        finally:
            charges = worker.charges_of(job.turn)
            with self._lock:
                self._jobs.discard(job)
                self._idle.append(worker)
        return replace(result, usage=job.turn.usage, charges=charges)

    def interrupt(self) -> None:
        with self._lock:
            for job in self._jobs:
                job.cancel()

    def close(self) -> None:
        self.interrupt()
        self._threads.shutdown(cancel_futures=True)
        for worker in self._times_taken:
            worker.discard()

    def _new_job(self) -> Job:
        job = Job(Turn())
        with self._lock:
            self._jobs.add(job)
        return job

    def _take_worker(self) -> Conversation:
        """Take an idle worker or make a new one. The caller puts it back in `_idle`."""
        with self._lock:
            worker = self._idle.pop() if self._idle else Conversation(new_agent())
            earlier_uses = self._times_taken.get(worker, 0)
            self._times_taken[worker] = earlier_uses + 1
        # Begin a new session file now and then, since the agent reads all of it before each item.
        if earlier_uses % _ITEMS_PER_SESSION_FILE == 0:
            worker.agent.begin_conversation(MAP_TITLE)
        return worker


def _run_turn(worker: Conversation, job: Job, template: Question, item: Item) -> ItemAnswer:
    """Ask a worker one item in a clean conversation, and return the answer as it is recorded."""
    attached = Attached(images=[picture_of(image) for image in item.images])
    # The map itself replays and records, so the worker does neither.
    question = replace(template, prompt=item.prompt, attached=attached, store=None, replay="off")
    worker.continue_from()  # From nothing: it forgets the item before.
    past_turn = worker.answer(job, question, Workspace(masker_for(template.profile)))
    calls = job.turn.tool_calls
    return ItemAnswer(
        model=job.turn.model or "",
        said=said_in(calls, job.turn.text),
        inputs=past_turn.inputs,
        checkable=are_checkable(calls),
    )

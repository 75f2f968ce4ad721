"""Hands batches of items to the user's executor, whose workers may be on other machines.

A `template` is the Question with the settings that all items share. `model_here` and
`answer_batch` run in the executor's workers. Their `_nonce` keeps Dask from reusing a result.
"""

import pickle
import threading
import uuid
from collections.abc import Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any

import cloudpickle

from ..agents.profile import Profile
from ..conversation.question import Question
from ..errors import SetupError
from .engine import Result
from .items import Item
from .requests import Requests
from .workers import Workers

_MAX_BATCHES = 256
_MAX_TURNS_IN_A_BATCH = 8
_MIN_BATCHES_OF_TURNS = 64  # Turns share a batch only where this many batches remain.
_IDLE_SECONDS = 5  # After so long unused, a worker's engines are closed.


class Elsewhere:
    """The `Engine` for an executor. With `plain`, items are plain requests and not agents' turns.

    A batch of plain requests goes all at once, and a batch of turns one after another.
    """

    patience = 10.0

    def __init__(self, executor: Executor, workers: int, *, plain: bool) -> None:
        self._executor = executor
        self._workers = workers
        self._plain = plain

    def model(self, template: Question) -> str:
        """Ask a worker which model would answer, since workers have their own keys and defaults."""
        return self._executor.submit(model_here, Parcel(template), uuid.uuid4().hex).result()

    def shape(self, items: int) -> tuple[int, int]:
        """Return how many items go in a batch, and how many batches may be under way."""
        if self._plain:
            return self._workers, _MAX_BATCHES
        turns = min(_MAX_TURNS_IN_A_BATCH, items // _MIN_BATCHES_OF_TURNS)
        return max(1, turns), _MAX_BATCHES

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        return self._executor.submit(answer_batch, Parcel(template), batch, uuid.uuid4().hex)

    def interrupt(self) -> None:
        """Do nothing, because a batch that has begun runs to its end."""


class Parcel:
    """A question without its API keys, for a process that may not know the notebook's types."""

    def __init__(self, template: Question) -> None:
        servers = tuple(replace(server, key="") for server in template.profile.servers)
        profile = replace(template.profile, servers=servers)
        # It is bytes once the parcel has been through pickle.
        self._content: Question | bytes = replace(template, store=None, profile=profile)

    def __getstate__(self) -> dict[str, Any]:
        """Pack the question as bytes, with its types' definitions. Only `open` unpacks them."""
        if isinstance(self._content, bytes):
            return {"_content": self._content}
        try:
            packed = cloudpickle.dumps(self._content)
        except (TypeError, pickle.PicklingError):
            packed = pickle.dumps(self._content)  # By name, which a forked worker may know.
        return {"_content": packed}

    def open(self) -> Question:
        """Return the question. Call it within a task, where an error cannot break the executor."""
        return _unpacked(self._content) if isinstance(self._content, bytes) else self._content


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Question:
    """Unpickle a question. All batches of a map bring the same one, so the last is cached."""
    try:
        question: Question = pickle.loads(packed)
    except (AttributeError, ImportError) as error:
        raise SetupError(
            f"The executor's workers cannot load the type in `returns`: {error}. Define it in a "
            "module that they can import."
        ) from None
    return question


class _Engines:
    """The engines in one worker process of an executor, each made when it is first needed.

    Nobody will close them, so they end when left idle. The process's threads share this under
    its lock.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._requests: dict[Profile, Requests] = {}
        self._workers: Workers | None = None
        self._running_tasks = 0
        self._timer: threading.Timer | None = None

    def requests(self, profile: Profile) -> Requests:
        """Return the engine for plain requests with this profile. The caller holds the lock."""
        if profile not in self._requests:
            self._requests[profile] = Requests(workers=1, profile=profile, borrowed=None)
        return self._requests[profile]

    def workers(self) -> Workers:
        """Return the engine for agents' turns."""
        with self.lock:
            self._workers = self._workers or Workers(workers=1)
            return self._workers

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep the engines open during a task, and then restart the timer that closes them."""
        with self.lock:
            self._running_tasks += 1
        try:
            yield
        finally:
            with self.lock:
                self._running_tasks -= 1
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(_IDLE_SECONDS, self._close_if_idle)
                self._timer.daemon = True
                self._timer.start()

    def _close_if_idle(self) -> None:
        with self.lock:
            if self._running_tasks:
                return
            while self._requests:
                _, requests = self._requests.popitem()
                requests.close()
            if self._workers:
                self._workers.close()
            self._workers = None


_engines = _Engines()


def model_here(parcel: Parcel, _nonce: str) -> str:
    """Return the name of the model that would answer in this worker."""
    template = parcel.open()
    with _engines.in_use(), _engines.lock:
        return _engines.requests(template.profile).model(template)


def answer_batch(parcel: Parcel, batch: list[Item], _nonce: str) -> list[Result]:
    """Answer a batch in this worker: by agents' turns if it has tools, else by plain requests."""
    template = parcel.open()
    with _engines.in_use():
        if template.tools != "none":
            return [_engines.workers().answer(template, item) for item in batch]
        with _engines.lock:
            futures = [_engines.requests(template.profile).ask(template, [item]) for item in batch]
        return [future.result()[0] for future in futures]  # Each is for a batch of one.

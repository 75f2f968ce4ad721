"""Hands batches of items to the user's executor, whose workers may be on other machines."""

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
_LINGER_SECONDS = 5


class Elsewhere:
    """A batch of plain requests goes all at once, and a batch of turns one after another."""

    patience = 10.0

    def __init__(self, executor: Executor, workers: int, *, plain: bool) -> None:
        self._executor = executor
        self._workers = workers
        self._plain = plain

    def model(self, template: Question) -> str:
        """Workers elsewhere have their own keys and defaults, so one of them is asked."""
        return self._executor.submit(model_here, Parcel(template), uuid.uuid4().hex).result()

    def shape(self, items: int) -> tuple[int, int]:
        turns = max(1, min(_MAX_TURNS_IN_A_BATCH, items // 64))
        return self._workers if self._plain else turns, _MAX_BATCHES

    def ask(self, template: Question, batch: list[Item]) -> Future[list[Result]]:
        return self._executor.submit(answer_batch, Parcel(template), batch, uuid.uuid4().hex)

    def interrupt(self) -> None:
        """A batch that has begun runs to its end."""


class Parcel:
    """A question without its keys, for a process that may never have seen the notebook's types."""

    def __init__(self, template: Question) -> None:
        servers = tuple(replace(server, key="") for server in template.profile.servers)
        profile = replace(template.profile, servers=servers)
        self._content: Question | bytes = replace(template, store=None, profile=profile)

    def __getstate__(self) -> dict[str, Any]:
        if isinstance(self._content, bytes):
            return {"_content": self._content}
        try:
            packed = cloudpickle.dumps(self._content)
        except (TypeError, pickle.PicklingError):
            packed = pickle.dumps(self._content)  # By name, which a forked worker may know.
        return {"_content": packed}

    def open(self) -> Question:
        """Within the task, where an error fails that task and does not break the executor."""
        return _unpacked(self._content) if isinstance(self._content, bytes) else self._content


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> Question:
    try:
        question: Question = pickle.loads(packed)
    except (AttributeError, ImportError) as error:
        raise SetupError(
            f"The executor's workers cannot load the type in `returns`: {error}. Define it in a "
            "module that they can import."
        ) from None
    return question


class _Engines:
    """Those of an executor's worker. Nobody will close them, so they end when left idle.

    Its threads share this under its lock.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._requests: dict[Profile, Requests] = {}
        self._workers: Workers | None = None
        self._users = 0
        self._timer: threading.Timer | None = None

    def requests(self, profile: Profile) -> Requests:
        if profile not in self._requests:
            self._requests[profile] = Requests(1, profile, None)
        return self._requests[profile]

    def workers(self) -> Workers:
        with self.lock:
            self._workers = self._workers or Workers(1)
            return self._workers

    @contextmanager
    def in_use(self) -> Iterator[None]:
        with self.lock:
            self._users += 1
        try:
            yield
        finally:
            with self.lock:
                self._users -= 1
                if self._timer:
                    self._timer.cancel()
                self._timer = threading.Timer(_LINGER_SECONDS, self._close_if_idle)
                self._timer.daemon = True
                self._timer.start()

    def _close_if_idle(self) -> None:
        with self.lock:
            if not self._users:
                while self._requests:
                    self._requests.popitem()[1].close()
                if self._workers:
                    self._workers.close()
                self._workers = None


_engines = _Engines()


def model_here(parcel: Parcel, _nonce: str) -> str:
    template = parcel.open()
    with _engines.in_use(), _engines.lock:
        return _engines.requests(template.profile).model(template)


def answer_batch(parcel: Parcel, batch: list[Item], _nonce: str) -> list[Result]:
    """What the executor runs. The nonce keeps Dask from reusing a result."""
    template = parcel.open()
    with _engines.in_use():
        if template.tools != "none":
            return [_engines.workers().answer(template, item) for item in batch]
        with _engines.lock:
            sent = [_engines.requests(template.profile).ask(template, [item]) for item in batch]
        return [each.result()[0] for each in sent]

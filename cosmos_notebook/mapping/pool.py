"""One question over many rows."""

import os
import sys
from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from tqdm import tqdm

from ..agent.launch import Profile
from ..conversation.question import Question
from ..errors import Interrupted, UsageError
from ..modes import REPLAY_MODES, mode_from_environment
from ..recordings.store import RecordingStore
from ..text import one_line
from .run import MapRun
from .workers import Workers

MAX_WORKERS = 64


class Pool:
    """Each item is `template` with another prompt. Answers are recorded in `folder`."""

    def __init__(self, workers: int, template: Question, folder: Path) -> None:
        if not isinstance(workers, int) or not 1 <= workers <= MAX_WORKERS:
            raise UsageError(f"workers is {workers!r}. Give a number from 1 to {MAX_WORKERS}.")
        if template.approve not in ("auto", "read-only"):
            raise UsageError("Nobody can approve a worker's calls. Use read-only or auto.")
        store = None if template.replay == "off" else RecordingStore(folder, many=True)
        self._template = replace(template, store=store, cell=None, tools="all")
        self._workers = Workers()
        self._threads = ThreadPoolExecutor(workers, "cosmos-map")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every agent process."""
        self._workers.interrupt()
        self._threads.shutdown(cancel_futures=True)
        self._workers.close()

    def map(
        self,
        prompts: Iterable[str],
        *,
        returns: Any = None,
        max_cost: float | None = None,
        fresh: bool = False,
        executor: Executor | None = None,
        progress: bool = True,
    ) -> Any:
        """The answers in order: a list, or for a pandas Series a Series with its index.

        Raises MapFailed, with the partial results, if an item fails or `max_cost` is passed.
        """
        texts = _checked(prompts)
        if executor is not None and not isinstance(executor, Executor):
            raise UsageError("executor must be an Executor. For Dask, use client.get_executor().")
        items = [
            replace(self._template, prompt=text, returns=returns, max_cost=max_cost)
            for text in texts
        ]
        with tqdm(total=len(items), unit="item", file=sys.stdout, disable=not progress) as bar:
            run = MapRun(items, max_cost, bar)
            try:
                run.replay(fresh=fresh)
                run.ask(self._workers, self._threads, executor)
            except KeyboardInterrupt:
                run.stop("Interrupted.")
                self._workers.interrupt()
                run.let_settle()
                raise Interrupted(f"{run.tally()} {run.advice()}") from None
        return run.conclude(prompts)


class AgentPool(Pool):
    """Agent processes that answer prompts side by side, each in a clean conversation.

    They stay warm from one `map` to the next, until `close`. Nobody can approve their tool calls,
    so `approve` is `read-only` or `auto`. Answers are recorded in `cwd`.
    """

    def __init__(
        self,
        workers: int = 4,
        *,
        model: str = "",
        thinking: str = "",
        approve: str = "read-only",
        cwd: str | os.PathLike[str] = "",
    ) -> None:
        profile = Profile(cwd=os.fspath(cwd), model=model, thinking=thinking)
        replay = mode_from_environment("COSMOS_REPLAY", REPLAY_MODES)
        options = {name: v for name, v in (("model", model), ("thinking", thinking)) if v}
        template = Question("", profile, approve=approve, replay=replay, options=options)
        super().__init__(workers, template, profile.folder)


def _checked(prompts: Iterable[str]) -> list[str]:
    if isinstance(prompts, str) or hasattr(prompts, "columns"):
        raise UsageError("map takes one prompt for each item: a list or a Series of text.")
    texts = list(prompts)
    for place, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise UsageError(
                f"Item {place} is {one_line(repr(text))}, and each prompt must be text. "
                "Drop or fill the empty ones first."
            )
    return texts

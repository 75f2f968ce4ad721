"""One question over many rows."""

from __future__ import annotations

import os
import sys
import threading
import uuid
from collections.abc import Iterable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any, Self

from tqdm import tqdm

from ..agent.launch import Profile
from ..client.connection import log
from ..client.turn import Turn
from ..errors import Interrupted, MapFailed, SetupError, UsageError
from ..text import count, dollars, one_line
from .approval import MODES
from .conversation import Conversation, no_recording
from .crew import Crew, Item, Result, answer_elsewhere
from .job import Job
from .question import Rules
from .recordings import Recordings
from .replay import NoReplay

MAX_WORKERS = 64
_SETTLE_SECONDS = 5


class AgentPool:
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
        if not isinstance(workers, int) or not 1 <= workers <= MAX_WORKERS:
            raise UsageError(f"workers is {workers!r}. Give a number from 1 to {MAX_WORKERS}.")
        if approve not in MODES[1:]:
            raise UsageError("Nobody can approve a worker's calls. Use read-only or auto.")
        profile = Profile(cwd=os.fspath(cwd), model=model, thinking=thinking)
        replay = os.environ.get("COSMOS_REPLAY", "").strip().lower() or "auto"
        shelf = None if replay == "off" else Recordings(profile.folder, many=True)
        self._rules = Rules(profile, approve, replay, shelf=shelf)
        self._options: dict[str, Any] = {"model": model, "thinking": thinking}
        self._crew = Crew()
        self._threads = ThreadPoolExecutor(workers, "cosmos-map")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End every agent process."""
        self._crew.interrupt()
        self._threads.shutdown(cancel_futures=True)
        self._crew.close()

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
        rules = replace(self._rules, max_cost=max_cost)
        items = [Item(text, returns, rules, self._options) for text in texts]
        with tqdm(total=len(items), unit="item", file=sys.stdout, disable=not progress) as bar:
            run = _MapRun(items, max_cost, bar)
            try:
                run.replay(fresh=fresh)
                run.ask(self._crew, self._threads, executor)
            except KeyboardInterrupt:
                run.stop("Interrupted.")
                self._crew.interrupt()
                run.finished.wait(_SETTLE_SECONDS)
                raise Interrupted(f"{run.tally()} {run.advice()}") from None
        return run.conclude(prompts)


class _MapRun:
    def __init__(self, items: list[Item], max_cost: float | None, bar: tqdm[Any]) -> None:
        self.finished = threading.Event()
        self._items = items
        self._max_cost = max_cost
        self._bar = bar
        self._results: dict[int, Result] = {}
        self._futures: list[Future[Result]] = []
        self._stopped = threading.Event()
        self._why_stopped = ""
        self._cost: float | None = 0.0
        self._lock = threading.RLock()

    def replay(self, *, fresh: bool) -> None:
        for place, item in enumerate(self._items):
            only = item.rules.replay == "only"
            try:
                if item.rules.shelf and (only or not fresh):
                    turn = Conversation().recall(Job(Turn(item.prompt)), item.question())
                    self._take(place, Result(turn.text if item.returns is None else turn.value))
            except NoReplay as why:
                if only:
                    self._take(place, Result(error=no_recording(why)))

    def ask(self, crew: Crew, threads: Executor, executor: Executor | None) -> None:
        for place, item in enumerate(self._items):
            if place in self._results:
                continue
            if self._stopped.is_set():
                self._take(place, Result(error=f"Not asked. {self._why_stopped}"))
                continue
            if executor:
                future = executor.submit(answer_elsewhere, _for_shipping(item))
            else:
                future = threads.submit(crew.answer, item, self._stopped)
            self._futures.append(future)
            future.add_done_callback(partial(self._collect, place))
        while self._items and not self.finished.wait(0.2):
            self._bar.refresh()

    def stop(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why
        self._stopped.set()
        for future in reversed(list(self._futures)):
            future.cancel()
        if all(future.done() for future in self._futures) and why == "Interrupted.":
            self.finished.set()

    def tally(self) -> str:
        answered = sum(not result.error for result in list(self._results.values()))
        return f"{answered:,} of {count(len(self._items), 'item')} answered."

    def advice(self) -> str:
        recorded = self._items[0].rules.shelf
        return "Run it again to ask only for the rest." if recorded else "Recording is off."

    def conclude(self, prompts: Any) -> Any:
        results = [self._results[place] for place in range(len(self._items))]
        values: Any = [result.value for result in results]
        failures = {place: each.error for place, each in enumerate(results) if each.error}
        if (pandas := sys.modules.get("pandas")) and isinstance(prompts, pandas.Series):
            values = pandas.Series(values, prompts.index, object if failures else None)
        if not failures:
            return values
        if len(failures) == len(results) and (fatal := [r.error for r in results if r.fatal]):
            raise SetupError(fatal[0])
        asked = [(at, why) for at, why in failures.items() if not why.startswith("Not asked")]
        lines = [f"{self._why_stopped} {self.tally()} {self.advice()}".strip()]
        lines += [f"  item {place}: {one_line(why, 300)}" for place, why in asked[:5]]
        lines += ["The error's `results` has the answers, and its `failures` every reason."]
        raise MapFailed("\n".join(lines), values, failures)

    def _collect(self, place: int, future: Future[Result]) -> None:
        if future.cancelled():
            result = Result(error=f"Not asked. {self._why_stopped}")
        elif error := future.exception():
            result = Result(error=f"{type(error).__name__}: {error}")
        else:
            result = future.result()
        item = self._items[place]
        if result.recording and item.rules.shelf:
            item.rules.shelf.save(item.prompt, result.recording, log.warning)
        self._take(place, replace(result, recording=None))

    def _take(self, place: int, result: Result) -> None:
        with self._lock:
            self._results[place] = result
            known = self._cost is not None and result.cost is not None
            self._cost = (self._cost or 0) + (result.cost or 0) if known else None
            self._bar.set_postfix_str(dollars(self._cost), refresh=False)
            self._bar.update(0 if result.error else 1)
            if not self._stopped.is_set():
                if result.fatal:
                    self.stop(one_line(result.error or "", 300))
                elif self._max_cost is not None and (self._cost or 0) > self._max_cost:
                    self.stop(f"Stopped at {dollars(self._cost)}, past max_cost.")
            if len(self._results) == len(self._items):
                self.finished.set()


def _checked(prompts: Iterable[str]) -> list[str]:
    if isinstance(prompts, str) or hasattr(prompts, "columns"):
        raise UsageError("map takes one prompt for each item: a list or a Series of text.")
    texts = list(prompts)
    for place, text in enumerate(texts):
        if not isinstance(text, str) or not text.strip():
            raise UsageError(
                f"Item {place} is {one_line(repr(text))}, and each prompt must be text."
            )
    return texts


def _for_shipping(item: Item) -> Item:
    """Workers elsewhere use their own keys."""
    servers = tuple(replace(server, key="") for server in item.rules.profile.servers)
    rules = replace(item.rules, shelf=None, profile=replace(item.rules.profile, servers=servers))
    return replace(item, rules=rules, nonce=uuid.uuid4().hex)

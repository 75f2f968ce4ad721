"""One call of map: what replays, what is asked, and when to stop."""

from __future__ import annotations

import sys
import threading
import uuid
from concurrent.futures import Executor, Future
from dataclasses import replace
from functools import partial
from typing import Any

from tqdm import tqdm

from ..agent.session import AgentSession
from ..client.connection import log
from ..client.turn import Turn
from ..conversation.conversation import Conversation
from ..conversation.question import Question
from ..errors import MapFailed, SetupError, TurnFailed
from ..jobs.job import Job
from ..text import count, dollars, one_line
from .workers import Result, Workers, answer_elsewhere

_SETTLE_SECONDS = 5


class MapRun:
    """The caller and the workers' threads share this, under its lock."""

    def __init__(self, items: list[Question], max_cost: float | None, bar: tqdm[Any]) -> None:
        self._finished = threading.Event()
        self._items = items
        self._max_cost = max_cost
        self._bar = bar
        self._results: dict[int, Result] = {}
        self._futures: list[Future[Result]] = []
        self._stopped = threading.Event()
        self._why_stopped = ""
        self._replayed = 0
        self._cost: float | None = 0.0
        self._lock = threading.RLock()

    def replay(self, *, fresh: bool) -> None:
        for place, item in enumerate(self._items):
            only = item.replay == "only"
            try:
                if item.store and (only or not fresh):
                    turn = Conversation(AgentSession()).answer(
                        Job(Turn(item.prompt)), replace(item, replay="only")
                    )
                    self._replayed += 1
                    self._take(place, Result(turn.text if item.returns is None else turn.value))
            except TurnFailed as why:
                if only:
                    self._take(place, Result(error=str(why)))

    def ask(self, workers: Workers, threads: Executor, executor: Executor | None) -> None:
        for place, item in enumerate(self._items):
            if place in self._results:
                continue
            if self._stopped.is_set():
                self._take(place, self._not_asked())
                continue
            if executor:
                future = executor.submit(answer_elsewhere, _for_shipping(item), uuid.uuid4().hex)
            else:
                future = threads.submit(workers.answer, item, self._stopped)
            self._futures.append(future)
            future.add_done_callback(partial(self._collect, place))
        while self._items and not self._finished.wait(0.2):
            self._bar.refresh()

    def stop(self, why: str) -> None:
        self._why_stopped = self._why_stopped or why
        self._stopped.set()
        for future in reversed(list(self._futures)):
            future.cancel()

    def let_settle(self) -> None:
        """Give the items that are under way a moment to be recorded."""
        if not all(future.done() for future in self._futures):
            self._finished.wait(_SETTLE_SECONDS)

    def tally(self) -> str:
        answered = sum(not result.error for result in list(self._results.values()))
        return f"{answered:,} of {count(len(self._items), 'item')} answered."

    def advice(self) -> str:
        recorded = self._items[0].store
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
        asked = [(at, why) for at, why in failures.items() if results[at].asked]
        lines = [f"{self._why_stopped} {self.tally()} {self.advice()}".strip()]
        lines += [f"  item {place}: {one_line(why, 300)}" for place, why in asked[:5]]
        lines += ["The error's `results` has the answers, and its `failures` every reason."]
        raise MapFailed("\n".join(lines), values, failures)

    def _not_asked(self) -> Result:
        return Result(error=f"Not asked. {self._why_stopped}", asked=False)

    def _collect(self, place: int, future: Future[Result]) -> None:
        if future.cancelled():
            result = self._not_asked()
        elif error := future.exception():
            result = Result(error=f"{type(error).__name__}: {error}")
        else:
            result = future.result()
        item = self._items[place]
        if result.recording and item.store:
            item.store.save(item.prompt, result.recording, log.warning)
        self._take(place, replace(result, recording=None))

    def _take(self, place: int, result: Result) -> None:
        with self._lock:
            self._results[place] = result
            known = self._cost is not None and result.cost is not None
            self._cost = (self._cost or 0) + (result.cost or 0) if known else None
            replayed = f", {self._replayed:,} replayed" if self._replayed else ""
            self._bar.set_postfix_str(dollars(self._cost) + replayed, refresh=False)
            self._bar.update(0 if result.error else 1)
            if not self._stopped.is_set():
                if result.fatal:
                    self.stop(one_line(result.error or "", 300))
                elif self._max_cost is not None and (self._cost or 0) > self._max_cost:
                    self.stop(f"Stopped at {dollars(self._cost)}, past max_cost.")
            if len(self._results) == len(self._items):
                self._finished.set()


def _for_shipping(item: Question) -> Question:
    """Workers elsewhere use their own keys."""
    servers = tuple(replace(server, key="") for server in item.profile.servers)
    return replace(item, store=None, profile=replace(item.profile, servers=servers))

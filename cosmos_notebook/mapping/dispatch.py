"""Sends a map's items at the right pace, and decides what to try again and when to give up."""

import heapq
import itertools
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass

from ..conversation.question import Question
from ..errors import FailureKind
from ..jobs.interrupts import interrupts_held
from ..threads import Inbox
from ..tools.answers import MAX_ATTEMPTS, explain
from .engine import Engine, Result
from .items import Item
from .pace import MAX_FRUITLESS_PAUSES, MAX_PAUSE, Pace
from .progress import Progress
from .tokens import GROWTH, first_token_limit

_FIRST_WAVE = 4  # Until one is answered, because the key or the model may be wrong.
_MAX_SETBACKS = 3
_MAX_SETBACKS_WHEN_BUSY = 6  # For an overloaded provider that has answered other items.
_PASSING = (FailureKind.DIED, FailureKind.OVERLOAD, FailureKind.CONNECTION)
_OF_THE_ACCOUNT = (FailureKind.KEY, FailureKind.MODEL, FailureKind.BALANCE, FailureKind.QUOTA)
_OF_EVERY_ITEM = (
    *_OF_THE_ACCOUNT,
    FailureKind.CONNECTION,
    FailureKind.OVERLOAD,
    FailureKind.SILENCE,
)
_FAILURES_IN_A_ROW = 5
_TICK_SECONDS = 0.2
_SETTLE_SECONDS = 5


@dataclass(slots=True)
class _Sent:
    batch: list[Item]
    at: float
    tokens: list[float]


class Dispatcher:
    """The caller's thread owns it. Engines only settle the futures that they return.

    `accept` takes an item's answer, and raises if that is no valid value.
    """

    def __init__(
        self,
        engine: Engine,
        template: Question,
        pace: Pace,
        progress: Progress,
        accept: Callable[[Item, Result], None],
    ) -> None:
        self._engine = engine
        self._template = template
        self._pace = pace
        self._progress = progress
        self._accept = accept
        self._waiting: deque[Item] = deque()
        self._later: list[tuple[float, int, Item]] = []
        self._numbers = itertools.count()
        self._under_way: dict[Future[list[Result]], _Sent] = {}
        self._arrived: Inbox[Future[list[Result]]] = Inbox()
        self._opens_at = float("inf")
        self._failures_in_a_row = 0
        self._schema_is_refused = False
        self._has_answered = False
        self._first_token_limit = first_token_limit(template)
        self._tokens_lately = 0

    def run(self, items: list[Item]) -> None:
        self._waiting.extend(items)
        size, most = self._engine.shape(len(items))
        while self._under_way or ((self._waiting or self._later) and not self._progress.stopped):
            if self._progress.stopped:
                self._cancel_unstarted()
            self._take_arrivals(min(_TICK_SECONDS, self._send_what_is_due(size, most)))
            self._progress.show()

    def abandon(self) -> None:
        """Stop what is under way, and keep the answers that come all the same."""
        self._cancel_unstarted()
        self._engine.interrupt()
        deadline = time.monotonic() + _SETTLE_SECONDS
        while self._under_way and time.monotonic() < deadline:
            self._take_arrivals(_TICK_SECONDS)

    def _cancel_unstarted(self) -> None:
        for future in reversed(self._under_way):
            future.cancel()

    def _send_what_is_due(self, size: int, most: int) -> float:
        """Returns the seconds until more may be."""
        while self._later and self._later[0][0] <= time.monotonic():
            self._waiting.appendleft(heapq.heappop(self._later)[2])
        while self._waiting and not self._progress.stopped:
            now = time.monotonic()
            is_open = now >= self._opens_at
            if len(self._under_way) >= (most if is_open else min(most, _FIRST_WAVE)):
                break
            if (wait := self._pace.wait(now, len(self._waiting))) > 0:
                return wait
            number = min(size if is_open and not self._pace.is_limited else 1, len(self._waiting))
            self._send([self._waiting.popleft() for _ in range(number)])
        return _TICK_SECONDS

    def _send(self, batch: list[Item]) -> None:
        for item in batch:
            item.without_schema |= self._schema_is_refused
            item.max_tokens = max(item.max_tokens, self._first_token_limit, self._tokens_lately)
        future = self._engine.ask(self._template, batch)
        sent = _Sent(batch, time.monotonic(), [*map(self._progress.expected_tokens, batch)])
        for tokens in sent.tokens:
            self._pace.sent(sent.at, tokens)
        self._under_way[future] = sent
        self._opens_at = min(self._opens_at, sent.at + self._engine.patience)
        future.add_done_callback(self._arrived.put)

    def _take_arrivals(self, wait: float) -> None:
        if not self._arrived.wait(wait):
            return
        with interrupts_held():
            for _ in range(len(self._arrived)):
                future = self._arrived.take()
                self._take_batch(future, self._under_way.pop(future))

    def _take_batch(self, future: Future[list[Result]], sent: _Sent) -> None:
        if future.cancelled():
            return
        error = future.exception()
        lost = Result(error=f"{type(error).__name__}: {error}") if error else None
        results = [lost] * len(sent.batch) if lost else future.result()
        for item, result, tokens in zip(sent.batch, results, sent.tokens, strict=True):
            self._pace.used_more(result.usage.tokens - tokens if result.usage.tokens else 0)
            self._progress.spend(item, result)
            if result.answer:
                self._take_answer(item, result)
            elif not self._progress.stopped:
                self._take_failure(item, result, sent.at)

    def _take_answer(self, item: Item, result: Result) -> None:
        self._opens_at = self._failures_in_a_row = 0
        self._schema_is_refused |= item.without_schema
        self._has_answered = True
        # Where answers run long, later items need not each be cut off first.
        self._tokens_lately = min(item.max_tokens, 2 * result.usage.output)
        self._pace.answered()
        try:
            self._accept(item, result)
        except Exception as error:  # The user's own validators may raise anything.
            assert result.answer
            said = result.answer.said.get("text")
            why = explain(error)
            if said and len(item.corrections) < 2 * (MAX_ATTEMPTS - 1):
                item.corrections += (said, f"That is not valid:\n{why}\nReply with only the JSON.")
                self._waiting.appendleft(item)
            else:
                self._progress.fail(item, f"No valid answer in {MAX_ATTEMPTS} attempts: {why}")

    def _take_failure(self, item: Item, result: Result, sent: float) -> None:
        kind = result.kind
        now = time.monotonic()
        if kind == FailureKind.RATE:
            self._pace.refused(sent, now, result.retry_after)
            self._waiting.appendleft(item)
            if (result.retry_after or 0) > MAX_PAUSE:
                self._progress.stop(
                    f"The provider takes no requests for {result.retry_after:,.0f} s."
                )
            elif self._pace.fruitless_pauses > MAX_FRUITLESS_PAUSES:
                self._progress.stop(result.error)
        elif kind == FailureKind.CUT_OFF:
            item.max_tokens *= GROWTH
            self._waiting.appendleft(item)
        elif kind == FailureKind.REQUEST and self._template.answer_type and not item.without_schema:
            item.without_schema = True
            self._waiting.appendleft(item)
        elif kind in _PASSING and item.setbacks + 1 < self._most_setbacks(kind):
            item.setbacks += 1
            due = now + item.setbacks**2 / 2
            heapq.heappush(self._later, (due, next(self._numbers), item))
            self._opens_at = self._opens_at and float("inf")
            if kind == FailureKind.CONNECTION and self._opens_at:
                self._count_failure(result)
        else:
            self._progress.fail(item, result.error, fatal=kind == FailureKind.SETUP)
            self._count_failure(result)

    def _most_setbacks(self, kind: FailureKind) -> int:
        is_busy = kind == FailureKind.OVERLOAD and self._has_answered
        return _MAX_SETBACKS_WHEN_BUSY if is_busy else _MAX_SETBACKS

    def _count_failure(self, result: Result) -> None:
        self._failures_in_a_row += result.kind in _OF_EVERY_ITEM
        is_a_first_refusal = result.kind in _OF_THE_ACCOUNT and bool(self._opens_at)
        if result.kind == FailureKind.SETUP or self._failures_in_a_row >= _FAILURES_IN_A_ROW:
            self._progress.stop(result.error)
        elif is_a_first_refusal:
            self._opens_at = float("inf")

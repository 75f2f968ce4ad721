"""Sends a map's items at the right pace, and decides what to try again and when to give up.

The *first wave* is the few items that go before any is answered, because the key or the model may
be wrong. It ends with the first answer, or when the engine's `patience` has run out.
A *setback* is a failure that may pass by itself, so its item is tried again after a delay.
"""

import heapq
import itertools
import math
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import NamedTuple

from ..conversation.question import Question
from ..errors import FailureKind
from ..jobs.interrupts import interrupts_held
from ..text import count
from ..threads import Inbox
from ..tools.answers import MAX_ATTEMPTS, explain
from .engine import Engine, Result
from .items import Item
from .pace import MAX_FRUITLESS_PAUSES, MAX_PAUSE, Pace
from .progress import Progress
from .tokens import GROWTH, first_token_limit

_FIRST_WAVE_SIZE = 4
_MAX_SETBACKS = 3
_MAX_SETBACKS_WHEN_BUSY = 6  # For an overloaded provider that has answered other items.
_SETBACKS = (FailureKind.DIED, FailureKind.OVERLOAD, FailureKind.CONNECTION)
_ACCOUNT_FAILURES = (FailureKind.KEY, FailureKind.MODEL, FailureKind.BALANCE, FailureKind.QUOTA)
# These are not the fault of one item, so the others are likely to fail too.
_GENERAL_FAILURES = (
    *_ACCOUNT_FAILURES,
    FailureKind.CONNECTION,
    FailureKind.OVERLOAD,
    FailureKind.SILENCE,
)
_MAX_GENERAL_FAILURES = 5  # So many with no answer between them stop the map.
_TICK_SECONDS = 0.2
_ABANDON_SECONDS = 5  # How long an interrupted map waits for what is under way.


@dataclass(slots=True)
class _Sent:
    """A batch that is under way."""

    batch: list[Item]
    at: float  # By `time.monotonic`.
    expected_tokens: list[float]  # For each item.


class _Retry(NamedTuple):
    """An item that waits after a setback."""

    due: float  # By `time.monotonic`.
    number: int  # Breaks a tie, since items cannot be compared.
    item: Item


class Dispatcher:
    """Asks an engine for the answers of one map.

    The caller's thread owns it. Engines only settle the futures that they return.
    `template` has the settings that all items share. `accept` takes an item's answer, and raises
    if that is no valid value.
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
        self._waiting: deque[Item] = deque()  # Ready to be sent.
        self._retries: list[_Retry] = []  # A heap, with the one that is due first on top.
        self._retry_numbers = itertools.count()
        self._under_way: dict[Future[list[Result]], _Sent] = {}
        self._arrived: Inbox[Future[list[Result]]] = Inbox()  # Done, but still in `_under_way`.
        self._first_wave_ends = math.inf
        self._general_failures = 0  # Since the last answer.
        self._schema_is_refused = False  # An item was answered once its schema was left out.
        self._has_answered = False
        self._first_token_limit = first_token_limit(template)
        self._recent_token_limit = 0  # What the latest answer's length suggests.

    def run(self, items: list[Item]) -> None:
        """Ask until every item is answered or has failed, or until the map is stopped."""
        self._waiting.extend(items)
        batch_size, max_batches = self._engine.shape(len(items))
        while self._under_way or self._has_more_to_send():
            if self._progress.stop_reason:
                self._cancel_unstarted()
            seconds_until_next = self._send_what_is_due(batch_size, max_batches)
            self._take_arrivals(timeout=min(_TICK_SECONDS, seconds_until_next))
            self._progress.show()

    def abandon(self) -> None:
        """Stop what is under way, and keep the answers that come all the same."""
        self._cancel_unstarted()
        self._engine.interrupt()
        deadline = time.monotonic() + _ABANDON_SECONDS
        while self._under_way and time.monotonic() < deadline:
            self._take_arrivals(timeout=_TICK_SECONDS)

    def _has_more_to_send(self) -> bool:
        return bool(self._waiting or self._retries) and not self._progress.stop_reason

    def _cancel_unstarted(self) -> None:
        for future in reversed(self._under_way):
            future.cancel()

    def _send_what_is_due(self, batch_size: int, max_batches: int) -> float:
        """Send as many batches as the limits allow. Returns the seconds to wait before more."""
        while self._retries and self._retries[0].due <= time.monotonic():
            self._waiting.appendleft(heapq.heappop(self._retries).item)
        while self._waiting and not self._progress.stop_reason:
            now = time.monotonic()
            is_first_wave = now < self._first_wave_ends
            allowed = min(max_batches, _FIRST_WAVE_SIZE) if is_first_wave else max_batches
            if len(self._under_way) >= allowed:
                break
            seconds = self._pace.wait(now, left=len(self._waiting))
            if seconds > 0:
                return seconds
            one_by_one = is_first_wave or self._pace.is_limited
            size = 1 if one_by_one else min(batch_size, len(self._waiting))
            self._send([self._waiting.popleft() for _ in range(size)])
        return _TICK_SECONDS

    def _send(self, batch: list[Item]) -> None:
        """Hand a batch to the engine, with what earlier answers taught about schema and length."""
        token_limit = max(self._first_token_limit, self._recent_token_limit)
        for item in batch:
            item.without_schema |= self._schema_is_refused
            item.max_tokens = max(item.max_tokens, token_limit)
        future = self._engine.ask(self._template, batch)
        now = time.monotonic()
        expected_tokens = [self._progress.expected_tokens(item) for item in batch]
        for tokens in expected_tokens:
            self._pace.sent(now, tokens)
        self._under_way[future] = _Sent(batch, now, expected_tokens)
        self._first_wave_ends = min(self._first_wave_ends, now + self._engine.patience)
        future.add_done_callback(self._arrived.put)

    def _take_arrivals(self, timeout: float) -> None:
        """Wait up to `timeout` seconds for a batch to end, and deal with all that have ended."""
        if not self._arrived.wait(timeout):
            return
        with interrupts_held():  # An interrupt here would lose answers that are paid for.
            for _ in range(len(self._arrived)):
                future = self._arrived.take()
                self._take_batch(future, self._under_way.pop(future))

    def _take_batch(self, future: Future[list[Result]], sent: _Sent) -> None:
        """Count what an ended batch used, and deal with each item's answer or failure."""
        if future.cancelled():
            return
        if error := future.exception():
            results = [Result(error=f"{type(error).__name__}: {error}")] * len(sent.batch)
        else:
            results = future.result()
        for item, result, expected in zip(sent.batch, results, sent.expected_tokens, strict=True):
            if result.usage.tokens:
                self._pace.used_more(result.usage.tokens - expected)
            self._progress.spend(item, result)
            if result.answer:
                self._take_answer(item, result)
            elif not self._progress.stop_reason:
                self._take_failure(item, result, sent.at)

    def _take_answer(self, item: Item, result: Result) -> None:
        """Note that the provider works, and accept the answer if it is valid."""
        self._has_answered = True
        self._first_wave_ends = 0
        self._general_failures = 0
        self._schema_is_refused |= item.without_schema
        # Where answers run long, later items need not each be cut off first.
        self._recent_token_limit = min(item.max_tokens, 2 * result.usage.output)
        self._pace.answered()
        try:
            self._accept(item, result)
        except Exception as error:  # The user's own validators may raise anything.
            self._take_invalid_answer(item, result, why=explain(error))

    def _take_invalid_answer(self, item: Item, result: Result, why: str) -> None:
        """Ask the model to correct its reply. Fail the item if it has no text or attempts left."""
        assert result.answer
        reply = result.answer.said.get("text")
        attempts = 1 + len(item.corrections) // 2  # Each earlier one left two messages.
        if reply and attempts < MAX_ATTEMPTS:
            item.corrections += (reply, f"That is not valid:\n{why}\nReply with only the JSON.")
            self._waiting.appendleft(item)
        else:
            self._progress.fail(item, f"No valid answer in {count(attempts, 'attempt')}: {why}")

    def _take_failure(self, item: Item, result: Result, sent_at: float) -> None:
        """Try an item again in the way that suits its failure, or else give it up."""
        kind = result.kind
        had_a_schema = self._template.answer_type is not None and not item.without_schema
        if kind == FailureKind.RATE:
            self._waiting.appendleft(item)
            self._slow_down(result, sent_at)
        elif kind == FailureKind.CUT_OFF:
            item.max_tokens *= GROWTH
            self._waiting.appendleft(item)
        elif kind == FailureKind.REQUEST and had_a_schema:
            item.without_schema = True  # The server may have no structured output.
            self._waiting.appendleft(item)
        elif kind in _SETBACKS and item.setbacks + 1 < self._max_setbacks(kind):
            self._retry_later(item, result)
        else:
            self._progress.fail(item, result.error, fatal=kind == FailureKind.SETUP)
            self._stop_if_hopeless(result)

    def _slow_down(self, refusal: Result, sent_at: float) -> None:
        """Pause after a rate limit. Stop the map if the pause is too long, or does not help."""
        self._pace.refused(sent_at, time.monotonic(), refusal.retry_after)
        if (refusal.retry_after or 0) > MAX_PAUSE:
            self._progress.stop(f"The provider takes no requests for {refusal.retry_after:,.0f} s.")
        elif self._pace.fruitless_pauses > MAX_FRUITLESS_PAUSES:
            self._progress.stop(refusal.error)

    def _retry_later(self, item: Item, setback: Result) -> None:
        """Queue an item for another try, after a delay that grows with each of its setbacks."""
        item.setbacks += 1
        due = time.monotonic() + item.setbacks**2 / 2
        heapq.heappush(self._retries, _Retry(due, next(self._retry_numbers), item))
        if not self._has_answered:
            self._restart_first_wave()
            if setback.kind == FailureKind.CONNECTION:  # The server may not be there at all.
                self._stop_if_hopeless(setback)

    def _max_setbacks(self, kind: FailureKind) -> int:
        is_busy = kind == FailureKind.OVERLOAD and self._has_answered
        return _MAX_SETBACKS_WHEN_BUSY if is_busy else _MAX_SETBACKS

    def _stop_if_hopeless(self, failure: Result) -> None:
        """Count a failure, and stop the map if no other item is likely to do better.

        Short of that, an account that is refused before any answer keeps to the first wave.
        """
        if failure.kind in _GENERAL_FAILURES:
            self._general_failures += 1
        if failure.kind == FailureKind.SETUP or self._general_failures >= _MAX_GENERAL_FAILURES:
            self._progress.stop(failure.error)
        elif failure.kind in _ACCOUNT_FAILURES and not self._has_answered:
            self._restart_first_wave()

    def _restart_first_wave(self) -> None:
        self._first_wave_ends = math.inf  # The next batch that is sent sets the time anew.

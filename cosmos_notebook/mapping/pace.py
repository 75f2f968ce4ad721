"""When a map may send its next request. It is given the time, and never reads a clock."""

import math
from collections import deque

MAX_FRUITLESS_PAUSES = 8
MAX_PAUSE = 300
_WINDOW = 1.0
_LONGEST_HOLD = 16
_WORTH_TRYING_FASTER = 8  # Seconds of work that are left.


class Pace:
    """Keeps to the user's limits, and to a rate that it learns from refusals.

    A refusal pauses everything. The rate is then what was lately accepted. That holds for a while,
    longer after each refusal, and then doubles each second. The dispatching thread owns this.
    """

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self._per_request = 60 / requests_per_minute if requests_per_minute else 0
        self._per_token = 60 / tokens_per_minute if tokens_per_minute else 0
        self._requests_due = self._tokens_due = self._last_sent = -math.inf
        self._rate = math.inf
        self._hold = 0.25
        self._paused_at = self._resumes = self._speeds_up = -math.inf
        self._sent: deque[float] = deque(maxlen=10_000)
        self._refused: list[float] = []
        self._is_learning = self._may_speed_up = False
        self.fruitless_pauses = 0

    @property
    def is_limited(self) -> bool:
        return bool(self._per_request or self._per_token) or self._rate < 1000

    def wait(self, now: float, left: int) -> float:
        """Seconds until the next request may go, with `left` still to be sent."""
        if now < self._resumes:
            return self._resumes - now
        if self._is_learning:
            self._learn()
        if not self._may_speed_up and now > self._speeds_up:
            self._may_speed_up = left / self._rate > _WORTH_TRYING_FASTER
            self._speeds_up = now
        learnt = self._last_sent + 1 / self._rate_at(now)
        return max(0, self._requests_due - now, self._tokens_due - now, learnt - now)

    def sent(self, now: float, tokens: float) -> None:
        self._requests_due = now + self._per_request
        self._tokens_due = max(self._tokens_due, now) + tokens * self._per_token
        self._last_sent = now
        self._sent.append(now)

    def used_more(self, tokens: float) -> None:
        """Than was expected when its request was sent. It may be less than none."""
        self._tokens_due += tokens * self._per_token

    def answered(self) -> None:
        self.fruitless_pauses = 0

    def refused(self, sent: float, now: float, retry_after: float | None) -> None:
        """Refusals of requests that were sent before a pause all belong to that pause."""
        if sent > self._paused_at:
            self._paused_at = now
            self._is_learning = True
            self.fruitless_pauses += 1
        elif not self._is_learning:
            return
        self._refused.append(sent)
        backoff = min(30, 2 ** (self.fruitless_pauses - 2)) if self.fruitless_pauses > 2 else 0
        self._resumes = max(self._resumes, self._paused_at + backoff, now + (retry_after or 1))

    def _rate_at(self, now: float) -> float:
        doublings = min(30, now - self._speeds_up) if self._may_speed_up else 0
        return self._rate * math.pow(2, max(0, doublings))

    def _learn(self) -> None:
        since = min(self._refused) - _WINDOW
        accepted = sum(at > since for at in self._sent) - len(self._refused)
        lately = 0.96 * accepted / _WINDOW
        if self._may_speed_up or self._rate == math.inf:
            self._rate = max(lately, 1 if self._rate == math.inf else self._rate / 2)
        else:  # The rate that it held was too high.
            self._rate = max(min(lately, 0.9 * self._rate), self._rate / 2, 0.1)
        self._hold = min(4 * self._hold, _LONGEST_HOLD)
        self._speeds_up = self._resumes + self._hold
        self._may_speed_up = False
        self._refused = []
        self._is_learning = False
        self._sent.clear()

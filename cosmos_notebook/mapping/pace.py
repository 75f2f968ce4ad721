"""When a map may send its next request. It is given the time, and never reads a clock.

Times are in seconds, and a rate is in requests a second. A *refusal* is the provider's reply that
its rate limit is reached.
"""

import math
from collections import deque

MAX_FRUITLESS_PAUSES = 8
MAX_PAUSE = 300
_MAX_BACKOFF = 30
_MAX_DOUBLINGS = 30
_WINDOW = 1.0  # How far before the first refusal the accepted requests are counted.
_SAFETY_MARGIN = 0.96  # The share of the accepted rate that is then used.
_SLOWDOWN = 0.9  # A held rate that is refused falls to at most this share.
_MIN_RATE = 0.1
_UNLIMITED_RATE = 1000  # A rate this high counts as no limit.
_HOLD_GROWTH = 4
_LONGEST_HOLD = 16
_WORTH_TRYING_FASTER = 8  # Seconds of work that are left.


class Pace:
    """Keeps to the user's limits, and to a rate that it learns from refusals.

    A refusal pauses everything. The rate is then what was lately accepted. That holds for a while,
    longer after each refusal, and then doubles each second. The dispatching thread owns this.
    """

    def __init__(self, requests_per_minute: float | None, tokens_per_minute: float | None) -> None:
        self.fruitless_pauses = 0  # Pauses since the last answer.

        # The user's limits, and when each allows the next request.
        self._seconds_per_request = 60 / requests_per_minute if requests_per_minute else 0
        self._seconds_per_token = 60 / tokens_per_minute if tokens_per_minute else 0
        self._requests_allow_at = -math.inf
        self._tokens_allow_at = -math.inf

        # The latest pause.
        self._paused_at = -math.inf
        self._resumes_at = -math.inf
        self._must_learn = False  # The rate has not yet been set from this pause's refusals.
        self._send_times: deque[float] = deque(maxlen=10_000)  # Since the rate was last set.
        self._refused_send_times: list[float] = []

        # The learnt rate.
        self._rate = math.inf
        self._last_sent_at = -math.inf
        self._hold_seconds = 0.25
        self._hold_ends_at = -math.inf
        self._is_speeding_up = False  # The rate has been doubling since `_hold_ends_at`.

    @property
    def is_limited(self) -> bool:
        """Whether the user or the provider limits the rate."""
        has_users_limit = bool(self._seconds_per_request or self._seconds_per_token)
        return has_users_limit or self._rate < _UNLIMITED_RATE

    def wait(self, now: float, left: int) -> float:
        """Return the seconds until the next request may go, with `left` still to be sent.

        This is also where a pause or a hold is seen to have ended, and the rate changes.
        """
        if now < self._resumes_at:
            return self._resumes_at - now
        if self._must_learn:
            self._learn_rate()
        if not self._is_speeding_up and now > self._hold_ends_at:
            # Near the end, another pause would cost more than a higher rate could save.
            self._is_speeding_up = left / self._rate > _WORTH_TRYING_FASTER
            self._hold_ends_at = now
        rate_allows_at = self._last_sent_at + 1 / self._rate_at(now)
        allowed_at = max(self._requests_allow_at, self._tokens_allow_at, rate_allows_at)
        return max(0, allowed_at - now)

    def sent(self, now: float, tokens: float) -> None:
        """Count a request that has just gone, and the tokens that it is expected to use."""
        self._requests_allow_at = now + self._seconds_per_request
        self._tokens_allow_at = max(self._tokens_allow_at, now) + tokens * self._seconds_per_token
        self._last_sent_at = now
        self._send_times.append(now)

    def used_more(self, tokens: float) -> None:
        """Count the tokens that a request used beyond those expected. It may be negative."""
        self._tokens_allow_at += tokens * self._seconds_per_token

    def answered(self) -> None:
        self.fruitless_pauses = 0

    def refused(self, sent_at: float, now: float, retry_after: float | None) -> None:
        """Begin a pause after a refusal, or lengthen the present one.

        Refusals of requests that were sent before a pause all belong to that pause.
        """
        if sent_at > self._paused_at:
            self._paused_at = now
            self._must_learn = True
            self.fruitless_pauses += 1
        elif not self._must_learn:  # Its pause is already over.
            return
        self._refused_send_times.append(sent_at)
        provider_allows_at = now + (retry_after or 1)
        backoff_ends_at = self._paused_at + self._backoff()
        self._resumes_at = max(self._resumes_at, backoff_ends_at, provider_allows_at)

    def _backoff(self) -> float:
        """Return a pause's least length: nothing for two in a row, then 2, 4, 8… seconds."""
        if self.fruitless_pauses <= 2:
            return 0
        return min(_MAX_BACKOFF, math.pow(2, self.fruitless_pauses - 2))

    def _rate_at(self, now: float) -> float:
        """Return the learnt rate, doubled for each second of speeding up."""
        if not self._is_speeding_up:
            return self._rate
        doublings = min(_MAX_DOUBLINGS, max(0, now - self._hold_ends_at))
        return self._rate * math.pow(2, doublings)

    def _learn_rate(self) -> None:
        """Set the rate from the pause that has just ended, and hold it longer than the last."""
        self._rate = self._rate_after_pause()
        self._hold_seconds = min(_HOLD_GROWTH * self._hold_seconds, _LONGEST_HOLD)
        self._hold_ends_at = self._resumes_at + self._hold_seconds
        self._is_speeding_up = False
        self._must_learn = False
        self._refused_send_times = []
        self._send_times.clear()

    def _rate_after_pause(self) -> float:
        """Return about the rate that the provider accepted just before it refused.

        One pause takes away no more than half of a rate that was learnt before.
        """
        window_start = min(self._refused_send_times) - _WINDOW
        sent = sum(sent_at > window_start for sent_at in self._send_times)
        accepted = sent - len(self._refused_send_times)
        accepted_rate = _SAFETY_MARGIN * accepted / _WINDOW
        if self._rate == math.inf:  # This was the first pause.
            return max(accepted_rate, 1)
        if self._is_speeding_up:
            return max(accepted_rate, self._rate / 2)
        lowered = min(accepted_rate, _SLOWDOWN * self._rate)  # The held rate was too high.
        return max(lowered, self._rate / 2, _MIN_RATE)

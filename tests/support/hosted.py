"""What hosted providers say when they refuse, and a script that mixes it at random."""

import random
import threading
import time
from collections import Counter

from cosmos_notebook.testing import Reply


def gemini_quota(seconds):
    return Reply(
        "You exceeded your current quota, please check your plan and billing details. "
        f"Please retry in {seconds:.3f}s.",
        status=429,
    )


def rate_limit(seconds):
    return Reply(f"Rate limit reached. Please try again in {seconds * 1000:.0f}ms.", status=429)


def throttled(_seconds):
    return Reply("Throttling error: Too many tokens, please wait before trying again.", status=400)


_TOO_LARGE = "Request too large for model on tokens per minute (TPM): Limit 8000, Requested 34041"
LIMITS = [gemini_quota, rate_limit, throttled]
TOO_LARGE = [Reply(_TOO_LARGE, status=413), Reply(_TOO_LARGE, status=429)]
PASSING = [
    Reply("This model is currently experiencing high demand.", status=503),
    Reply('{"type":"error","error":{"type":"api_error","message":"Internal"}}', status=500),
]
OF_THE_ACCOUNT = [
    (Reply("insufficient_quota: check your plan and billing details.", status=429), "no credit"),
    (Reply("You're out of extra usage.", status=400), "no credit"),
    (Reply("model_not_found: this project may not use it.", status=403), "does not know the model"),
]
_WORDINGS = ["%s", "<think>Is it 7?</think>%s", "```json\n%s\n```", "Here it is: %s"]


class MixedProvider:
    """Answers each number with itself, at most `quota` times in each period of `seconds`.

    One row in 50 is too large for good, and one try in 20 meets an error that passes.
    """

    def __init__(self, rows, quota, seconds, seed=1):
        self.expected = [None if n % 50 == 7 else n for n in range(rows)]
        answerable = rows - self.expected.count(None)
        self.least_seconds = (answerable - 1) // quota * seconds
        self.began = None
        self.tries = Counter()
        self._quota = quota
        self._seconds = seconds
        self._seed = seed
        self._served = Counter()
        self._lock = threading.Lock()

    def reply_to(self, prompt):
        number = int(prompt)
        with self._lock:
            self.began = self.began or time.monotonic()
            period, into = divmod(time.monotonic() - self.began, self._seconds)
            if self.expected[number] is None:
                self.tries[number] += 1
                return random.Random(number).choice(TOO_LARGE)
            if self._served[period] >= self._quota:
                return random.Random(number).choice(LIMITS)(self._seconds - into)
            self.tries[number] += 1
            chance = random.Random(f"{self._seed} {number} {self.tries[number]}")
            if chance.random() < 0.05:
                return chance.choice(PASSING)
            self._served[period] += 1
            return Reply(chance.choice(_WORDINGS) % f'{{"value": {number}}}', chunk=100)

"""A provider's error as one plain sentence, with the next step."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ..errors import FailureKind, TurnFailed
from ..masking.patterns import mask_secrets
from ..text import one_line

_QUOTED_UP_TO = 60
_WAIT = r"(?:(?:retry|try again) (?:in|after) |retryDelay\W+)((?:\d+(?:\.\d+)? ?(?:ms|[hms]))+)"
_SECONDS_IN = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
# The first that fits. A 429 may mean any of the first five, and a full context is often a 400.
_KINDS = (
    (FailureKind.TOO_LARGE, r"^413|request.too.large"),
    # Gemini names a short wait even when the quota is the day's, or none at all.
    (FailureKind.QUOTA, r"quotaId\W+\w*PerDay|quota exceeded for metric\S* \S+ limit: 0\b"),
    (FailureKind.RATE, rf"^429[\s\S]*{_WAIT}|throttling ?(?:error|exception)"),
    (
        FailureKind.BALANCE,
        r"^402|credit balance|billing details|out of (?:extra usage|budget|credits)"
        r"|insufficient.(?:quota|funds|balance|credits)",
    ),
    (FailureKind.QUOTA, r"usage.?limit|reached (?:your monthly|today's)"),
    (FailureKind.MODEL, r"model_not_found|not have access to (?:the )?model"),
    (
        FailureKind.KEY,
        r"^40[13]|(?:invalid|incorrect|no) (?:x-)?api.key|unauthorized|api key not valid",
    ),
    (FailureKind.RATE, r"^429|rate.?limit|too many requests|too many tokens, please wait"),
    (FailureKind.LENGTH, r"context.(?:length|window|size)|prompt is too long|too many tokens"),
    (FailureKind.MODEL, r"^404|model.{0,80}(?:not found|does not exist)|(?:unknown|invalid) model"),
    (
        FailureKind.CONNECTION,
        r"connection error|fetch failed|econn|enotfound|timed out|unable to make request",
    ),
    (FailureKind.OVERLOAD, r'^5\d\d|overloaded|high demand|service unavailable|^ .*"api_error"'),
    (FailureKind.REQUEST, r"^4(?:00|22)|^ validation error"),
)
_STATUS = re.compile(r'\A\D{0,40}\b(?P<near_start>[45]\d\d)\b|"code\W+(?P<in_json>[45]\d\d)\b')
_SENTENCES = {
    FailureKind.BALANCE: "The account at {provider} has no credit left{words}. "
    "Add some there, or choose another model with `%auggie model`.",
    FailureKind.QUOTA: "The account at {provider} has used up its quota{words}. "
    "Run it again when that renews, or choose another model with `%auggie model`.",
    FailureKind.TOO_LARGE: "This request is larger than {provider} ever takes from this account"
    "{words}. Send less, as after `%auggie compact`, or choose another model with `%auggie model`.",
    FailureKind.KEY: "{provider} refused the key{words}. Run `{new_key}` to give another.",
    FailureKind.RATE: "{provider} is limiting your requests{words}. "
    "Wait a minute, and run it again.",
    FailureKind.LENGTH: "The conversation is too long for {model}{words}. Run `%auggie compact` or "
    "`%auggie new`.",
    FailureKind.MODEL: "{provider} does not know the model {model}{words}. "
    "`%auggie model` picks another.",
    FailureKind.CONNECTION: "Nothing answers at {address}. {revive}, and run it again.",
    FailureKind.OVERLOAD: "{provider} is failing or overloaded{words}. "
    "Run it again in a while, or choose another model with `%auggie model`.",
}
_OTHER = "{provider} refused the request{words}. `%auggie doctor` checks the model."


@dataclass(frozen=True)
class Failure:
    """A provider's error, classified and explained."""

    kind: FailureKind
    sentence: str  # For the user: the cause and the next step.
    said: str  # All that the provider said, with secrets masked.
    retry_after: float | None = None  # The seconds that its words ask us to wait.

    def error(self, retry_after: float | None = None) -> TurnFailed:
        """Return the exception to raise, which asks for the longer of the two waits.

        `retry_after` is the wait from the response's header, if it had one.
        """
        wait = max(retry_after or 0, self.retry_after or 0)
        return TurnFailed(self.sentence, kind=self.kind, retry_after=wait or None)


def explain_failure(
    said: str,
    model: str,
    address: str = "",
    *,
    connected: bool = False,
    hint: FailureKind | None = None,
) -> Failure:
    """Classify the error that a provider `said` of a request to `model`, and explain it.

    `address` is the provider's URL. `connected` is true for a server added by `%auggie connect`.
    `hint` is what the agent takes the error for.
    """
    said = mask_secrets(said.strip())
    provider, _, model_id = model.partition("/")
    kind = _kind_of(said, hint)
    words = providers_words(said)
    # Long words are left out where we have a sentence of our own for this kind.
    quoted = len(words) <= _QUOTED_UP_TO or kind not in _SENTENCES
    sentence = _SENTENCES.get(kind, _OTHER).format(
        provider=address if connected else provider,
        model=model_id,
        address=address or provider,
        words=f" ({one_line(words, limit=200)})" if quoted and words else "",
        new_key=f"%auggie connect {address} --key" if connected else f"%auggie login {provider}",
        revive="Start the server" if connected else "Check your network, or start the server",
    )
    return Failure(kind, sentence, said, retry_after=_wait_in(said))


def _kind_of(said: str, hint: FailureKind | None) -> FailureKind:
    """Classify an error by its HTTP status and its words.

    `hint` is what the agent takes it for. The hint wins when no pattern fits, and when it calls a
    bad request a full context.
    """
    status = ""
    if match := _STATUS.search(said):
        status = match["near_start"] or match["in_json"]
    clues = f"{status} {said}"  # So `^429` matches a status, and `^ ` an error that has none.
    fitting = (kind for kind, pattern in _KINDS if re.search(pattern, clues, re.I))
    kind = next(fitting, FailureKind.OTHER)
    if hint and kind == FailureKind.OTHER:
        return hint
    if kind == FailureKind.REQUEST and hint == FailureKind.LENGTH:
        return FailureKind.LENGTH
    return kind


def _wait_in(said: str) -> float | None:
    """Return the seconds that words such as "try again in 1m2.5s" ask us to wait, or None."""
    found = re.search(_WAIT, said, re.I)
    if not found:
        return None
    parts = re.findall(r"([\d.]+) ?(ms|[hms])", found[1].lower())
    return sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)


def providers_words(said: str) -> str:
    """Return an error's message on one line, without the status and the JSON around it."""
    inner: Any = None
    with suppress(ValueError, RecursionError):
        inner = json.JSONDecoder().raw_decode(said, said.index("{"))[0]
    while isinstance(inner, dict):
        inner = inner.get("error") or inner.get("message") or inner.get("detail")
    words = inner if isinstance(inner, str) else re.sub(r"^\d{3}:? ", "", said)
    return " ".join(words.split()).rstrip(".")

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
# In order: an empty balance is often a 429, and a full context a 400.
_KINDS = {
    FailureKind.BALANCE: r"^402|credit balance|billing details"
    r"|insufficient.(?:quota|funds|balance|credits)",
    FailureKind.KEY: r"^40[13]|(?:invalid|incorrect|no) (?:x-)?api.key|unauthorized"
    r"|api key not valid",
    FailureKind.RATE: r"^429|rate.?limit|too many requests",
    FailureKind.LENGTH: r"context.(?:length|window|size)|prompt is too long|too many tokens",
    FailureKind.MODEL: r"^404|model.{0,80}(?:not found|does not exist)|(?:unknown|invalid) model",
    FailureKind.CONNECTION: r"connection error|fetch failed|econn|enotfound|timed out"
    r"|unable to make request",
    FailureKind.OVERLOAD: r"^5\d\d|overloaded",
    FailureKind.REQUEST: r"^4(?:00|22)",
}
_SENTENCES = {
    FailureKind.BALANCE: "The account at {provider} has no credit left{words}. "
    "Add some there, or choose another model with `%auggie model`.",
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
    """`said` is all that the provider said."""

    kind: FailureKind
    sentence: str
    said: str

    def error(self, retry_after: float | None = None) -> TurnFailed:
        return TurnFailed(self.sentence, kind=self.kind, retry_after=retry_after)


def explain_failure(
    said: str, model: str, address: str = "", *, connected: bool = False
) -> Failure:
    """`connected` is for a server from `%auggie connect`."""
    said = mask_secrets(said.strip())
    (provider, _, model_id) = model.partition("/")
    status = re.match(r"\D{0,40}\b([45]\d\d)\b", said)
    clues = f"{status[1] if status else ''} {said}"
    kinds = (kind for kind, pattern in _KINDS.items() if re.search(pattern, clues, re.I))
    kind = next(kinds, FailureKind.OTHER)
    words = providers_words(said)
    quoted = len(words) <= _QUOTED_UP_TO or kind not in _SENTENCES
    sentence = _SENTENCES.get(kind, _OTHER).format(
        provider=address if connected else provider,
        model=model_id,
        address=address or provider,
        words=f" ({one_line(words, 200)})" if quoted and words else "",
        new_key=f"%auggie connect {address} --key" if connected else f"%auggie login {provider}",
        revive="Start the server" if connected else "Check your network, or start the server",
    )
    return Failure(kind, sentence, said)


def providers_words(said: str) -> str:
    """The message inside an error's status and JSON."""
    inner: Any = None
    with suppress(ValueError, RecursionError):
        inner = json.JSONDecoder().raw_decode(said, said.index("{"))[0]
    while isinstance(inner, dict):
        inner = inner.get("error") or inner.get("message") or inner.get("detail")
    words = inner if isinstance(inner, str) else re.sub(r"^\d{3}:? ", "", said)
    return " ".join(words.split()).rstrip(".")

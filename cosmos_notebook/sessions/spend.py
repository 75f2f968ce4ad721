"""The one place that decides an entry's model, tokens and cost."""

import hashlib
from dataclasses import dataclass

from ..turns.usage import Usage
from .entries import Entry, MessageEntry

UNKNOWN = "unknown"
UNSTATED = (
    "unstated_usage"  # The type of an entry for a turn whose agent does not say what it used.
)
COPY_OF = "copyOf"  # On a compaction that we wrote again: the id and time of the one paid for.
_ALWAYS_PAID = ("compaction", "branch_summary", UNSTATED)


@dataclass(frozen=True)
class Spend:
    """One paid request. Copies of it, in a fork or a rebuilt conversation, have the same `id`."""

    id: str
    provider: str
    model_id: str
    usage: Usage
    stated: bool = True

    @property
    def model(self) -> str:
        return f"{self.provider}/{self.model_id}"

    @property
    def tokens(self) -> int:
        return self.usage.tokens

    @property
    def cost(self) -> float | None:
        """US dollars, or None for a model with no price, or a request whose use is not stated."""
        return self.usage.dollars if self.stated else None


def spend_of(entry: Entry) -> Spend | None:
    """What an entry spent, if anything. It names its own model: `model_change` entries mislead."""
    source = entry.message if isinstance(entry, MessageEntry) else entry
    usage = source.get("usage")
    if not isinstance(usage, Usage) and entry.type not in _ALWAYS_PAID:
        return None
    original = entry.get(COPY_OF)
    if original == []:  # An older recording does not say which compaction this repeats.
        return None
    stated = isinstance(usage, Usage)
    usage = usage if isinstance(usage, Usage) else Usage()
    provider = str(source.get("provider") or UNKNOWN)
    model_id = str(source.get("model") or source.get("modelId") or UNKNOWN)
    # A rebuilt message has a new entry id, but keeps its own time and the provider's id.
    own_time = source.get("timestamp") if source is not entry else None
    written = tuple(original) if isinstance(original, list) else (entry.id, entry.timestamp)
    moment = own_time or written
    identity = repr((moment, source.get("responseId"), provider, model_id, usage.tokens))
    spend_id = hashlib.sha256(identity.encode()).hexdigest()[:24]
    return Spend(spend_id, provider, model_id, usage, stated)

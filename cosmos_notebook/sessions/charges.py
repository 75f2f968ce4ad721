"""Entries that say what was paid for, and nothing of what was said."""

import uuid
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any

from ..turns.turn import Turn
from ..turns.usage import Usage
from .entries import Header, typed_entry
from .reading import Session
from .spend import UNSTATED

Charge = dict[str, Any]  # An entry's fields, ready for JSON.
# All that `spend_of` reads, so a charge and its message in the agent's own file count as one.
_OF_A_MESSAGE = ("role", "timestamp", "responseId", "provider", "model", "usage")


def charge_for(model: str, usage: Usage) -> Charge:
    """`model` is a full name, with its provider."""
    provider, slash, model_id = model.partition("/")
    named = {"provider": provider, "model": model_id} if slash else {"model": model}
    if not (usage.tokens or usage.dollars):
        return new_entry(UNSTATED, **named)
    return new_entry("usage", usage=usage.to_wire(), **named)


def charges_of(turn: Turn, *, by_message: bool) -> list[Charge]:
    """Only an agent that keeps sessions says what each of a turn's requests used."""
    if by_message:
        paid = [message.to_wire() for message in turn.messages if message.usage]
        bare = [{name: each[name] for name in _OF_A_MESSAGE if name in each} for each in paid]
        return [new_entry("message", message=each) for each in bare]
    if turn.status == "completed" or turn.usage.tokens or turn.usage.dollars:
        return [charge_for(turn.model or "", turn.usage)]
    return []


def session_of(name: str, charges: Iterable[Charge]) -> Session:
    """It begins now, so a saved session that holds the same spend is older, and is credited."""
    entries = [new_entry("session_info", name=name), *charges]
    return Session(Header(id=name, timestamp=now()), [*map(typed_entry, entries)])


def new_entry(kind: str, **fields: Any) -> dict[str, Any]:
    return {"type": kind, "id": uuid.uuid4().hex[:16], "timestamp": now(), **fields}


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

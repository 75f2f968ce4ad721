"""The lines of a session file."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError

from ..protocol.messages import HasContent, Message
from ..turns.usage import Usage
from ..wire import WireModel


class Header(WireModel):
    """The first line. A file with no `version` is version 1."""

    type: str = "session"
    id: str
    version: int = 1
    timestamp: str | None = None
    cwd: str | None = None
    parent_session: str | None = None


class QueueState(WireModel):
    """auggie-v2's queued messages. These lines lie outside the tree, and the last one wins."""

    type: str = "queue_state"
    items: Any = Field(default_factory=list)


class Entry(WireModel):
    """A node of the tree. One of an unknown type or shape is kept whole as a plain Entry."""

    type: str
    id: str
    parent_id: str | None = None
    timestamp: str | int | float | None = None


class MessageEntry(Entry):
    message: Message


class ModelChange(Entry):
    provider: str
    model_id: str


class ThinkingLevelChange(Entry):
    thinking_level: str


class UsageEntry(Entry):
    provider: str | None = None
    model: str | None = None
    usage: Usage


class BranchSummary(Entry):
    summary: str
    usage: Usage | None = None


class Compaction(BranchSummary):
    first_kept_entry_id: str | None = None
    tokens_before: int | None = None


class CustomMessage(Entry, HasContent):
    custom_type: str


class SessionInfo(Entry):
    name: str | None = None


_TYPES: dict[str, type[Entry]] = {
    "message": MessageEntry,
    "model_change": ModelChange,
    "thinking_level_change": ThinkingLevelChange,
    "usage": UsageEntry,
    "branch_summary": BranchSummary,
    "compaction": Compaction,
    "custom_message": CustomMessage,
    "session_info": SessionInfo,
}


def typed_entry(fields: Mapping[str, Any]) -> Entry:
    """Raises ValidationError only for fields that are no entry at all."""
    try:
        return _TYPES.get(str(fields.get("type")), Entry).model_validate(fields)
    except ValidationError:
        return Entry.model_validate(fields)


def has_odd_shape(entry: Entry) -> bool:
    return entry.type in _TYPES and type(entry) is Entry

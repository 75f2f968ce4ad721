"""Replies to commands, and the data that each carries."""

from typing import Any, Generic, Literal, TypeVar

from pydantic import Field

from ..wire import WireModel
from .messages import Message, Model

Data = TypeVar("Data")


class Response(WireModel, Generic[Data]):
    type: Literal["response"]
    id: str | int | None = None
    command: str | None = None
    success: bool
    data: Data = Field(default=None)  # type: ignore[assignment]
    error: str | None = None


class Accepted(WireModel):
    """`disposition` is started, queued or handled. The cumulative dialect sends none."""

    disposition: str | None = None


class State(WireModel):
    model: Model | None = None
    thinking_level: str | None = None
    is_streaming: bool = False
    is_compacting: bool = False
    steering_mode: str | None = None
    follow_up_mode: str | None = None
    session_file: str | None = None
    session_id: str | None = None
    session_name: str | None = None
    auto_compaction_enabled: bool | None = None
    message_count: int = 0
    pending_message_count: int = 0


class Switched(WireModel):
    """`cancelled` is true where an extension vetoed the change of session."""

    cancelled: bool = False


class Forked(Switched):
    text: str | None = None


class ClearedQueue(WireModel):
    steering: list[Any] = Field(default_factory=list)
    follow_up: list[Any] = Field(default_factory=list)


class CycledModel(WireModel):
    model: Model
    thinking_level: str | None = None


class Models(WireModel):
    models: list[Model]


class Level(WireModel):
    level: str


class Levels(WireModel):
    levels: list[str]


class Compacted(WireModel):
    summary: str = ""
    first_kept_entry_id: str | None = None
    tokens_before: int | None = None


class BashResult(WireModel):
    output: str = ""
    exit_code: int | None = None
    cancelled: bool = False
    truncated: bool = False


class TokenCounts(WireModel):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    total: int = 0


class SessionStats(WireModel):
    session_file: str | None = None
    session_id: str | None = None
    user_messages: int = 0
    assistant_messages: int = 0
    tool_calls: int = 0
    total_messages: int = 0
    tokens: TokenCounts | None = None
    cost: float = 0


class Exported(WireModel):
    path: str


class ForkMessage(WireModel):
    entry_id: str
    text: str


class ForkMessages(WireModel):
    messages: list[ForkMessage]


class Entries(WireModel):
    entries: list[dict[str, Any]]
    leaf_id: str | None = None


class Tree(WireModel):
    tree: list[dict[str, Any]]
    leaf_id: str | None = None


class LastText(WireModel):
    text: str | None = None


class Messages(WireModel):
    messages: list[Message]


class SlashCommand(WireModel):
    name: str
    description: str | None = None
    source: str | None = None


class SlashCommands(WireModel):
    commands: list[SlashCommand]

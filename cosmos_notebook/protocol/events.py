"""What the agent reports as it works."""

from typing import Annotated, Any, Literal

from pydantic import Field, GetPydanticSchema
from pydantic_core import core_schema

from ..wire import WireModel
from .messages import Content, Message, ToolResult

# The cumulative dialect repeats the whole message twice with each delta. Building those copies
# would make a long answer cost its length squared, so they are read as None.
_Snapshot = Annotated[
    None,
    GetPydanticSchema(
        lambda *_: core_schema.with_default_schema(
            core_schema.none_schema(), default=None, on_error="default"
        )
    ),
    Field(exclude=True),
]


class Event(WireModel):
    """Any record that is not a reply to a command."""

    type: str


class UnknownEvent(Event):
    """A record of a new type, or of a known type in a shape that we cannot read."""


class AgentStart(Event):
    type: Literal["agent_start"]


class AgentEnd(Event):
    """One run ended. A retry or a compaction may start another."""

    type: Literal["agent_end"]
    messages: list[Message] = Field(default_factory=list)
    will_retry: bool | None = None


class AgentSettled(Event):
    type: Literal["agent_settled"]
    aborted: bool | None = None


class TurnStart(Event):
    """One model request starts. A `Turn`, in our sense, holds one or more of these."""

    type: Literal["turn_start"]


class TurnEnd(Event):
    type: Literal["turn_end"]
    message: Message | None = None
    tool_results: list[Message] = Field(default_factory=list)


class MessageStart(Event):
    type: Literal["message_start"]
    message: Message


class Delta(WireModel):
    """`text_delta`, `thinking_delta`, `toolcall_delta`, or the start or end of one of those."""

    type: str
    content_index: int = 0
    delta: str | None = None
    tool_call: Content | None = None
    partial: _Snapshot


class MessageUpdate(Event):
    type: Literal["message_update"]
    assistant_message_event: Delta
    message: _Snapshot


class MessageEnd(Event):
    type: Literal["message_end"]
    message: Message


class ToolEvent(Event):
    tool_call_id: str
    tool_name: str = ""


class ToolExecutionStart(ToolEvent):
    type: Literal["tool_execution_start"]
    args: Any = None


class ToolExecutionUpdate(ToolEvent):
    """`partial_result` is all the output so far."""

    type: Literal["tool_execution_update"]
    partial_result: ToolResult | None = None


class ToolExecutionEnd(ToolEvent):
    type: Literal["tool_execution_end"]
    result: ToolResult | None = None
    is_error: bool = False


class QueueUpdate(Event):
    type: Literal["queue_update"]
    steering: list[Any] = Field(default_factory=list)
    follow_up: list[Any] = Field(default_factory=list)


class CompactionStart(Event):
    type: Literal["compaction_start"]
    reason: str | None = None


class CompactionEnd(Event):
    type: Literal["compaction_end"]
    reason: str | None = None
    result: dict[str, Any] | None = None
    aborted: bool = False
    will_retry: bool = False
    error_message: str | None = None


class RetryEvent(Event):
    attempt: int = 0
    max_attempts: int = 0
    delay_ms: float = 0
    error_message: str = ""


class AutoRetryStart(RetryEvent):
    type: Literal["auto_retry_start"]


class AutoRetryEnd(Event):
    type: Literal["auto_retry_end"]
    success: bool = False
    attempt: int = 0
    final_error: str | None = None


class SummarizationRetryScheduled(RetryEvent):
    type: Literal["summarization_retry_scheduled"]


class SummarizationRetryAttemptStart(Event):
    type: Literal["summarization_retry_attempt_start"]
    source: str | None = None


class SummarizationRetryFinished(Event):
    type: Literal["summarization_retry_finished"]


class ExtensionError(Event):
    type: Literal["extension_error"]
    extension_path: str = ""
    event: str = ""
    error: str = ""


class EntryAppended(Event):
    type: Literal["entry_appended"]
    entry: dict[str, Any]


class SessionInfoChanged(Event):
    type: Literal["session_info_changed"]
    name: str | None = None


class ThinkingLevelChanged(Event):
    type: Literal["thinking_level_changed"]
    level: str


class BashExecutionUpdate(Event):
    type: Literal["bash_execution_update"]
    delta: str = ""


class EmptyCompletion(Event):
    """auggie-v2 only. Its fields are unpublished, as are those of the next two."""

    type: Literal["empty_completion"]


class SummarizeAndRetry(Event):
    type: Literal["summarize_and_retry"]


class MessageSendError(Event):
    type: Literal["message_send_error"]


KnownEvent = (
    AgentStart
    | AgentEnd
    | AgentSettled
    | TurnStart
    | TurnEnd
    | MessageStart
    | MessageUpdate
    | MessageEnd
    | ToolExecutionStart
    | ToolExecutionUpdate
    | ToolExecutionEnd
    | QueueUpdate
    | CompactionStart
    | CompactionEnd
    | AutoRetryStart
    | AutoRetryEnd
    | SummarizationRetryScheduled
    | SummarizationRetryAttemptStart
    | SummarizationRetryFinished
    | ExtensionError
    | EntryAppended
    | SessionInfoChanged
    | ThinkingLevelChanged
    | BashExecutionUpdate
    | EmptyCompletion
    | SummarizeAndRetry
    | MessageSendError
)

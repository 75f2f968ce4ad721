"""Transcripts to pi's messages, and back."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ...client.fold import TurnFold
from ...protocol.events import MessageEnd, ToolExecutionEnd
from ...protocol.messages import Message, ToolResult
from ...turns.transcript import Speech, Transcript, entries_of
from ...turns.turn import Image, ToolCall, Turn
from .calls import action_of

KIND = "pi"
# The role of a message of ours that stands for a compaction. Its `kept` field is the number of
# messages before it that the model still sees in full.
COMPACTION = "compaction"
_NO_TOKENS = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
_NO_USAGE = _NO_TOKENS | {"totalTokens": 0, "cost": _NO_TOKENS | {"total": 0}}


def transcript_of(turns: Sequence[Turn], messages: Sequence[Message]) -> Transcript:
    """Return one transcript of these turns, which also keeps pi's own `messages` for them."""
    # A system message describes the machine on which it was made.
    kept = [message.to_wire() for message in messages if message.role != "system"]
    return Transcript(entries_of(turns), agent=KIND, messages=kept)


def messages_for(transcript: Transcript) -> list[dict[str, Any]]:
    """Return a turn as pi's messages. A turn that another kind of agent took becomes plain text."""
    if transcript.agent != KIND:
        return [_message_of(speech) for speech in transcript.retold()]
    # The calls whose results are newer than those in the transcript's messages.
    revised = {call.id: call for call in transcript.revised}
    return [
        _with_result(message, revised.get(message.get("toolCallId", "")))
        for message in transcript.messages
    ]


def _with_result(message: dict[str, Any], call: ToolCall | None) -> dict[str, Any]:
    """Return a tool's result message with the newer result of `call`, if there is such a call."""
    if not call:
        return message
    content = [{"type": "text", "text": call.output}, *map(Image.to_wire, call.images)]
    return message | {"content": content, "isError": call.status == "failed"}


def _message_of(speech: Speech) -> dict[str, Any]:
    message = {"content": [{"type": "text", "text": speech.text}], "timestamp": 0}
    if speech.speaker == "user":
        return message | {"role": "user"}
    return message | {"role": "assistant", "stopReason": "stop", "usage": _NO_USAGE}


def turns_in(messages: Iterable[Message], folder: Path) -> list[Turn]:
    """Rebuild turns from saved messages. Each message of the user's begins a turn."""
    folds: list[TurnFold] = []
    for message in messages:
        if message.role == "user":
            folds.append(TurnFold(Turn(message.text)))
        if folds:
            _fold_in(folds[-1], message, folder)
    turns = [fold.finish() for fold in folds]
    for turn in turns:
        turn.seconds = 0  # The fold has timed its own work.
    return turns


def _fold_in(fold: TurnFold, message: Message, folder: Path) -> None:
    """Give the fold the events that a saved message would have caused in a live turn."""
    fold.apply(MessageEnd(type="message_end", message=message))
    for part in message.parts:
        if part.type == "toolCall":
            call = fold.call(str(part.id), str(part.name), part.arguments)
            call.action = action_of(call.name, call.arguments, folder)
    if message.role == "toolResult":
        ended = ToolExecutionEnd(
            type="tool_execution_end",
            tool_call_id=str(message.tool_call_id),
            tool_name=str(message.tool_name),
            result=ToolResult(content=message.content, details=message.get("details")),
            is_error=bool(message.is_error),
        )
        fold.apply(ended)

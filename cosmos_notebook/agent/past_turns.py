"""The turns in pi's stored messages."""

from collections.abc import Iterable
from pathlib import Path

from ..client.fold import TurnFold
from ..client.turn import Turn
from ..protocol.events import MessageEnd, ToolExecutionEnd
from ..protocol.messages import Message, ToolResult
from .calls import action_of


def turns_in(messages: Iterable[Message], folder: Path) -> list[Turn]:
    """Each message of the user's begins one."""
    folds: list[TurnFold] = []
    for message in messages:
        if message.role == "user":
            folds.append(TurnFold(Turn(message.text)))
        if folds:
            _take(folds[-1], message, folder)
    turns = [fold.finish() for fold in folds]
    for turn in turns:
        turn.seconds = 0  # The fold has timed its own work.
    return turns


def _take(fold: TurnFold, message: Message, folder: Path) -> None:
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

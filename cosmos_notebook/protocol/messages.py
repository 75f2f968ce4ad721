"""Messages, models and usage: the structures that events, replies and session files share."""

from __future__ import annotations

from typing import Any

from ..turns.usage import Cost, Usage
from ..wire import WireModel


class Model(WireModel):
    id: str
    provider: str = ""
    name: str | None = None
    reasoning: bool = False
    cost: Cost | None = None
    context_window: int | None = None

    @property
    def full_name(self) -> str:
        return f"{self.provider}/{self.id}"

    @property
    def has_price(self) -> bool:
        return self.cost is not None and self.cost.amount > 0


class Content(WireModel):
    """One part of a message: `text`, `thinking`, `image` or `toolCall`."""

    type: str
    text: str | None = None
    thinking: str | None = None
    data: str | None = None
    mime_type: str | None = None
    id: str | None = None
    name: str | None = None
    arguments: Any = None


class HasContent(WireModel):
    content: str | list[Content] | None = None

    @property
    def parts(self) -> list[Content]:
        if isinstance(self.content, str):
            return [Content(type="text", text=self.content)]
        return self.content or []

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.text)


class ToolResult(HasContent):
    details: Any = None


class Message(HasContent):
    """A message of any role. The fields after `role` belong to some roles only."""

    role: str
    timestamp: int | float | str | None = None
    provider: str | None = None
    model: str | None = None
    usage: Usage | None = None
    stop_reason: str | None = None
    error_message: str | None = None
    response_id: str | None = None
    tool_call_id: str | None = None
    tool_name: str | None = None
    is_error: bool | None = None

"""Messages, models and usage: the structures that events, replies and session files share."""

from __future__ import annotations

from typing import Any

from .wire import WireModel


class Cost(WireModel):
    """US dollars spent, or on a model its price per million tokens."""

    input: float = 0
    output: float = 0
    cache_read: float = 0
    cache_write: float = 0
    total: float | None = None

    @property
    def amount(self) -> float:
        parts = self.input + self.output + self.cache_read + self.cache_write
        return self.total or parts


class Usage(WireModel):
    """Tokens and their cost."""

    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    total_tokens: int | None = None
    cost: Cost | float | None = None

    @property
    def tokens(self) -> int:
        return self.total_tokens or self.input + self.output + self.cache_read + self.cache_write

    @property
    def dollars(self) -> float | None:
        """None where tokens were used at no stated price: the agent writes that as 0."""
        amount = self.cost.amount if isinstance(self.cost, Cost) else self.cost or 0.0
        return amount if amount or not self.tokens else None

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            total_tokens=self.tokens + other.tokens,
            cost=(self.dollars or 0.0) + (other.dollars or 0.0),
        )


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

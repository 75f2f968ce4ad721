"""What requests used, and what that cost."""

from __future__ import annotations

from ..wire import WireModel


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
    cost: Cost | float | None = None  # With its parts, or only the total.

    @property
    def tokens(self) -> int:
        return self.total_tokens or self.input + self.output + self.cache_read + self.cache_write

    @property
    def dollars(self) -> float | None:
        """The cost, or None where tokens were used at no stated price, which agents write as 0."""
        amount = self.cost.amount if isinstance(self.cost, Cost) else (self.cost or 0.0)
        if not amount and self.tokens:
            return None
        return amount

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            total_tokens=self.tokens + other.tokens,
            cost=(self.dollars or 0.0) + (other.dollars or 0.0),
        )

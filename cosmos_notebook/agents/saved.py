"""A conversation that an agent has saved."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import UsageError, suggest
from ..sessions.reading import Session
from ..sessions.spend import UNKNOWN, spend_of


@dataclass(frozen=True)
class SavedConversation:
    path: Path
    session: Session
    first_prompt: str

    @property
    def short_id(self) -> str:
        return self.session.header.id[-8:]  # The start of an id is only the time.

    @property
    def name(self) -> str:
        return self.session.name or self.short_id

    @property
    def date(self) -> str:
        """When it began, to the minute."""
        return (self.session.header.timestamp or "")[:16].replace("T", " ")

    @property
    def model(self) -> str | None:
        """The model that gave the last answer, or None if no answer names one."""
        spends = filter(None, map(spend_of, reversed(self.session.branch())))
        return next((spend.model for spend in spends if spend.provider != UNKNOWN), None)


def _names_of(conversation: SavedConversation) -> tuple[str, ...]:
    return (conversation.name.lower(), conversation.short_id, conversation.session.header.id)


def find_saved(saved: list[SavedConversation], typed: str) -> list[SavedConversation]:
    """Return the conversations with this name or id. Raises UsageError if there is none."""
    wanted = typed.lower()
    matches = [conversation for conversation in saved if wanted in _names_of(conversation)]
    if matches:
        return matches
    hint = suggest(typed, [conversation.name for conversation in saved])
    raise UsageError(f"No saved conversation is called {typed!r}.{hint} See `%auggie sessions`.")

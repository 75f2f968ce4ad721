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
        return (self.session.header.timestamp or "")[:16].replace("T", " ")

    @property
    def model(self) -> str | None:
        """The one that gave the last answer."""
        spends = filter(None, map(spend_of, reversed(self.session.branch())))
        return next((each.model for each in spends if each.provider != UNKNOWN), None)


def find_saved(saved: list[SavedConversation], typed: str) -> list[SavedConversation]:
    """Several may have one name."""
    wanted = typed.lower()
    if found := [s for s in saved if wanted in (s.name.lower(), s.short_id, s.session.header.id)]:
        return found
    hint = suggest(typed, [each.name for each in saved])
    raise UsageError(f"No saved conversation is called {typed!r}.{hint} See `%auggie sessions`.")

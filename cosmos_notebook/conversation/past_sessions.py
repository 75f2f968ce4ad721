"""The conversations that the agent has saved for a folder."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import SessionError, UsageError, suggest
from ..sessions.entries import MessageEntry
from ..sessions.reading import Session, read_session
from ..text import one_line


@dataclass
class Saved:
    path: Path
    session: Session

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
    def first_prompt(self) -> str:
        messages = (e.message for e in self.session.branch() if isinstance(e, MessageEntry))
        return one_line(next((each.text for each in messages if each.role == "user"), ""), 60)


def saved_in(sessions_folder: Path, working_folder: Path) -> list[Saved]:
    """Newest first."""

    def read_all() -> Iterator[Saved]:
        for path in sorted(sessions_folder.glob("*.jsonl"), reverse=True):
            with suppress(SessionError):
                session = read_session(path)
                if session.header.cwd in (None, str(working_folder)):
                    yield Saved(path, session)

    return list(read_all())


def find_saved(saved: list[Saved], typed: str) -> Saved:
    wanted = typed.lower()
    for each in saved:
        if wanted in (each.name.lower(), each.short_id, each.session.header.id):
            return each
    hint = suggest(typed, [each.name for each in saved])
    raise UsageError(f"No saved conversation is called {typed!r}.{hint} See `%auggie sessions`.")

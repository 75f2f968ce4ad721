"""The conversations that the agent has saved for a folder."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import SessionError, UsageError, suggest
from ..protocol.messages import Message
from ..sessions.entries import MessageEntry
from ..sessions.reading import Session, read_session
from ..text import one_line
from .interface import Exchange
from .process import AgentProcess, sessions_folder
from .session_file import SessionFile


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
        return one_line(next((each.text for each in self.messages if each.role == "user"), ""), 60)

    @property
    def messages(self) -> list[Message]:
        return [each.message for each in self.session.branch() if isinstance(each, MessageEntry)]

    def open(self, *, copy: bool) -> tuple[SessionFile, Exchange]:
        """The file to go on in, and all that was said so far."""
        file, said = SessionFile(), Exchange([each.to_wire() for each in self.messages])
        if not copy:
            file.title = self.session.name
            file.continue_at(self.path, Path(self.session.header.cwd or ""))
            file.note_start(said, 0)
        return file, said


def saved_by(agent: AgentProcess) -> list[Saved]:
    """Those of the agent's working folder, newest first."""
    found = []
    for path in sorted(sessions_folder(agent.get_state().data).glob("*.jsonl"), reverse=True):
        with suppress(SessionError):
            found.append(Saved(path, read_session(path)))
    return [each for each in found if each.session.header.cwd in (None, str(agent.launch.cwd))]


def find_saved(saved: list[Saved], typed: str) -> Saved:
    wanted = typed.lower()
    for each in saved:
        if wanted in (each.name.lower(), each.short_id, each.session.header.id):
            return each
    hint = suggest(typed, [each.name for each in saved])
    raise UsageError(f"No saved conversation is called {typed!r}.{hint} See `%auggie sessions`.")

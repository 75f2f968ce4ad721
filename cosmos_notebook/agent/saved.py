"""The conversations that the agent has saved for a folder."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import SessionError, UsageError, suggest
from ..protocol.messages import Message
from ..sessions.entries import MessageEntry
from ..sessions.reading import Session, read_session
from ..sessions.spend import UNKNOWN, spend_of
from ..text import one_line
from .interface import Exchange
from .process import AgentProcess, sessions_folder
from .session_file import SessionFile, begin_session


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
        """The branch that the model sees, going on across entries that a full disk has lost."""
        entries = self.session.entries
        branch = self.session.branch()
        while branch and branch[0].parent_id and (at := entries.index(branch[0])):
            if not (earlier := self.session.branch(entries[at - 1].id)) or earlier[0] in branch:
                break
            branch = earlier + branch
        said = [each.message for each in branch if isinstance(each, MessageEntry)]
        calls = {part.get("id") for each in said for part in each.parts}
        return [m for m in said if m.role != "toolResult" or m.get("toolCallId") in calls]

    @property
    def model(self) -> str | None:
        """The one that gave the last answer."""
        spends = filter(None, map(spend_of, reversed(self.session.branch())))
        return next((each.model for each in spends if each.provider != UNKNOWN), None)

    def open(self) -> tuple[SessionFile, Exchange] | None:
        """The file to go on in, and all that was said so far. None if it is in use."""
        file = SessionFile(self.session.name)
        if not file.continue_at(self.path, Path(self.session.header.cwd or "")):
            return None
        return file, file.note_start(Exchange([each.to_wire() for each in self.messages]), 0)

    def copy(self) -> "Saved":
        body = self.session.to_jsonl().partition("\n")[2].encode(errors="replace")
        path = begin_session(Path(self.session.header.cwd or ""), self.path.parent, body)
        return Saved(path, read_session(path))


def saved_by(agent: AgentProcess) -> list[Saved]:
    """Those of the agent's working folder, newest first."""
    found = []
    for path in sorted(sessions_folder(agent.get_state().data).glob("*.jsonl"), reverse=True):
        with suppress(SessionError):
            found.append(Saved(path, read_session(path)))
    return [each for each in found if each.session.header.cwd in (None, str(agent.launch.cwd))]


def delete_session(path: Path) -> bool:
    """Returns False if another conversation has it open."""
    file = SessionFile()
    try:
        if not file.continue_at(path, path.parent):
            return False
        path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot delete {path}: {error.strerror}.") from None
    finally:
        file.release()
    return True


def find_saved(saved: list[Saved], typed: str) -> list[Saved]:
    """Several may have one name."""
    wanted = typed.lower()
    if found := [s for s in saved if wanted in (s.name.lower(), s.short_id, s.session.header.id)]:
        return found
    hint = suggest(typed, [each.name for each in saved])
    raise UsageError(f"No saved conversation is called {typed!r}.{hint} See `%auggie sessions`.")

"""The conversations that the agent has saved for a folder."""

from contextlib import suppress
from pathlib import Path

from ...errors import SessionError, UsageError
from ...protocol.messages import Message
from ...sessions.entries import MessageEntry
from ...sessions.reading import Session, read_session
from ...text import one_line
from ..saved import SavedConversation
from .session_file import SessionFile, begin_session


def saved_in(sessions: Path, folder: Path) -> list[SavedConversation]:
    """Those of a working folder, newest first."""
    found = []
    for path in sorted(sessions.glob("*.jsonl"), reverse=True):
        with suppress(SessionError):
            session = read_session(path)
            if session.header.cwd in (None, str(folder)):
                prompts = (each.text for each in messages_seen(session) if each.role == "user")
                found.append(SavedConversation(path, session, one_line(next(prompts, ""), 60)))
    return found


def messages_seen(session: Session) -> list[Message]:
    """The branch that the model sees, going on across entries that a full disk has lost."""
    branch = session.branch()
    while branch and branch[0].parent_id:
        at = session.entries.index(branch[0])
        if at == 0:
            break
        earlier = session.branch(session.entries[at - 1].id)
        if not earlier or earlier[0] in branch:
            break
        branch = earlier + branch
    said = [each.message for each in branch if isinstance(each, MessageEntry)]
    calls = {part.get("id") for each in said for part in each.parts}
    return [each for each in said if each.role != "toolResult" or each.get("toolCallId") in calls]


def copy_of(saved: SavedConversation) -> Path:
    body = saved.session.to_jsonl().partition("\n")[2].encode()
    return begin_session(folder_of(saved.session), saved.path.parent, body)


def folder_of(session: Session) -> Path:
    return Path(session.header.cwd or "")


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

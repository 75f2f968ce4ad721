"""The conversations that the agent has saved for a folder."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ...errors import SessionError, UsageError
from ...protocol.messages import Message
from ...sessions.entries import Entry, MessageEntry
from ...sessions.reading import Session, read_session
from ...text import one_line
from ..saved import SavedConversation
from .session_file import SessionFile, begin_session


def saved_in(sessions: Path, folder: Path) -> list[SavedConversation]:
    """Return the conversations in `sessions` that were held in `folder`, newest first.

    One whose file names no folder counts too. A file that cannot be read is left out.
    """
    conversations = []
    for path in sorted(sessions.glob("*.jsonl"), reverse=True):
        with suppress(SessionError):
            session = read_session(path)
            if session.header.cwd in (None, str(folder)):
                conversations.append(SavedConversation(path, session, _first_prompt(session)))
    return conversations


def _first_prompt(session: Session) -> str:
    prompts = (message.text for message in messages_seen(session) if message.role == "user")
    return one_line(next(prompts, ""), limit=60)


def messages_seen(session: Session) -> list[Message]:
    """Return the messages that the model sees, without results whose calls have been lost."""
    branch = _branch_across_gaps(session)
    messages = [entry.message for entry in branch if isinstance(entry, MessageEntry)]
    call_ids = {part.get("id") for message in messages for part in message.parts}
    return [
        message
        for message in messages
        if message.role != "toolResult" or message.get("toolCallId") in call_ids
    ]


def _branch_across_gaps(session: Session) -> Sequence[Entry]:
    """Return the present branch, going on back across entries that a full disk has lost.

    Where an entry's parent is missing, the entry before it in the file stands in.
    """
    branch = session.branch()
    while branch and branch[0].parent_id:  # The oldest entry so far names a parent that is missing.
        position = session.entries.index(branch[0])
        if position == 0:
            break
        earlier = session.branch(session.entries[position - 1].id)
        leads_in_a_circle = earlier and earlier[0] in branch
        if not earlier or leads_in_a_circle:
            break
        branch = earlier + branch
    return branch


def copy_of(saved: SavedConversation) -> Path:
    """Write a conversation's entries to a new session file beside it, and return that."""
    _header, _, entries = saved.session.to_jsonl().partition("\n")
    return begin_session(folder_of(saved.session), saved.path.parent, entries.encode())


def folder_of(session: Session) -> Path:
    return Path(session.header.cwd or "")


def delete_session(path: Path) -> bool:
    """Delete a session file. Returns False, and leaves it, if another conversation has it open."""
    file = SessionFile()
    try:
        has_lock = file.continue_at(path, folder=path.parent)  # Called only to take the lock.
        if not has_lock:
            return False
        path.unlink(missing_ok=True)
    except OSError as error:
        raise UsageError(f"Cannot delete {path}: {error.strerror}.") from None
    finally:
        file.release()
    return True

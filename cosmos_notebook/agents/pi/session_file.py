"""The session file, written so that the agent remembers what the conversation does.

The agent takes a file's last entry as the end of the conversation. So a rewind appends an entry
under an earlier parent, replayed turns are appended as messages, and `switch_session` makes the
agent read the result. Nothing is ever removed from the file.

A transcript is one turn, and an answer is a message of the model's. `folder` is always pi's working
folder, and `sessions` is the folder that holds session files. Offsets are in bytes.
"""

import json
import math
import uuid
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile
from pathlib import Path
from typing import Any

from ...errors import SessionError
from ...files import write_atomically
from ...sessions.charges import now
from ...sessions.entries import Compaction, Entry, MessageEntry
from ...sessions.reading import Session, parse_session, read_session
from ...sessions.spend import COPY_OF
from ...turns.transcript import Transcript
from ..home import cosmos_home
from ..locks import Lock
from .transcripts import COMPACTION, messages_for

_ANSWER = b'"assistant"'  # In each entry that the model wrote.
# A copy of a compaction keeps these fields, which say what it cost.
_COST_FIELDS = ("usage", "provider", "model", "modelId", COPY_OF)


class SessionFile:
    """One conversation's file. Its PiAgent owns it.

    It holds a lock on the file, by which other kernels know to keep out.
    """

    def __init__(self, title: str | None = None) -> None:
        self.title = title
        self.path: Path | None = None
        self.paths: set[Path] = set()  # This file, and the conversation's earlier ones.
        self.mended = False  # The last `write` found entries missing.
        self._folder: Path | None = None  # The working folder that the file's header names.
        self._starts: dict[Transcript, int] = {}  # The offset of each turn, in order.
        self._checked = 0  # The file is known to be sound up to this offset.
        self._lock: Lock | None = None

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path and self.path.exists() else 0

    def continue_at(self, path: Path, folder: Path) -> bool:
        """Take up the file at `path`, whose working folder is `folder`, and lock it.

        Returns False only if another conversation has the lock. If no lock can be made, we go on
        without one.
        """
        if path != self.path:
            self.release()
            self._lock = Lock(cosmos_home() / "locks" / path.name)
        self.path = path
        self.paths = self.paths | {path}
        self._folder = folder
        try:
            if self._lock:
                self._lock.acquire(timeout=0)
        except OSError as error:  # A home that cannot be written must not stop a turn.
            return not isinstance(error, TimeoutError)
        return True

    def is_free(self, path: Path) -> bool:
        """Whether no other conversation has the lock on the file at `path`.

        This finds out by taking up that file, so call it only on a throwaway SessionFile.
        """
        try:
            return self.continue_at(path, path.parent)
        finally:
            self.release()

    def release(self) -> None:
        if self._lock:
            self._lock.release()

    def keep_private(self) -> None:
        """Let only the user read the file and, if it is pi's own, the folder that holds it.

        pi makes the file when it first answers, for all to read, so only a closed folder hides it
        from the start. pi names its folder after the working one, between double dashes.
        """
        if not self.path:
            return
        with suppress(OSError):
            if self.path.parent.name.startswith("--"):
                self.path.parent.chmod(0o700)
            self.path.chmod(0o600)

    def note_start(self, transcript: Transcript, offset: int) -> Transcript:
        """Remember the offset at which a turn begins in the file, and return its transcript."""
        self._starts[transcript] = offset
        return transcript

    def holds(self, transcripts: Sequence[Transcript]) -> bool:
        """Whether the file's conversation is exactly these turns."""
        return list(self._starts) == list(transcripts)

    def write(
        self, transcripts: Sequence[Transcript], folder: Path, sessions: Path, settings: list[Any]
    ) -> Path | None:
        """Make the file end in these turns, and return its path.

        Returns None if neither the file nor the turns hold an answer, so that an empty session will
        do. `settings` are entries to add after the turns.
        """
        self.mended = False
        content = self._content()
        # pi 0.74.2 writes a file that has no answer in it all over again, so we abandon that file.
        if _ANSWER not in content:
            self._forget_file()
            content = b""
            if not any(map(_count_answers, transcripts)):
                self._starts = dict.fromkeys(transcripts, 0)
                return None
            content = self._take_up_former_file(transcripts, folder, sessions)
        if not content or self._folder != folder:
            content = self._move_to_new_file(content, folder, sessions)
        self._append(content, transcripts, settings)
        return self.path

    def rewrite(self, transcripts: Sequence[Transcript]) -> None:
        """Make the file end in these turns, but only if it exists and holds an answer."""
        content = self._content()
        if _ANSWER in content:
            self._append(content, transcripts, settings=[])

    def compaction_since(self, offset: int) -> list[dict[str, Any]]:
        """Return the latest compaction past `offset` as one message for a transcript, in a list.

        The list is empty if there has been none.
        """
        content = self._content()
        if b'"compaction"' not in content[offset:]:
            return []
        branch = parse_session(content).branch()
        last = next((entry for entry in reversed(branch) if isinstance(entry, Compaction)), None)
        if not last or last.id.encode() not in content[offset:]:
            return []
        return [_compaction_as_message(last, branch)]

    def _take_up_former_file(
        self, transcripts: Sequence[Transcript], folder: Path, sessions: Path
    ) -> bytes:
        """Go on in the file where these replayed turns were first asked, if we have a title.

        That is the newest unlocked file with our title that holds the first turn's first message.
        Returns its content, which is empty if there is no such file.
        """
        messages = (message for transcript in transcripts for message in messages_for(transcript))
        first_timestamp = next(messages, {}).get("timestamp")
        candidates = sorted(sessions.glob("*.jsonl"), reverse=True) if self.title else []
        for path in candidates:
            with suppress(SessionError):
                session = read_session(path)
                if session.name != self.title or not _has_message_at(session, first_timestamp):
                    continue
                if SessionFile().is_free(path) and self.continue_at(path, folder):
                    content = self._content()
                    # A stand-in turn that matches none of ours, so `_append` rewinds past it all.
                    self._starts = {Transcript(): 0}
                    self._checked = len(content)
                    return content
        self._forget_file()
        return b""

    def _content(self) -> bytes:
        try:
            return self.path.read_bytes() if self.path else b""
        except OSError:
            return b""

    def _forget_file(self) -> None:
        self.path = None
        self._starts = {}
        self._checked = 0

    def _append(
        self, content: bytes, transcripts: Sequence[Transcript], settings: list[Any]
    ) -> None:
        """Make the file, which now holds `content`, end in `transcripts` and then `settings`.

        The leading turns that it already has intact are kept, and we rewind past its other turns.
        """
        assert self.path
        whole = self._whole_turns(content)
        kept_count = _count_shared_turns(whole, transcripts)
        dropped_offsets = list(self._starts.values())[kept_count:]
        appendix = _Appendix(content, rewound_to=dropped_offsets[0] if dropped_offsets else None)
        starts = {transcript: self._starts[transcript] for transcript in whole[:kept_count]}
        for transcript in transcripts[kept_count:]:
            starts[transcript] = appendix.size
            for message in messages_for(transcript):
                appendix.add_message(message)
        for entry in settings:
            appendix.add(entry)
        with self.path.open("ab") as file:
            file.write(appendix.data)
        self.mended = len(whole) < len(self._starts)
        self._starts = starts
        self._checked = appendix.size

    def _move_to_new_file(self, content: bytes, folder: Path, sessions: Path) -> bytes:
        """Go on in a new file with these entries and a header for `folder`, and return its content.

        pi works in the folder that a file's header names.
        """
        _header, _, entries = content.partition(b"\n")
        begun = begin_session(folder, sessions, entries)
        self.continue_at(begun, folder)
        moved = begun.read_bytes()
        shift = len(moved) - len(content)
        # The new header has another length. A turn that starts at 0 still does.
        self._starts = {
            transcript: start + shift if start else 0 for transcript, start in self._starts.items()
        }
        self._checked += shift
        return moved

    def _whole_turns(self, content: bytes) -> list[Transcript]:
        """Return the file's turns, up to the first whose entries did not all reach the disk."""
        damage_offset = _first_damage(content, self._checked)
        whole = []
        ends = [*self._starts.values(), len(content)][1:]  # Each ends where the next starts.
        for (transcript, start), end in zip(self._starts.items(), ends, strict=True):
            is_unchecked = end >= self._checked
            if is_unchecked and content.count(_ANSWER, start, end) < _count_answers(transcript):
                break
            if end >= damage_offset:  # If they are equal, the missing parent may be this turn's.
                break
            whole.append(transcript)
        return whole


def begin_session(folder: Path, sessions: Path, body: bytes = b"") -> Path:
    """Write a new session file in `sessions`, with a header for `folder` and then `body`."""
    began = now()
    session_id = str(uuid.uuid4())
    header = {"type": "session", "version": 3, "id": session_id, "timestamp": began}
    path = sessions / f"{began.replace(':', '-').replace('.', '-')}_{session_id}.jsonl"
    write_atomically(path, json.dumps(header | {"cwd": str(folder)}) + "\n")
    with path.open("ab") as file:
        file.write(body)
    return path


def _count_shared_turns(ours: Sequence[Transcript], theirs: Sequence[Transcript]) -> int:
    """How many turns both begin with."""
    for index, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if one is not other:
            return index
    return min(len(ours), len(theirs))


def _count_answers(transcript: Transcript) -> int:
    return sum(message.get("role") == "assistant" for message in messages_for(transcript))


def _has_message_at(session: Session, timestamp: object) -> bool:
    return any(
        isinstance(entry, MessageEntry) and entry.message.get("timestamp") == timestamp
        for entry in session.entries
    )


def _compaction_as_message(compaction: Compaction, branch: Sequence[Entry]) -> dict[str, Any]:
    """Return the message that stands for a compaction in a transcript.

    The entry names the first message that the model still sees in full. Ids change in a replay, so
    the result has a count of such messages instead.
    """
    boundary_ids = (compaction.first_kept_entry_id, compaction.id)
    kept = dropwhile(lambda entry: entry.id not in boundary_ids, branch)
    kept_count = len(_message_entries(list(kept)))
    summary = {"summary": compaction.summary, "tokensBefore": compaction.tokens_before or 0}
    # COPY_OF names the compaction that was paid for, so that its copies are not counted again.
    cost = {COPY_OF: [compaction.id, compaction.timestamp]} | _cost_fields(compaction.to_wire())
    return {"role": COMPACTION, "kept": kept_count} | summary | cost


def _first_damage(content: bytes, checked: int) -> float:
    """Return the offset of the first line past `checked` that is cut, or whose parent is missing.

    It is infinity if there is no such line.
    """
    known_ids: set[object] = {None}
    offset = 0
    for line in content.split(b"\n"):
        try:
            entry = json.loads(line) if line.strip() else {}
            is_sound = entry.get("parentId") in known_ids
            known_ids.add(entry.get("id"))
        except (ValueError, AttributeError, TypeError):
            is_sound = False
        if not is_sound and offset >= checked:
            return offset
        offset += len(line) + 1
    return math.inf


class _Appendix:
    """The bytes to append to a session file, as a chain of entries.

    The chain starts at the file's last entry, or at the last before the offset `rewound_to`.
    """

    def __init__(self, content: bytes, rewound_to: int | None) -> None:
        self.data = bytearray(b"" if content.endswith(b"\n") else b"\n")
        self._before = content
        self._parent = _last_id(content[:rewound_to])
        if rewound_to is not None:  # This entry makes the rewind hold even if no other follows.
            self.add({"type": "custom", "customType": "cosmos-rewind"})

    @property
    def size(self) -> int:
        return len(self._before) + len(self.data)

    def add_message(self, message: dict[str, Any]) -> None:
        """Add a transcript's message as an entry."""
        if message.get("role") == COMPACTION:
            self._add_compaction(message)
        else:
            self.add({"type": "message", "message": message})

    def _add_compaction(self, message: dict[str, Any]) -> None:
        """Add the compaction entry that a message from `_compaction_as_message` stands for.

        The message counts the latest messages that stay in full, and the entry names their first.
        """
        earlier = _message_entries(parse_session(self._before + self.data).branch(self._parent))
        summarised_count = max(0, len(earlier) - int(message["kept"]))
        kept = earlier[summarised_count:]
        summary = {"summary": message["summary"], "tokensBefore": message["tokensBefore"]}
        # An empty COPY_OF marks a copy whose message does not name the original.
        cost: dict[str, Any] = {COPY_OF: []} | _cost_fields(message)
        first_kept = kept[0].id if kept else ""
        self.add({"type": "compaction", "firstKeptEntryId": first_kept} | summary | cost)

    def add(self, fields: dict[str, Any]) -> None:
        links = {"id": uuid.uuid4().hex[:12], "parentId": self._parent, "timestamp": now()}
        self.data += json.dumps(fields | links).encode() + b"\n"
        self._parent = links["id"]


def _cost_fields(compaction: dict[str, Any]) -> dict[str, Any]:
    return {name: compaction[name] for name in _COST_FIELDS if compaction.get(name)}


def _message_entries(branch: Sequence[Entry]) -> list[Entry]:
    """Return the entries that a transcript has too: the messages, but for system messages."""
    return [
        entry
        for entry in branch
        if isinstance(entry, MessageEntry) and entry.message.role != "system"
    ]


def _last_id(content: bytes) -> str | None:
    """Return the id of the last entry that can be read, or None if there is none."""
    header, *lines = content.split(b"\n")
    for line in reversed(lines):
        try:
            if entries := parse_session(header + b"\n" + line).entries:
                return entries[0].id
        except SessionError:  # The header is bad, so no other line would parse either.
            break
    return None

"""The session file, written so that the agent remembers what the conversation does.

The agent takes a file's last entry as the end of the conversation. So a rewind appends an entry
under an earlier parent, replayed turns are appended as messages, and `switch_session` makes the
agent read the result. Nothing is ever removed from the file.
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
from ...sessions.reading import parse_session, read_session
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

        Returns False if another conversation has the lock.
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
        """Whether no other conversation has a file.

        Ask a spare SessionFile, since this moves it there.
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

        Returns None if an empty session will do. `folder` is the working folder, and a new file
        goes into `sessions`. `settings` are entries to add after the turns.
        """
        self.mended = False
        content = self._content()
        # pi 0.74.2 writes a file that has no answer in it all over again.
        if _ANSWER not in content:
            self._forget_file()
            content = b""
            if not any(map(_answers_in, transcripts)):
                self._starts = dict.fromkeys(transcripts, 0)
                return None
            content = self._take_up_namesake(transcripts, folder, sessions)
        if not content or self._folder != folder:
            content = self._move(content, folder, sessions)
        self._append(content, transcripts, settings)
        return self.path

    def rewrite(self, transcripts: Sequence[Transcript]) -> None:
        """Make the file end in these turns, but only if it exists and holds an answer."""
        if _ANSWER in (content := self._content()):
            self._append(content, transcripts, [])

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
        kept = dropwhile(lambda entry: entry.id not in (last.first_kept_entry_id, last.id), branch)
        kept_count = len(_message_entries(list(kept)))
        summary = {"summary": last.summary, "tokensBefore": last.tokens_before or 0}
        cost = {COPY_OF: [last.id, last.timestamp]} | _cost_fields(last.to_wire())
        return [{"role": COMPACTION, "kept": kept_count} | summary | cost]

    def _take_up_namesake(
        self, transcripts: Sequence[Transcript], folder: Path, sessions: Path
    ) -> bytes:
        """Have a named conversation that is replayed go on in the file that it had before.

        That is a free file with the same title, which holds the first of these messages. Returns
        its content, which is empty if there is no such file.
        """
        messages = (message for transcript in transcripts for message in messages_for(transcript))
        began = next(messages, {}).get("timestamp")
        candidates = sorted(sessions.glob("*.jsonl"), reverse=True) if self.title else []
        for path in candidates:
            with suppress(SessionError):
                session = read_session(path)
                stored = [
                    entry.message for entry in session.entries if isinstance(entry, MessageEntry)
                ]
                is_ours = any(message.get("timestamp") == began for message in stored)
                if session.name != self.title or not is_ours:
                    continue
                if SessionFile().is_free(path) and self.continue_at(path, folder):
                    content = self._content()
                    self._starts = {Transcript(): 0}  # So that all that it holds is rewound.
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
        """Keep the turns that the file already begins with, rewind past the rest, and add ours."""
        assert self.path
        whole = self._whole_turns(content)
        kept = _shared_start(whole, transcripts)
        dropped = list(self._starts)[kept:]
        appendix = _Appendix(content, rewound_to=self._starts[dropped[0]] if dropped else None)
        starts = {transcript: self._starts[transcript] for transcript in whole[:kept]}
        for transcript in transcripts[kept:]:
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

    def _move(self, content: bytes, folder: Path, sessions: Path) -> bytes:
        """Copy the entries to a new file whose header names `folder`, and return its content.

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
        damage = _first_damage(content, self._checked)
        whole = []
        ends = [*self._starts.values(), len(content)][1:]  # Each ends where the next starts.
        for (transcript, start), end in zip(self._starts.items(), ends, strict=True):
            is_unchecked = end >= self._checked
            lacks_answers = is_unchecked and content.count(_ANSWER, start, end) < _answers_in(
                transcript
            )
            if lacks_answers or end >= damage:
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


def _shared_start(ours: Sequence[Transcript], theirs: Sequence[Transcript]) -> int:
    """How many turns both begin with."""
    for at, (one, other) in enumerate(zip(ours, theirs, strict=False)):
        if one is not other:
            return at
    return min(len(ours), len(theirs))


def _answers_in(transcript: Transcript) -> int:
    return sum(message.get("role") == "assistant" for message in messages_for(transcript))


def _first_damage(content: bytes, checked: int) -> float:
    """Return the offset of the first line past `checked` that is cut, or whose parent is missing.

    It is infinity if there is no such line.
    """
    known: set[object] = {None}
    offset = 0
    for line in content.split(b"\n"):
        try:
            entry = json.loads(line) if line.strip() else {}
            is_sound = entry.get("parentId") in known
            known.add(entry.get("id"))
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
        if rewound_to is not None:
            self.add({"type": "custom", "customType": "cosmos-rewind"})

    @property
    def size(self) -> int:
        return len(self._before) + len(self.data)

    def add_message(self, message: dict[str, Any]) -> None:
        """Add a transcript's message.

        One that stands for a compaction becomes a compaction entry.
        """
        if message.get("role") != COMPACTION:
            self.add({"type": "message", "message": message})
            return
        earlier = _message_entries(parse_session(self._before + self.data).branch(self._parent))
        kept = earlier[max(0, len(earlier) - int(message["kept"])) :]
        summary = {"summary": message["summary"], "tokensBefore": message["tokensBefore"]}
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
        except SessionError:
            break
    return None

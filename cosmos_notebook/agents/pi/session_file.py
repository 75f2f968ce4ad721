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
_OF_ITS_COST = (
    "usage",
    "provider",
    "model",
    "modelId",
    COPY_OF,
)  # A compaction's copy keeps these.


class SessionFile:
    """One conversation's file. Its PiAgent owns it.

    It holds a lock on the file, by which other kernels know to keep out.
    """

    def __init__(self, title: str | None = None) -> None:
        self.title = title
        self.path: Path | None = None
        self.paths: set[Path] = set()  # This file, and the conversation's earlier ones.
        self.mended = False  # The last `write` found entries missing.
        self._folder: Path | None = None
        self._starts: dict[Transcript, int] = {}  # The offset of each turn, in order.
        self._checked = 0  # The file is known to be sound up to this offset.
        self._lock: Lock | None = None

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path and self.path.exists() else 0

    def continue_at(self, path: Path, folder: Path) -> bool:
        """Returns False if another conversation has the file."""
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
        try:
            return self.continue_at(path, path.parent)
        finally:
            self.release()

    def release(self) -> None:
        if self._lock:
            self._lock.release()

    def keep_private(self) -> None:
        """pi makes the file when it first answers, for all to read, so we close its folder too.

        That is only pi's own folder, which it names after the working one, between two dashes.
        """
        if not self.path:
            return
        with suppress(OSError):
            if self.path.parent.name.startswith("--"):
                self.path.parent.chmod(0o700)
            self.path.chmod(0o600)

    def note_start(self, transcript: Transcript, offset: int) -> Transcript:
        self._starts[transcript] = offset
        return transcript

    def holds(self, transcripts: Sequence[Transcript]) -> bool:
        return list(self._starts) == list(transcripts)

    def write(
        self, transcripts: Sequence[Transcript], folder: Path, sessions: Path, settings: list[Any]
    ) -> Path | None:
        """Make the file end in these turns, and return it. With None, an empty session will do."""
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
        """As `write`, but only where there is a file already."""
        if _ANSWER in (content := self._content()):
            self._append(content, transcripts, [])

    def compaction_since(self, offset: int) -> list[dict[str, Any]]:
        """The latest, as a message for the end of a transcript. Empty if there has been none."""
        content = self._content()
        if b'"compaction"' not in content[offset:]:
            return []
        branch = parse_session(content).branch()
        last = next((each for each in reversed(branch) if isinstance(each, Compaction)), None)
        if not last or last.id.encode() not in content[offset:]:
            return []
        kept = dropwhile(lambda each: each.id not in (last.first_kept_entry_id, last.id), branch)
        summary = {"summary": last.summary, "tokensBefore": last.tokens_before or 0}
        paid = {COPY_OF: [last.id, last.timestamp]} | _cost_fields(last.to_wire())
        return [{"role": COMPACTION, "kept": len(_said_on(list(kept)))} | summary | paid]

    def _take_up_namesake(
        self, transcripts: Sequence[Transcript], folder: Path, sessions: Path
    ) -> bytes:
        """A named conversation that is replayed goes on in the file that it had. Returns that."""
        first = next((m for each in transcripts for m in messages_for(each)), {})
        for path in sorted(sessions.glob("*.jsonl"), reverse=True) if self.title else ():
            with suppress(SessionError):
                session = read_session(path)
                said = [each.message for each in session.entries if isinstance(each, MessageEntry)]
                is_ours = any(each.get("timestamp") == first.get("timestamp") for each in said)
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
        """The agent works in the folder that a file's header names. Returns the new content."""
        _header, _, entries = content.partition(b"\n")
        begun = begin_session(folder, sessions, entries)
        self.continue_at(begun, folder)
        moved = begun.read_bytes()
        shift = len(moved) - len(content)
        self._starts = {each: at + shift if at else 0 for each, at in self._starts.items()}
        self._checked += shift
        return moved

    def _whole_turns(self, content: bytes) -> list[Transcript]:
        """Those before the first whose entries did not all reach the disk."""
        damage = _first_damage(content, self._checked)
        whole = []
        ends = [*self._starts.values(), len(content)][1:]
        for (transcript, start), end in zip(self._starts.items(), ends, strict=True):
            is_new = end >= self._checked
            is_short = is_new and content.count(_ANSWER, start, end) < _answers_in(transcript)
            if is_short or end >= damage:
                break
            whole.append(transcript)
        return whole


def begin_session(folder: Path, sessions: Path, body: bytes = b"") -> Path:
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
    """The offset of the first line past `checked` that is cut, or whose parent is missing."""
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
    """Entries chained on to a file's last one, or to the last before an offset."""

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
        if message.get("role") != COMPACTION:
            self.add({"type": "message", "message": message})
            return
        said = _said_on(parse_session(self._before + self.data).branch(self._parent))
        kept = said[max(0, len(said) - int(message["kept"])) :]
        summary = {"summary": message["summary"], "tokensBefore": message["tokensBefore"]}
        paid: dict[str, Any] = {COPY_OF: []} | _cost_fields(message)
        first_kept = kept[0].id if kept else ""
        self.add({"type": "compaction", "firstKeptEntryId": first_kept} | summary | paid)

    def add(self, fields: dict[str, Any]) -> None:
        links = {"id": uuid.uuid4().hex[:12], "parentId": self._parent, "timestamp": now()}
        self.data += json.dumps(fields | links).encode() + b"\n"
        self._parent = links["id"]


def _cost_fields(compaction: dict[str, Any]) -> dict[str, Any]:
    return {name: compaction[name] for name in _OF_ITS_COST if compaction.get(name)}


def _said_on(branch: Sequence[Entry]) -> list[Entry]:
    """The entries that a transcript has too."""
    return [e for e in branch if isinstance(e, MessageEntry) and e.message.role != "system"]


def _last_id(content: bytes) -> str | None:
    header, *lines = content.split(b"\n")
    for line in reversed(lines):
        try:
            if entries := parse_session(header + b"\n" + line).entries:
                return entries[0].id
        except SessionError:
            break
    return None

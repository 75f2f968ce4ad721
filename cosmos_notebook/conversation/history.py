"""The turns that a conversation remembers, and the session file that makes the agent agree.

The agent takes a file's last entry as the end of the conversation. So a rewind appends an entry
under an earlier parent, replayed turns are appended as messages, and `switch_session` makes the
agent read the result. Nothing is ever removed from the file.
"""

from __future__ import annotations

import json
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..errors import SessionError
from ..files import write_atomically
from ..sessions.entries import MessageEntry
from ..sessions.reading import Session, parse_session
from .ledger import digest


@dataclass
class Exchange:
    """A finished turn. `offset` is where it starts in the session file, once it is there."""

    digest: str
    messages: list[dict[str, Any]] = field(repr=False)
    cell: str | None = None
    execution: object = None
    mark: int = 0
    variables: set[str] = field(default_factory=set)
    files: set[str] = field(default_factory=set)
    output: str | None = None
    offset: int | None = None


class History:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.file: Path | None = None
        self.files: set[Path] = set()
        self.folder: Path | None = None
        self.title: str | None = None
        self.agrees = True
        self.variables_told: dict[str, object] = {}
        self._rewound_to: int | None = None

    @classmethod
    def of(cls, session: Session, file: Path | None) -> History:
        """A saved conversation: continued in its file, or with none forked into a new one."""
        history = cls()
        branch = session.branch()
        messages = [each.message.to_wire() for each in branch if isinstance(each, MessageEntry)]
        whole = Exchange(digest(messages), messages, offset=0 if file else None)
        history.exchanges, history.agrees = [whole], False
        if file:
            history.file, history.folder = file, Path(session.header.cwd or "")
            history.title, history.files = session.name, {file}
        return history

    @property
    def digest(self) -> str:
        return self.exchanges[-1].digest if self.exchanges else ""

    @property
    def mark(self) -> int:
        return self.exchanges[-1].mark if self.exchanges else 0

    @property
    def file_size(self) -> int:
        return self.file.stat().st_size if self.file and self.file.exists() else 0

    def add(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)
        self.agrees = self.agrees and exchange.offset is not None

    def rewind(self, cell: str, execution: object) -> list[Exchange]:
        """Set aside what earlier executions of a cell asked, and all that came after."""
        if any(each.execution == execution and each.cell == cell for each in self.exchanges):
            return []
        start = next((at for at, each in enumerate(self.exchanges) if each.cell == cell), None)
        return [] if start is None else self.cut(start)

    def cut(self, start: int) -> list[Exchange]:
        self.exchanges, set_aside = self.exchanges[:start], self.exchanges[start:]
        if set_aside:
            self.variables_told = {}
        if set_aside and set_aside[0].offset is not None:
            self._rewound_to, self.agrees = set_aside[0].offset, False
        return set_aside

    def write(self, folder: Path, sessions: Path, settings: list[dict[str, Any]]) -> Path | None:
        """Bring the file up to date, and return it. With None, an empty session will do."""
        try:
            content = self.file.read_bytes() if self.file and self.folder == folder else b""
        except OSError:
            content = b""
        # pi 0.74.2 writes a file that has no answer in it all over again.
        if b'"assistant"' not in content:
            if not any(m.get("role") == "assistant" for e in self.exchanges for m in e.messages):
                self._leave_file()
                return None
            content = self._begin_file(folder, sessions)
        assert self.file
        appendix = _Appendix(content, self._rewound_to)
        for exchange in self.exchanges:
            if exchange.offset is None:
                exchange.offset = appendix.size
                for message in exchange.messages:
                    if message.get("role") != "system":  # These describe another machine.
                        appendix.add({"type": "message", "message": message})
        for entry in settings:
            appendix.add(entry)
        with self.file.open("ab") as file:
            file.write(appendix.data)
        self._rewound_to = None
        return self.file

    def _leave_file(self) -> None:
        self.file = self._rewound_to = None
        for exchange in self.exchanges:
            exchange.offset = None

    def _begin_file(self, folder: Path, sessions: Path) -> bytes:
        self._leave_file()
        now, session_id = _now(), str(uuid.uuid4())
        header = {"type": "session", "version": 3, "id": session_id, "timestamp": now}
        text = json.dumps(header | {"cwd": str(folder)}) + "\n"
        self.file = sessions / f"{now.replace(':', '-').replace('.', '-')}_{session_id}.jsonl"
        self.folder = folder
        write_atomically(self.file, text)
        return text.encode()


class _Appendix:
    """Entries chained on to a file's last one, or to the last before an offset."""

    def __init__(self, content: bytes, rewound_to: int | None) -> None:
        self.data = bytearray(b"" if content.endswith(b"\n") else b"\n")
        self._start = len(content)
        self._parent = _last_id(content[:rewound_to])
        if rewound_to is not None:
            self.add({"type": "custom", "customType": "cosmos-rewind"})

    @property
    def size(self) -> int:
        return self._start + len(self.data)

    def add(self, fields: dict[str, Any]) -> None:
        links = {"id": uuid.uuid4().hex[:12], "parentId": self._parent, "timestamp": _now()}
        self.data += json.dumps(fields | links).encode() + b"\n"
        self._parent = links["id"]


def _last_id(content: bytes) -> str | None:
    header, *lines = content.split(b"\n")
    for line in reversed(lines):
        try:
            if entries := parse_session(header + b"\n" + line).entries:
                return entries[0].id
        except SessionError:
            break
    return None


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

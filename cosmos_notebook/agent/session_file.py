"""The session file, written so that the agent remembers what the conversation does.

The agent takes a file's last entry as the end of the conversation. So a rewind appends an entry
under an earlier parent, replayed turns are appended as messages, and `switch_session` makes the
agent read the result. Nothing is ever removed from the file.
"""

import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

from ..errors import SessionError
from ..files import write_atomically
from ..sessions.reading import parse_session
from .interface import Exchange


class SessionFile:
    """One conversation's file, and the earlier ones in `paths`. Its AgentSession owns it."""

    def __init__(self, title: str | None = None) -> None:
        self.title = title
        self.path: Path | None = None
        self.paths: set[Path] = set()
        self._folder: Path | None = None
        self._starts: dict[Exchange, int] = {}

    @property
    def size(self) -> int:
        return self.path.stat().st_size if self.path and self.path.exists() else 0

    def continue_at(self, path: Path, folder: Path) -> None:
        self.path, self.paths, self._folder = path, self.paths | {path}, folder

    def note_start(self, exchange: Exchange, offset: int) -> Exchange:
        self._starts[exchange] = offset
        return exchange

    def holds(self, exchanges: Sequence[Exchange]) -> bool:
        return list(self._starts) == list(exchanges)

    def write(
        self, exchanges: Sequence[Exchange], folder: Path, sessions: Path, settings: list[Any]
    ) -> Path | None:
        """Make the file end in these turns, and return it. With None, an empty session will do."""
        content = b""
        with suppress(OSError):
            content = self.path.read_bytes() if self.path and self._folder == folder else b""
        # pi 0.74.2 writes a file that has no answer in it all over again.
        if b'"assistant"' not in content:
            self.path, self._starts = None, {}
            if not any(m.get("role") == "assistant" for each in exchanges for m in each.messages):
                self._starts = dict.fromkeys(exchanges, 0)
                return None
            self.continue_at(begun := begin_session(folder, sessions), folder)
            content = begun.read_bytes()
        assert self.path
        pairs = zip(self._starts, exchanges, strict=False)
        starts = {old: self._starts[old] for old, _ in takewhile(lambda p: p[0] is p[1], pairs)}
        appendix = _Appendix(content, next(iter([*self._starts.values()][len(starts) :]), None))
        for exchange in exchanges[len(starts) :]:
            starts[exchange] = appendix.size
            for message in exchange.messages:
                if message.get("role") != "system":  # These describe another machine.
                    appendix.add({"type": "message", "message": message})
        for entry in settings:
            appendix.add(entry)
        with self.path.open("ab") as file:
            file.write(appendix.data)
        self._starts = starts
        return self.path


def begin_session(folder: Path, sessions: Path, body: bytes = b"") -> Path:
    began, session_id = now(), str(uuid.uuid4())
    header = {"type": "session", "version": 3, "id": session_id, "timestamp": began}
    path = sessions / f"{began.replace(':', '-').replace('.', '-')}_{session_id}.jsonl"
    first_line = json.dumps(header | {"cwd": str(folder)})
    write_atomically(path, f"{first_line}\n{body.decode(errors='replace')}")
    return path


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
        links = {"id": uuid.uuid4().hex[:12], "parentId": self._parent, "timestamp": now()}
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


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")

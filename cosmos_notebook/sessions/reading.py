"""Session files of versions 1 to 3, read as version 3."""

import codecs
import hashlib
import json
import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from ..errors import SessionError
from ..protocol.framing import MAX_RECORD_BYTES, Framer, Oversized, repair
from .entries import Entry, Header, QueueState, SessionInfo, has_odd_shape, typed_entry

NEWEST_VERSION = 3
_READ_BYTES = 2**20
_MAX_LOGGED_PROBLEMS = 5
log = logging.getLogger("cosmos_notebook")


@dataclass(frozen=True)
class Problem:
    """A line that could not be read as it stood."""

    line: int
    reason: str


@dataclass
class Session:
    """A session file's content. `problems` lists its damaged lines."""

    header: Header
    entries: list[Entry] = field(default_factory=list, repr=False)
    queue_state: QueueState | None = None
    problems: list[Problem] = field(default_factory=list)

    @property
    def name(self) -> str | None:
        names = [entry.name for entry in self.entries if isinstance(entry, SessionInfo)]
        return names[-1] if names else None

    @property
    def tree(self) -> dict[str | None, list[Entry]]:
        """Children by their parent's id. Roots, and entries with a lost parent, are under None."""
        known = {entry.id for entry in self.entries}
        children: dict[str | None, list[Entry]] = {}
        for entry in self.entries:
            parent = entry.parent_id if entry.parent_id in known else None
            children.setdefault(parent, []).append(entry)
        return children

    def branch(self, leaf_id: str | None = None) -> list[Entry]:
        """The path from the root to an entry: by default to the last, as the model sees it."""
        unvisited = {entry.id: entry for entry in self.entries}
        at = leaf_id or (self.entries[-1].id if self.entries else None)
        path = []
        while at in unvisited:
            path.append(unvisited.pop(at))
            at = path[-1].parent_id
        return path[::-1]

    def undone_ids(self) -> set[str]:
        """Of the entries that an undo or an edit has taken out of the conversation."""
        standing = {entry.id for entry in self.branch()}
        said = (entry for entry in self.entries if not isinstance(entry, SessionInfo))
        return {entry.id for entry in said} - standing

    def to_jsonl(self) -> str:
        """The text of a session file, of version 3 or later."""
        header = self.header.to_wire() | {"version": max(self.header.version, NEWEST_VERSION)}
        lines = [header, *(entry.to_wire() for entry in self.entries)]
        lines += [self.queue_state.to_wire()] if self.queue_state else []
        return "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)


class SessionParser:
    """Reads a file's bytes in pieces of any size."""

    def __init__(self, source: str) -> None:
        self.header: Header | None = None
        self.queue_state: QueueState | None = None
        self.problems: list[Problem] = []
        self._source = source
        self._framer = Framer()
        self._line = 0
        self._position = 0
        self._previous_id: str | None = None

    def feed(self, data: bytes) -> list[Entry]:
        return [entry for line in self._framer.feed(data) if (entry := self._take(line))]

    def finish(self) -> list[Entry]:
        """Read a last line that has no line end. Half of one is the agent still writing."""
        [line] = self._framer.feed(b"\n")
        entry = self._take(line, unfinished=True)
        return [entry] if entry else []

    def _take(self, line: bytes, *, unfinished: bool = False) -> Entry | None:
        self._line += 1
        oversized = isinstance(line, Oversized)
        line = line.removeprefix(codecs.BOM_UTF8).strip()
        if not line:
            return None
        fields = None if oversized else self._object_in(line)
        if self.header is None:
            self._take_header(fields, line)
            return None
        if fields is not None and fields.get("type") == "queue_state":
            self.queue_state = QueueState.model_validate(fields)
            return None
        self._position += 1
        if fields is not None:
            return self._take_entry(fields, self.header)
        if oversized:
            self._report(f"it is over {MAX_RECORD_BYTES >> 20} MiB")
        elif not unfinished:
            self._report("it is not a JSON object, or is nested over 200 deep")
        return None

    def _object_in(self, line: bytes) -> dict[str, Any] | None:
        try:
            try:
                fields = from_json(line, allow_inf_nan=False)
            except ValueError:
                fields = from_json(repair(line), allow_inf_nan=False)
                self._report("it held characters that are not UTF-8, which were replaced")
        except (ValueError, RecursionError):
            return None
        return fields if isinstance(fields, dict) else None

    def _take_header(self, fields: dict[str, Any] | None, line: bytes) -> None:
        cause = "its first line is not a session header"
        if b"\x00" in line[:8]:
            cause = "it is not UTF-8 text. If it is UTF-16, save it as UTF-8"
        elif b"}\r{" in line:
            cause = "its lines end in CR alone. Save it with LF or CRLF line ends"
        try:
            if fields is None or fields.get("type") != "session":
                raise SessionError(f"{self._source} is not a session file: {cause}.")
            self.header = Header.model_validate(fields)
        except ValidationError as error:
            wrong = error.errors()[0]["loc"][0]
            raise SessionError(f"The header of {self._source} has no valid {wrong}.") from None
        if self.header.version > NEWEST_VERSION:
            self._report(f"version {self.header.version} is newer than this reader knows")

    def _take_entry(self, fields: dict[str, Any], header: Header) -> Entry | None:
        if fields.get("type") == "session":
            self._report("it is a second header; one file holds one session")
            return None
        if header.version < 2:
            self._link_version_1(fields, header)
        message = fields.get("message")
        if (
            header.version < 3
            and isinstance(message, dict)
            and message.get("role") == "hookMessage"
        ):
            message["role"] = "custom"
        try:
            entry = typed_entry(fields)
        except ValidationError as error:
            self._report(f"it has no valid {error.errors()[0]['loc'][0]}")
            return None
        if has_odd_shape(entry):
            self._report(f"its {entry.type} has an odd shape, so it is kept but not counted")
        self._previous_id = entry.id
        return entry

    def _link_version_1(self, fields: dict[str, Any], header: Header) -> None:
        def id_at(position: int) -> str:
            return hashlib.sha256(f"{header.id}:{position}".encode()).hexdigest()[:16]

        fields.setdefault("id", id_at(self._position))
        fields.setdefault("parentId", self._previous_id)
        if isinstance(kept := fields.get("firstKeptEntryIndex"), int):
            fields["firstKeptEntryId"] = id_at(kept)

    def _report(self, reason: str) -> None:
        self.problems.append(Problem(self._line, reason))
        if len(self.problems) <= _MAX_LOGGED_PROBLEMS:
            log.warning("%s, line %d: %s.", self._source, self._line, reason)


def parse_session(content: str | bytes) -> Session:
    """Read a session from a file's text or bytes."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    return _parse(iter([data]), "The text")


def read_session(path: str | os.PathLike[str]) -> Session:
    """Read a session file. A damaged line is reported in `problems`, and the rest is read."""
    try:
        with Path(path).expanduser().open("rb") as file:
            return _parse(iter(lambda: file.read(_READ_BYTES), b""), os.fspath(path))
    except OSError as error:
        raise SessionError(f"Cannot read {os.fspath(path)}: {error.strerror}.") from None


def _parse(chunks: Iterator[bytes], source: str) -> Session:
    parser = SessionParser(source)
    entries = [entry for chunk in chunks for entry in parser.feed(chunk)]
    entries += parser.finish()
    if parser.header is None:
        raise SessionError(f"{source} is not a session file: it is empty.")
    return Session(parser.header, entries, parser.queue_state, parser.problems)

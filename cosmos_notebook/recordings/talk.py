"""What has been said in a notebook's side panel, in `.auggie/talks`.

Each line is an entry, and a later one with the same id replaces it. An entry has what the panel
shows. What the model remembers is in the turn's recording.
"""

import os
import threading
import uuid
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

from ..errors import NewerFormat
from ..files import is_newer
from ..turns.places import PANEL
from ..turns.turn import Turn
from .store import RecordingStore, Stored, read_recording

FORMAT = 1
_KNOWN_CELLS = 30
_NOT_STORED = {"value", "messages", "context", "context_images"}


class Entry(BaseModel):
    format: int = FORMAT
    id: str
    source: str  # As a cell would have it.
    conversation: str
    turn: dict[str, Any] | None = None  # None where a new conversation begins.
    after: str | None = None  # The notebook's last cell at the time.
    # By these, a notebook that has been renamed finds its talk.
    notebook: str = ""
    cells: list[str] = []

    def shown(self) -> Turn:
        """Raises ValueError."""
        return _turns().validate_python(self.turn)


def stored_form(turn: Turn) -> dict[str, Any]:
    form: dict[str, Any] = _turns().dump_python(turn, exclude=_NOT_STORED)
    return form


@cache
def _turns() -> TypeAdapter[Turn]:
    return TypeAdapter(Turn)


class Talk:
    """One notebook's. Jobs and the main thread share it, under its lock."""

    def __init__(self, store: RecordingStore, notebook: str, cells: Sequence[str]) -> None:
        self.problem = ""  # Why it is not being kept.
        self._store = store
        self._notebook = notebook
        self._cells = list(cells)
        self._lock = threading.Lock()
        if not self._path.exists() and (former := self._file_before_a_rename()):
            self._take_over(former)
        self._entries = {each.id: each for each in self._read(self._path)}

    @property
    def entries(self) -> list[Entry]:
        with self._lock:
            return list(self._entries.values())

    @property
    def _path(self) -> Path:
        return self._store.talk_file(self._notebook)

    def follow(self, notebook: str, cells: Sequence[str]) -> None:
        with self._lock:
            former = self._path
            self._notebook = notebook
            self._cells = list(cells)
            if former != self._path:
                self._take_over(former)

    def add(self, entry: Entry, *, lasting: bool) -> None:
        place = {"notebook": self._notebook, "cells": self._cells[:_KNOWN_CELLS]}
        with self._lock:
            self._entries[entry.id] = entry.model_copy(update=place)
            if lasting and not self.problem:
                self._append(self._entries[entry.id])

    def begin_anew(self, conversation: str, *, lasting: bool) -> None:
        if self.since_the_start_of(conversation):
            start = Entry(
                id=PANEL + uuid.uuid4().hex, source="%auggie new", conversation=conversation
            )
            self.add(start, lasting=lasting)

    def since_the_start_of(self, conversation: str) -> list[Entry]:
        own = [each for each in self.entries if each.conversation == conversation]
        starts = [at + 1 for at, each in enumerate(own) if each.turn is None]
        return own[max(starts, default=0) :]

    def recordings_of(self, entries: Sequence[Entry]) -> dict[str, Stored]:
        paths = self._store.by_cell(each.id for each in entries)
        read = {cell: read_recording(path, lambda _: None) for cell, path in paths.items()}
        return {cell: stored for cell, stored in read.items() if stored}

    def _append(self, entry: Entry) -> None:
        try:
            line = entry.model_dump_json().encode()
            self._store.prepare()
            self._path.parent.mkdir(exist_ok=True)
            with open(self._path, "ab", opener=_private) as file:
                file.write(b"\n" + line)  # The last writer may have ended in the middle of one.
        except (OSError, ValueError) as error:
            self.problem = f"This talk cannot be saved, so it ends with the kernel: {error}"

    def _read(self, path: Path) -> list[Entry]:
        entries = []
        with suppress(OSError), path.open("rb") as file:
            for line in filter(bytes.strip, file):
                with suppress(ValueError):  # A line may be cut short, by a kill or a full disk.
                    fields = from_json(line)
                    if not is_newer(fields, FORMAT):
                        entries.append(Entry.model_validate(fields))
                    elif path == self._path:
                        self.problem = str(NewerFormat("This notebook's talk"))
        return entries

    def _file_before_a_rename(self) -> Path | None:
        for path in self._store.talk_files():
            for last in self._read(path)[-1:]:
                is_gone = not (self._store.folder / last.notebook).exists()
                is_unclaimed = is_gone and path == self._store.talk_file(last.notebook)
                if is_unclaimed and set(last.cells) & set(self._cells):
                    return path
        return None

    def _take_over(self, former: Path) -> None:
        """Its last entry then says whose it is."""
        if former.exists() and not self._path.exists():
            with suppress(OSError):
                former.rename(self._path)
            for last in self._read(self._path)[-1:] if not self.problem else ():
                self._append(last.model_copy(update={"notebook": self._notebook}))


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

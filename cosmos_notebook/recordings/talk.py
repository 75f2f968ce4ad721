"""What has been said in a notebook's side panel, in `.auggie/talks`.

That history is the notebook's talk. Each line of its file is an entry, and a later one with the
same id replaces it. An entry has what the panel shows. What the model remembers is in the turn's
recording, which has the entry's id in place of a cell's.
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


class TalkEntry(BaseModel):
    """One message in the panel with its turn, or the start of a new conversation."""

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
        """Return the entry's turn, for display. Raises ValueError if it has none or is damaged."""
        return _turn_adapter().validate_python(self.turn)


def stored_form(turn: Turn) -> dict[str, Any]:
    """Return a turn as `TalkEntry.turn` holds it, without what the panel does not show."""
    form: dict[str, Any] = _turn_adapter().dump_python(turn, exclude=_NOT_STORED)
    return form


@cache
def _turn_adapter() -> TypeAdapter[Turn]:
    return TypeAdapter(Turn)


class Talk:
    """The panel's history for one notebook.

    Jobs and the main thread share it, under its lock. `cells` are the ids of the notebook's cells.
    """

    def __init__(self, store: RecordingStore, notebook: str, cells: Sequence[str]) -> None:
        self.problem = ""  # Why the talk is not being saved, if it is not.
        self._store = store
        self._notebook = notebook
        self._cells = list(cells)
        self._lock = threading.Lock()
        if not self._path.exists():
            former_path = self._file_before_a_rename()
            if former_path:
                self._take_over(former_path)
        self._entries = {each.id: each for each in self._read(self._path)}

    @property
    def entries(self) -> list[TalkEntry]:
        with self._lock:
            return list(self._entries.values())

    @property
    def _path(self) -> Path:
        return self._store.talk_file(self._notebook)

    def follow(self, notebook: str, cells: Sequence[str]) -> None:
        """Take the notebook's present name and cell ids, and move the file if it was renamed."""
        with self._lock:
            former = self._path
            self._notebook = notebook
            self._cells = list(cells)
            if former != self._path:
                self._take_over(former)

    def add(self, entry: TalkEntry, *, lasting: bool) -> None:
        """Add an entry, or replace the one with its id. With `lasting`, save it to the file too."""
        whose = {"notebook": self._notebook, "cells": self._cells[:_KNOWN_CELLS]}
        with self._lock:
            self._entries[entry.id] = entry.model_copy(update=whose)
            if lasting and not self.problem:
                self._append(self._entries[entry.id])

    def begin_anew(self, conversation: str, *, lasting: bool) -> None:
        """Add an entry that starts the conversation afresh, unless nothing has been said in it."""
        if self.since_the_start_of(conversation):
            start = TalkEntry(
                id=PANEL + uuid.uuid4().hex, source="%auggie new", conversation=conversation
            )
            self.add(start, lasting=lasting)

    def since_the_start_of(self, conversation: str) -> list[TalkEntry]:
        """Return a conversation's entries since it was last begun anew."""
        entries = [entry for entry in self.entries if entry.conversation == conversation]
        # An entry with no turn marks a new beginning, and is not returned.
        starts = [index + 1 for index, entry in enumerate(entries) if entry.turn is None]
        return entries[max(starts, default=0) :]

    def recordings_of(self, entries: Sequence[TalkEntry]) -> dict[str, Stored]:
        """Return the recording of each entry that has one, by the entry's id."""
        paths = self._store.by_cell(each.id for each in entries)
        read = {cell: read_recording(path, warn=lambda _: None) for cell, path in paths.items()}
        return {cell: stored for cell, stored in read.items() if stored}

    def _append(self, entry: TalkEntry) -> None:
        """Add an entry to the file. A failure is noted in `problem`, which stops further saving."""
        try:
            line = entry.model_dump_json().encode()
            self._store.prepare()  # Makes `.auggie`.
            self._path.parent.mkdir(exist_ok=True)
            with open(self._path, "ab", opener=_open_for_owner_only) as file:
                file.write(b"\n" + line)  # The last writer may have ended in the middle of one.
        except (OSError, ValueError) as error:
            self.problem = f"This talk cannot be saved, so it ends with the kernel: {error}"

    def _read(self, path: Path) -> list[TalkEntry]:
        """Return a file's entries, without those that are damaged or from a newer release.

        A newer one in this notebook's own file sets `problem`, so that nothing is added to it.
        """
        entries = []
        with suppress(OSError), path.open("rb") as file:
            for line in filter(bytes.strip, file):
                with suppress(ValueError):  # A line may be cut short, by a kill or a full disk.
                    fields = from_json(line)
                    if not is_newer(fields, FORMAT):
                        entries.append(TalkEntry.model_validate(fields))
                    elif path == self._path:
                        self.problem = str(NewerFormat("This notebook's talk"))
        return entries

    def _file_before_a_rename(self) -> Path | None:
        """Find the talk of a notebook that is gone, and that shared a cell with this one."""
        for path in self._store.talk_files():
            entries = self._read(path)
            if not entries:
                continue
            last = entries[-1]
            is_gone = not (self._store.folder / last.notebook).exists()
            # A file that is not at the path for that name has been taken over by another notebook.
            is_unclaimed = is_gone and path == self._store.talk_file(last.notebook)
            if is_unclaimed and set(last.cells) & set(self._cells):
                return path
        return None

    def _take_over(self, former: Path) -> None:
        """Move the file of the notebook's former name to its new one, unless that has a file.

        The last entry says whose a talk is, so it is saved again with the new name.
        """
        if not former.exists() or self._path.exists():
            return
        with suppress(OSError):
            former.rename(self._path)
        if self.problem:
            return
        if entries := self._read(self._path):
            self._append(entries[-1].model_copy(update={"notebook": self._notebook}))


def _open_for_owner_only(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)

"""The `.auggie` folder.

A recording's file is named with five short digests: `PROMPT-QUESTION-CELL-OWNERSTATE.json`. So
files can be found without being read. A question is the digest of a prompt with its options and
its type. OWNER stands for the notebook and the occurrence, and STATE for the inputs, history and
cells that the turn saw. The occurrence counts the turns of one execution of a cell. A signed
recording is one that this user made or approved.
"""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from ..digests import digest
from ..errors import NewerFormat
from ..files import OWN_FOLDER, is_newer, own_folder_in, read_text, write_atomically
from ..text import one_line
from ..turns.turn import Turn
from .mends import LaterWork, work_of
from .ownership import Owner
from .recording import FORMAT, Recording
from .signing import is_signed, sign
from .upgrading import in_todays_shape

MAX_RECORDING_BYTES = 2**27
_NAME = re.compile(r"(?:[0-9a-f]+-){3}[0-9a-f]+\.json")
Warn = Callable[[str], None]


@dataclass
class Stored:
    """A recording as it was read."""

    recording: Recording
    path: Path
    signed: bool  # This user's key signed it, and it has not been altered.
    content: dict[str, Any]  # As the file has it.

    @property
    def is_in_current_format(self) -> bool:
        """Whether it was stored in the current format."""
        return bool(self.content["format"] == FORMAT)


class Listing:
    """The recordings that were in a folder when this was made, found by their names alone."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._names = os.listdir(folder)  # noqa: PTH208 (paths are slow)
        except OSError:
            self._names = []

    def all(self) -> list[Path]:
        return self._paths(self._names)

    def of_prompt(self, prompt: str, *questions: str) -> list[Path]:
        """Return the files of a prompt. If `questions` are given, return only theirs."""
        prompt_tag = digest(prompt)[:8]
        prefixes = tuple(f"{prompt_tag}-{question[:12]}" for question in questions) or (prompt_tag,)
        return self._paths([name for name in self._names if name.startswith(prefixes)])

    def of_cell(self, prompt: str, cell: str | None) -> list[Path]:
        return [path for path in self.of_prompt(prompt) if _cell_tag_in(path) == _cell_tag(cell)]

    def of_owner(self, owner: Owner) -> list[Path]:
        tag = f"-{_owner_tag(owner)}"
        return self._paths([name for name in self._names if tag in name])

    def _paths(self, names: list[str]) -> list[Path]:
        """Return the paths of those names that have the form of a recording's."""
        return [self._folder / name for name in names if _NAME.fullmatch(name)]


class RecordingStore:
    def __init__(self, notebook_folder: Path) -> None:
        self.folder = notebook_folder
        self.root = notebook_folder / OWN_FOLDER

    def listing(self) -> Listing:
        """Return the recordings that are in the folder now."""
        return Listing(self.root)

    def map_file(self, question: str) -> Path:
        return self.root / "maps" / f"{question[:16]}.jsonl"

    def map_files(self) -> list[Path]:
        return sorted(self.root.glob("maps/*.jsonl"))

    def is_of(self, path: Path, owner: Owner) -> bool:
        return f"-{_owner_tag(owner)}" in path.name

    def by_cell(self, cells: Iterable[str]) -> dict[str, Path]:
        """Return one file for each of these cell ids that has any."""
        paths = {_cell_tag_in(path): path for path in self.listing().all()}
        return {cell: paths[_cell_tag(cell)] for cell in cells if _cell_tag(cell) in paths}

    def talk_files(self) -> list[Path]:
        return sorted(self.root.glob("talks/*.jsonl"))

    def talk_file(self, notebook: str) -> Path:
        return self.root / "talks" / f"{digest(notebook)[:16]}.jsonl"

    def save(
        self, prompt: str, recording: Recording, warn: Warn, *, signed: bool = True
    ) -> Path | None:
        """Write a recording and return its path. If that fails, warn and return None."""
        owner = Owner(recording.notebook, recording.cell, recording.occurrence)
        state = digest(sorted(recording.inputs.items()), recording.history, recording.seen)[:12]
        parts = [digest(prompt)[:8], recording.question[:12], _owner_tag(owner) + state]
        path = self.root / ("-".join(parts) + ".json")
        while is_of_a_newer_release(path):  # Leave that file, and take a longer name.
            path = path.with_stem(path.stem + "0")
        try:
            self.prepare()
            write_recording(path, recording, signed=signed)
        except (OSError, ValueError) as error:
            warn(f"This turn was not recorded, so it will be asked again: {error}")
            return None
        return path

    def work(self) -> list[LaterWork]:
        """Return what each readable recording in the folder says its turn did to the cells."""
        work = []
        for path in self.listing().all():
            with suppress(OSError):
                status = path.stat()
                # The file's time is no part of its version, since each replay changes that.
                version = (status.st_ino, status.st_size)
                work += _work_in(path, version)
        return work

    def prepare(self) -> None:
        """Make the `.auggie` folder if it is not there."""
        own_folder_in(self.folder)

    def files(self) -> list[Path]:
        """Return every recording's file, with those in subfolders."""
        return sorted(path for path in self.root.rglob("*.json") if _NAME.fullmatch(path.name))


def remove(paths: Iterable[Path]) -> None:
    """Delete recordings, but none that a newer release wrote."""
    for path in paths:
        with suppress(OSError):
            if not is_of_a_newer_release(path):
                path.unlink()


def read_recording(path: Path, warn: Warn) -> Stored | None:
    return stored_in(partial(_content_of, path), path, warn)


def stored_in(read: Callable[[], Any], path: Path, warn: Warn) -> Stored | None:
    """Check and load the JSON data that `read` returns, which comes from `path`.

    If it is damaged or from a newer release, warn and return None.
    """
    try:
        content = read()
        if is_newer(content, FORMAT):
            warn(str(NewerFormat(f"The recording {path.name}")))
            return None
        if content["format"] not in range(1, FORMAT + 1):
            raise ValueError("it states no format")
        signature = content.pop("signature", None)
        recording = in_todays_shape(content)  # Upgrades an earlier format.
        # These two are run only to find damage now, and not in the middle of a replay.
        recording.fill(Turn())
        datetime.fromisoformat(recording.recorded)
    except (OSError, ValueError, KeyError, TypeError) as error:
        warn(f"Skipped the damaged recording {path.name}: {one_line(str(error), 120)}")
        return None
    return Stored(recording, path, signed=is_signed(content, signature), content=content)


@lru_cache(maxsize=10_000)
def _work_in(path: Path, _version: tuple[int, int]) -> list[LaterWork]:
    """Return a file's work as a list of one, or none if it cannot be read.

    `_version` is there only so that a changed file misses the cache.
    """
    stored = read_recording(path, warn=lambda _: None)
    return [work_of(stored.recording)] if stored else []


def _content_of(path: Path) -> Any:
    if path.stat().st_size > MAX_RECORDING_BYTES:
        raise ValueError(f"it is over {MAX_RECORDING_BYTES >> 20} MiB")
    return from_json(read_text(path), allow_inf_nan=False)


def is_of_a_newer_release(path: Path) -> bool:
    try:
        return is_newer(_content_of(path), FORMAT)
    except (OSError, ValueError):
        return False


def write_recording(path: Path, recording: Recording, *, signed: bool = True) -> None:
    """Write a recording to `path`. Sign only a turn that the user ran, or has looked at."""
    _write(path, recording.model_dump(), signed=signed)


def copy_for(notebook: str, stored: Stored) -> Path:
    """Write a copy of a recording that belongs to another notebook. It keeps its format."""
    recording = stored.recording
    owner = Owner(notebook, recording.cell, recording.occurrence)
    prompt_tag, question_tag, _, owner_and_state = stored.path.name.split("-")
    state_and_suffix = owner_and_state[8:]
    path = stored.path.with_name(
        f"{prompt_tag}-{question_tag}-{_owner_tag(owner)}{state_and_suffix}"
    )
    _write(path, stored.content | {"notebook": notebook}, signed=stored.signed)
    return path


def sign_as_read(stored: Stored) -> None:
    """Sign and write back the content that the user was shown, even if the file has changed."""
    _write(stored.path, stored.content, signed=True)


def amend(path: Path, fields: dict[str, Any]) -> None:
    """Overwrite these fields in a recording's file, if readable. It keeps its format."""
    if stored := read_recording(path, warn=lambda _: None):
        _write(path, stored.content | fields, signed=stored.signed)


def as_text(fields: dict[str, Any], *, signed: bool, indent: int | None = None) -> str:
    """Return a recording's fields as JSON, with a signature that is null unless `signed`."""
    text = json.dumps(fields, ensure_ascii=False, allow_nan=False)
    # The round trip makes what is signed equal to what will be read back.
    content = from_json(text.encode(errors="replace"))
    signature = sign(content) if signed else None
    return to_json(content | {"signature": signature}, indent=indent).decode()


def _write(path: Path, fields: dict[str, Any], *, signed: bool) -> None:
    text = as_text(fields, signed=signed, indent=1)
    if len(text.encode()) >= MAX_RECORDING_BYTES:
        raise ValueError(f"it is over {MAX_RECORDING_BYTES >> 20} MiB")
    write_atomically(path, text + "\n")


def _owner_tag(owner: Owner) -> str:
    return f"{_cell_tag(owner.cell)}-{digest(owner.notebook, owner.occurrence)[:8]}"


def _cell_tag_in(path: Path) -> str:
    return path.name.split("-")[2]


def _cell_tag(cell: str | None) -> str:
    return digest(cell)[:8] if cell else "0"

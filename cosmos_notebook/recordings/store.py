"""The `.auggie` folder. A file's name holds digests of its prompt, question, cell and inputs."""

import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic_core import from_json

from ..client.turn import Turn
from ..files import write_atomically
from ..text import one_line
from ..tools.effects import digest
from .recording import FORMAT, Recording
from .signing import is_signed, sign

_FOLDER_NAME = ".auggie"
MAX_RECORDING_BYTES = 2**27
_NAME = re.compile(r"(?:[0-9a-f]+-){3}[0-9a-f]+\.json")
_IGNORE = "# Recordings hold your data. To keep them in git, empty this file.\n*\n"
Warn = Callable[[str], None]


@dataclass
class Stored:
    recording: Recording
    path: Path
    signed: bool


class RecordingStore:
    """With `many`, files lie in subfolders, so that thousands stay quick to find."""

    def __init__(self, notebook_folder: Path, *, many: bool = False) -> None:
        self.root = notebook_folder / _FOLDER_NAME
        self._many = many

    def find(self, prompt: str, question: str, cell: str | None, warn: Warn) -> list[Stored]:
        """This question's recordings, newest first."""
        paths = [p for p in self._paths(prompt, cell) if p.name.split("-")[1] == question[:12]]
        found = [stored for path in paths if (stored := read_recording(path, warn))]
        found = [each for each in found if each.recording.question == question]
        return sorted(found, key=lambda each: each.recording.recorded, reverse=True)

    def knows_prompt(self, prompt: str, cell: str | None) -> bool:
        return any(self._paths(prompt, cell))

    def save(self, prompt: str, recording: Recording, warn: Warn) -> Path | None:
        parts = [recording.question[:12], _cell_tag(recording.cell), digest(recording.inputs)[:12]]
        path = self._folder(prompt) / ("-".join([digest(prompt)[:8], *parts]) + ".json")
        try:
            if not self.root.exists():
                write_atomically(self.root / ".gitignore", _IGNORE)
            write_recording(path, recording)
        except (OSError, ValueError) as error:
            warn(f"This turn was not recorded, so it will be asked again: {error}")
            return None
        return path

    def files(self) -> list[Path]:
        return sorted(path for path in self.root.rglob("*.json") if _NAME.fullmatch(path.name))

    def _folder(self, prompt: str) -> Path:
        return self.root / "map" / digest(prompt)[:2] if self._many else self.root

    def _paths(self, prompt: str, cell: str | None) -> Iterator[Path]:
        folder, prefix = self._folder(prompt), digest(prompt)[:8]
        tags = (_cell_tag(cell), _cell_tag(None))
        with suppress(OSError):
            # Names, not paths: a folder can hold thousands.
            for name in os.listdir(folder):  # noqa: PTH208
                ours = name.startswith(prefix) and _NAME.fullmatch(name)
                if ours and (cell is None or name.split("-")[2] in tags):
                    yield folder / name


def read_recording(path: Path, warn: Warn) -> Stored | None:
    try:
        if path.stat().st_size > MAX_RECORDING_BYTES:
            raise ValueError(f"it is over {MAX_RECORDING_BYTES >> 20} MiB")
        content = from_json(path.read_text(encoding="utf-8-sig"), allow_inf_nan=False)
        if content["format"] != FORMAT:
            raise ValueError(f"its format is {content['format']}; upgrade cosmos-notebook")
        signature = content.pop("signature", None)
        recording = Recording.model_validate(content)
        recording.fill(Turn())
    except (OSError, ValueError, KeyError, TypeError) as error:
        warn(f"Skipped the damaged recording {path.name}: {one_line(str(error), 120)}")
        return None
    return Stored(recording, path, is_signed(content, signature))


def write_recording(path: Path, recording: Recording) -> None:
    """Write it signed: call this only for a turn that the user ran, or has looked at."""
    text = json.dumps(recording.model_dump(), ensure_ascii=False, allow_nan=False)
    content = from_json(text.encode(errors="replace"))
    text = json.dumps(content | {"signature": sign(content)}, indent=1, ensure_ascii=False)
    if len(text) > MAX_RECORDING_BYTES:
        raise ValueError(f"it is over {MAX_RECORDING_BYTES >> 20} MiB")
    write_atomically(path, text + "\n")


def _cell_tag(cell: str | None) -> str:
    return digest(cell)[:8] if cell else "0"

"""What a turn depended on, and what it changed."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..turns.paths import name_of

FORMAT = 2  # Of recordings. A change to any fingerprint needs a new one.
ABSENT = "absent"
READ_ONLY_INPUT = "approval mode"
OPAQUE = "no fingerprint"
MAX_FINGERPRINT_BYTES = 2**30
MAX_KEPT_FILE_BYTES = 2**26


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def file_fingerprint(path: Path) -> str:
    try:
        if not path.exists():
            return ABSENT
        if path.is_dir():
            return digest(sorted(each.name for each in path.iterdir() if each.name[0] != "."))
        if not path.is_file() or path.stat().st_size > MAX_FINGERPRINT_BYTES:
            return OPAQUE
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    except (OSError, ValueError):
        return OPAQUE


class Refusal(Exception):
    """A call, or a step of an undo, cannot be done. The message says why."""


class ChangedSince(Refusal):
    """The user has changed the thing since the turn saw or left it."""


@dataclass
class TurnEffects:
    """`inputs` has fingerprints under keys such as `variable df` and `file data.csv`, as they are
    taken for `recording_format`. `changes` is for the footer. `undo` has steps by the name of what
    each restores, and `lasting` names what none can. It has `lost_a_file` if it changed one of
    which `originals` had no room for a copy.

    Its turn's job owns it, and lends it to the main thread while a tool runs.
    """

    folder: Path
    recording_format: int = FORMAT
    inputs: dict[str, str] = field(default_factory=dict)
    bound: set[str] = field(default_factory=set)
    mutated: set[str] = field(default_factory=set)
    written: set[str] = field(default_factory=set)
    unrepeatable: str | None = None
    actions: int = 0
    changes: list[str] = field(default_factory=list)
    undo: list[tuple[str, Callable[[], object]]] = field(default_factory=list)
    lasting: list[str] = field(default_factory=list)
    originals: dict[Path, bytes | None] = field(default_factory=dict)
    lost_a_file: bool = False

    @property
    def changed(self) -> set[str]:
        return self.bound | self.mutated

    def depend(self, key: str, fingerprint: Callable[[], str]) -> None:
        if key not in self.inputs:
            self.inputs[key] = fingerprint()

    def read_file(self, path: Path) -> None:
        self.depend(f"file {self.name_of(path)}", lambda: file_fingerprint(path))

    def will_write(self, path: Path) -> None:
        """Keep what the file holds, for an undo."""
        room = MAX_KEPT_FILE_BYTES - sum(len(each or b"") for each in self.originals.values())
        with suppress(OSError, ValueError):
            if self.name_of(path) not in self.written:
                if not path.exists():
                    self.originals[path] = None
                elif path.is_file() and path.stat().st_size <= room:
                    self.originals[path] = path.read_bytes()
                else:
                    self.lost_a_file |= path.is_file()
        self.wrote_file(path)

    def ran_program(self) -> None:
        self.lasting.append("what its shell commands did")
        self.acted("ran shell commands")

    def used_unknown_tool(self, name: str) -> None:
        self.lasting.append(f"that it used {name}")
        self.acted(f"used {name}")

    def wrote_file(self, path: Path) -> None:
        self.written.add(self.name_of(path))
        self.acted("changed files")

    def acted(self, how: str) -> None:
        self.actions += 1
        self.cannot_repeat(how)

    def cannot_repeat(self, because: str) -> None:
        self.unrepeatable = self.unrepeatable or because

    def name_of(self, path: Path) -> str:
        return name_of(path, self.folder)

"""What a turn's answer rests on, each with its fingerprint."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from ..digests import file_fingerprint
from ..turns.paths import name_of


class InputKind(StrEnum):
    FILE = "file"
    VARIABLE = "variable"
    TOOL = "tool"
    REFERENCE = "reference"
    IMAGE = "image"
    APPROVAL = "approval"
    FORMER = "the"  # Only an earlier release took these. See recordings/upgrading.py.


@dataclass(frozen=True, order=True)
class Input:
    kind: InputKind
    name: str

    def __str__(self) -> str:
        """As it is stored, and as the user is told of it."""
        return f"{self.kind} {self.name}"

    @property
    def variables(self) -> list[str]:
        """The names that may stand for variables in it."""
        is_a_value = self.kind in (InputKind.VARIABLE, InputKind.REFERENCE)
        return re.findall(r"(?<![\w.'\"])[^\W\d]\w*", self.name) if is_a_value else []

    @classmethod
    def stored_as(cls, key: str) -> "Input":
        kind, _, name = key.partition(" ")
        return cls(InputKind(kind), name)


APPROVAL_MODE = Input(InputKind.APPROVAL, "mode")


class Inputs:
    """One turn's. Each keeps the fingerprint that it had when it was first read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._found: dict[Input, str] = {}

    @property
    def fingerprints(self) -> Mapping[Input, str]:
        return self._found

    def depend(self, read: Input, fingerprint: Callable[[], str]) -> str:
        if read not in self._found:
            self._found[read] = fingerprint()
        return self._found[read]

    def read_file(self, path: Path) -> str:
        file = Input(InputKind.FILE, name_of(path, self._folder))
        return self.depend(file, lambda: file_fingerprint(path))

    @contextmanager
    def not_counting(self) -> Iterator[None]:
        """What is read meanwhile is no input."""
        before = dict(self._found)
        try:
            yield
        finally:
            self._found = before

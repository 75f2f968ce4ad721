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
    """One thing that a turn read.

    Its `name` is a path, a variable's name, an expression or such.
    """

    kind: InputKind
    name: str

    def __str__(self) -> str:
        """Return the form that is stored and shown to the user, such as "variable df"."""
        return f"{self.kind} {self.name}"

    @property
    def variables(self) -> list[str]:
        """The identifiers in a variable's name or a reference's expression, less attributes."""
        if self.kind not in (InputKind.VARIABLE, InputKind.REFERENCE):
            return []
        return re.findall(r"(?<![\w.'\"])[^\W\d]\w*", self.name)

    @classmethod
    def stored_as(cls, key: str) -> "Input":
        """Make an Input from its `str` form."""
        kind, _, name = key.partition(" ")
        return cls(InputKind(kind), name)


APPROVAL_MODE = Input(InputKind.APPROVAL, "mode")


class Inputs:
    """The inputs of one turn. Each keeps the fingerprint that it had when it was first read."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._fingerprints: dict[Input, str] = {}

    @property
    def fingerprints(self) -> Mapping[Input, str]:
        return self._fingerprints

    def depend(self, read: Input, fingerprint: Callable[[], str]) -> str:
        """Note an input and return its fingerprint, which is taken only the first time."""
        if read not in self._fingerprints:
            self._fingerprints[read] = fingerprint()
        return self._fingerprints[read]

    def read_file(self, path: Path) -> str:
        """Note a file as an input, and return its fingerprint."""
        file = Input(InputKind.FILE, name_of(path, self._folder))
        return self.depend(file, lambda: file_fingerprint(path))

    @contextmanager
    def not_counting(self) -> Iterator[None]:
        """Forget, when the block ends, the inputs that were first read inside it."""
        before = dict(self._fingerprints)
        try:
            yield
        finally:
            self._fingerprints = before

"""The places where one turn's recording is kept: a file, and its cell's metadata."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..tools.workspace import Carry
from .carried import to_carry
from .recording import Recording
from .store import amend


@dataclass
class Shelf:
    """Keeps both copies of a recording in step. The running job of its conversation owns it."""

    recording: Recording
    path: Path | None  # None if it has no file.
    signed: bool
    carry: Carry

    @property
    def changed_cells(self) -> bool:
        return self.recording.changed_cells

    def update_cell(self) -> None:
        """Put the recording into its cell's metadata if it is settled, or else take it out."""
        # What fails here also fails when the file is written, and the user is told of that.
        with suppress(OSError, ValueError):
            self.carry(to_carry(self.recording, signed=self.signed))

    def amend(self, **fields: Any) -> None:
        """Change these fields of the recording, here and in both copies. Raises OSError."""
        self.recording = self.recording.model_copy(update=fields)
        self.update_cell()
        if self.path:
            amend(self.path, fields)

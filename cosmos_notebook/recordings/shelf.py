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
    """The running job of the turn's conversation owns it."""

    recording: Recording
    path: Path | None
    signed: bool
    carry: Carry

    @property
    def changed_cells(self) -> bool:
        return self.recording.changed_cells

    def update_cell(self) -> None:
        with suppress(OSError, ValueError):  # The user has been told that it was not recorded.
            self.carry(to_carry(self.recording, signed=self.signed))

    def amend(self, **fields: Any) -> None:
        """Raises OSError."""
        self.recording = self.recording.model_copy(update=fields)
        self.update_cell()
        if self.path:
            amend(self.path, fields)

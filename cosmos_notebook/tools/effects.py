"""What a turn read, what it changed, and whether a replay could do the same."""

from pathlib import Path

from ..changes.undo import TurnChanges
from .inputs import Inputs


class TurnEffects:
    """Its turn's job owns it, and lends it to the main thread while a tool runs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.inputs = Inputs(folder)
        self.changes = TurnChanges(folder)
        self._unrepeatable: str | None = None
        self._deeds = 0

    @property
    def unrepeatable(self) -> str | None:
        """The first thing that it did which a replay does not do."""
        return self._unrepeatable

    @property
    def deeds(self) -> int:
        """How often it has changed something outside the kernel."""
        return self._deeds

    def will_write(self, path: Path) -> None:
        self.changes.keep_copy(path)
        self.wrote_file(path)

    def wrote_file(self, path: Path) -> None:
        self.changes.note_written(path)
        self.acted("changed files")

    def ran_program(self) -> None:
        self.changes.cannot_restore("what its shell commands did")
        self.acted("ran shell commands")

    def used_unknown_tool(self, name: str) -> None:
        self.changes.cannot_restore(f"that it used {name}")
        self.acted(f"used {name}")

    def acted(self, how: str) -> None:
        self._deeds += 1
        self.cannot_repeat(how)

    def cannot_repeat(self, because: str) -> None:
        self._unrepeatable = self._unrepeatable or because

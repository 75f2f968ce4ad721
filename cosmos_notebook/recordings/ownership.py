"""Whose a recording is. Names and cell ids change, and some runners give neither."""

import platform
from collections.abc import Set
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path

from ..digests import digest
from ..turns.places import is_in_panel
from .recording import Recording


class Kinship(IntEnum):
    OWN = 0
    MOVED = 1  # The same notebook, as far as we know, but the cell's id has changed or is unknown.
    COPIED = 2  # The same cell, in the notebook that this one was copied from.
    UNSURE = 3  # Another id, and no name to go by. It counts if the cells around it are familiar.


@dataclass(frozen=True)
class Owner:
    """The `occurrence` counts the turns of one execution of the cell."""

    notebook: str
    cell: str | None
    occurrence: int

    def kinship(self, recording: Recording, folder: Path, rivals: Set[str]) -> Kinship | None:
        """`rivals` are the other cells here that ask the same."""
        if is_in_panel(recording.cell):  # What was said there is never repeated.
            return None
        named = bool(self.notebook and recording.notebook)
        renamed = named and not (folder / recording.notebook).exists()
        elsewhere = named and self.notebook != recording.notebook and not renamed
        if self.cell == recording.cell or not (self.cell and recording.cell):
            if elsewhere:
                return (
                    Kinship.COPIED if self.cell == recording.cell and self.cell else Kinship.UNSURE
                )
            return Kinship.OWN if self.cell == recording.cell else Kinship.MOVED
        if elsewhere or recording.cell in rivals:
            return None
        return Kinship.MOVED if named else Kinship.UNSURE


def place_of(folder: Path) -> str:
    return digest(platform.node(), str(folder))

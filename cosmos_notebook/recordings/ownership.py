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
    """How a recording is related to the cell that asks now."""

    OWN = 0
    MOVED = 1  # The same notebook, as far as we know, but the cell's id has changed or is unknown.
    COPIED = 2  # The same cell, in the notebook that this one was copied from.
    UNSURE = 3  # Another id, and no name to go by. It counts if the cells around it are familiar.


@dataclass(frozen=True)
class Owner:
    """The notebook and the cell that ask a turn. Either may be unknown, and is then empty."""

    notebook: str
    cell: str | None
    occurrence: int  # Counts the turns of one execution of the cell.

    def has_another_name(self, recording: Recording) -> bool:
        """Whether the recording's notebook and this one both have names, and those differ."""
        return bool(self.notebook and recording.notebook) and self.notebook != recording.notebook

    def kinship(self, recording: Recording, folder: Path, rivals: Set[str]) -> Kinship | None:
        """Return how a recording is related to this owner, or None if it is another's.

        `folder` holds the notebooks. `rivals` are the ids of this notebook's other cells that have
        the same prompt.
        """
        if is_in_panel(recording.cell):  # A turn of the side panel is never replayed.
            return None
        both_named = bool(self.notebook and recording.notebook)
        in_another_notebook = self.has_another_name(recording) and not is_gone(recording, folder)
        both_have_ids = bool(self.cell and recording.cell)
        same_id = self.cell == recording.cell
        if both_have_ids and not same_id:
            if in_another_notebook or recording.cell in rivals:
                return None
            return Kinship.MOVED if both_named else Kinship.UNSURE
        # From here on, the ids are the same or at least one is missing.
        if in_another_notebook:
            return Kinship.COPIED if both_have_ids else Kinship.UNSURE
        return Kinship.OWN if same_id else Kinship.MOVED


def is_gone(recording: Recording, folder: Path) -> bool:
    """Whether a recording's notebook has left the folder. It may be there under a new name."""
    return not (folder / recording.notebook).exists()


def place_of(folder: Path) -> str:
    """Return a digest of this machine and folder, to tell whether a turn was recorded here."""
    return digest(platform.node(), str(folder))

"""What is in a folder at one moment, as far as can be seen in a short time."""

import os
import stat
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ..files import OWN_FOLDER

MAX_SECONDS = 0.35
# Other programs keep these, and change them for their own ends.
PASSED_OVER = {OWN_FOLDER, ".git", ".ipynb_checkpoints", "__pycache__", "node_modules", ".venv"}


class Stamp(NamedTuple):
    mode: int
    inode: int
    size: int
    modified: int

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        if stat.S_ISDIR(status.st_mode):  # What is in it has stamps of its own.
            return cls(status.st_mode, 0, 0, 0)
        return cls(status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns)

    @property
    def content(self) -> tuple[int, ...]:
        """The same after a rename or a change of mode."""
        return self.inode, self.size, self.modified


def stamp_of(path: Path) -> Stamp | None:
    with suppress(OSError, ValueError):
        return Stamp.of(path.lstat())
    return None


@dataclass
class Listing:
    """By folder, and then by name. Only folders that were listed to their end are here."""

    folders: dict[str, dict[str, Stamp]] = field(default_factory=dict)
    seconds: float = 0
    is_whole: bool = True

    @classmethod
    def of(cls, root: Path, patience: float = 1) -> "Listing":
        """The nearest folders first."""
        listing = cls()
        began = time.monotonic()
        waiting = deque([str(root)])
        try:
            while waiting:
                folder = waiting.popleft()
                listing.folders[folder] = _stamps_in(
                    folder, waiting, began + patience * MAX_SECONDS
                )
        except TimeoutError:
            listing.is_whole = False
        listing.seconds = time.monotonic() - began
        return listing

    def differences(self, later: "Listing") -> Iterator[tuple[Path, Stamp | None]]:
        """Each path that is new, gone or changed, with its stamp here."""
        for folder in self.folders.keys() | later.folders.keys():
            then = self._contents_of(folder)
            now = later._contents_of(folder)
            if then is not None and now is not None and then != now:
                changed = (n for n in then.keys() | now.keys() if then.get(n) != now.get(n))
                yield from ((Path(folder, name), then.get(name)) for name in changed)

    def _contents_of(self, folder: str) -> dict[str, Stamp] | None:
        """Empty for a folder that was not there, and None where that is not known."""
        if folder in self.folders:
            return self.folders[folder]
        parent, name = os.path.split(folder)
        siblings = self._contents_of(parent) if name else None
        if siblings is None or (name in siblings and stat.S_ISDIR(siblings[name].mode)):
            return None
        return {}


def _stamps_in(folder: str, subfolders: deque[str], deadline: float) -> dict[str, Stamp]:
    stamps = {}
    try:
        entries = os.scandir(folder)
    except OSError:
        return {}
    with entries:
        for entry in entries:
            if time.monotonic() > deadline:
                raise TimeoutError
            if entry.name in PASSED_OVER:
                continue
            try:
                stamps[entry.name] = Stamp.of(entry.stat(follow_symlinks=False))
            except OSError:  # It has just been removed.
                continue
            if entry.is_dir(follow_symlinks=False):
                subfolders.append(entry.path)
    return stamps

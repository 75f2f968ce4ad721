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
    """What `lstat` says of a path: enough to see that it has changed, without reading it."""

    mode: int
    inode: int
    size: int
    modified: int  # In nanoseconds.

    @classmethod
    def of(cls, status: os.stat_result) -> "Stamp":
        if stat.S_ISDIR(status.st_mode):  # What is in it has stamps of its own.
            return cls(status.st_mode, inode=0, size=0, modified=0)
        return cls(status.st_mode, status.st_ino, status.st_size, status.st_mtime_ns)

    @property
    def identity(self) -> tuple[int, ...]:
        """The part that identifies the file's bytes. A rename or a change of mode keeps it."""
        return self.inode, self.size, self.modified


def stamp_of(path: Path) -> Stamp | None:
    """Return the stamp of a path, without following a link, or None if nothing is there."""
    with suppress(OSError, ValueError):
        return Stamp.of(path.lstat())
    return None


@dataclass
class Listing:
    """The stamps of everything under a folder."""

    # By folder, and then by name. Only folders that were listed to their end are here.
    folders: dict[str, dict[str, Stamp]] = field(default_factory=dict)
    seconds: float = 0  # How long the listing took.
    is_whole: bool = True  # False if time ran out first.

    @classmethod
    def of(cls, root: Path, patience: float = 1) -> "Listing":
        """List `root`, the nearest folders first, for at most `patience` times `MAX_SECONDS`."""
        listing = cls()
        began = time.monotonic()
        deadline = began + patience * MAX_SECONDS
        waiting = deque([str(root)])
        try:
            while waiting:
                folder = waiting.popleft()
                listing.folders[folder] = _stamps_in(folder, subfolders=waiting, deadline=deadline)
        except TimeoutError:
            listing.is_whole = False
        listing.seconds = time.monotonic() - began
        return listing

    def differences(self, later: "Listing") -> Iterator[tuple[Path, Stamp | None]]:
        """Yield each path that is new, gone or changed in `later`, with its earlier stamp.

        That stamp is None for a new path. A folder that either listing did not reach is skipped.
        """
        for folder in self.folders.keys() | later.folders.keys():
            then = self._contents_of(folder)
            now = later._contents_of(folder)
            if then is None or now is None or then == now:
                continue
            for name in then.keys() | now.keys():
                if then.get(name) != now.get(name):
                    yield Path(folder, name), then.get(name)

    def _contents_of(self, folder: str) -> dict[str, Stamp] | None:
        """Return a folder's stamps: empty if it did not exist, and None if that is not known."""
        if folder in self.folders:
            return self.folders[folder]
        # It was not listed. Its parent's listing shows whether it was there at all.
        parent, name = os.path.split(folder)
        siblings = self._contents_of(parent) if name else None
        if siblings is None:
            return None
        existed_unlisted = name in siblings and stat.S_ISDIR(siblings[name].mode)
        return None if existed_unlisted else {}


def _stamps_in(folder: str, subfolders: deque[str], deadline: float) -> dict[str, Stamp]:
    """Return the stamps in one folder by name, and append its folders to `subfolders`.

    Raises TimeoutError once the deadline has passed.
    """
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

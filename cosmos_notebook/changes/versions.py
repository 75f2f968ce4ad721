"""What one path held at one moment, and the copies from which that can come back."""

import os
import platform
import shutil
import stat
import tempfile
import weakref
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import psutil

from ..digests import digest, file_fingerprint
from .change import Side
from .listing import Stamp, stamp_of

_MAX_COMPARED_BYTES = 2**22


@dataclass(eq=False)
class FileContent:
    """Stands for a file's bytes. Two versions share one where the file was only renamed."""

    copy: Path | None = None  # Where the bytes are kept, among the copies or in the trash.
    digest: str | None = None  # For a small file, whose time alone could miss a quick change.

    @property
    def is_kept(self) -> bool:
        return self.copy is not None and self.copy.exists()


@dataclass(frozen=True, eq=False)
class Version:
    """The file, folder or link that was at a path at one moment."""

    stamp: Stamp
    content: FileContent = field(default_factory=FileContent)
    link: str | None = None  # Where it points, if it is a link and that is known.

    @classmethod
    def of(cls, path: Path) -> "Version | None":
        """Return what is at a path now, or None if nothing is. It makes no copy."""
        stamp = stamp_of(path)
        if not stamp:
            return None
        if stat.S_ISLNK(stamp.mode):
            return cls(stamp, link=str(path.readlink()))
        is_small = stat.S_ISREG(stamp.mode) and stamp.size <= _MAX_COMPARED_BYTES
        return cls(stamp, FileContent(digest=file_fingerprint(path) if is_small else None))

    @property
    def is_file(self) -> bool:
        return stat.S_ISREG(self.stamp.mode)

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.stamp.mode)


@dataclass(eq=False)
class PathChange:
    """One path before and after a turn. A version is None where nothing was at the path."""

    path: Path
    before: Version | None
    after: Version | None

    def __post_init__(self) -> None:
        self.now = self.after  # As the turn, or the last undo or redo, left it.

    def at(self, side: Side) -> Version | None:
        return self.before if side == Side.BEFORE else self.after


def are_alike(one: Version | None, other: Version | None) -> bool:
    """Whether two versions hold the same: by target or digest, or else by size and time."""
    if one is None or other is None:
        return one is other
    if one.stamp.mode != other.stamp.mode:
        return False
    if one.link and other.link:
        return one.link == other.link
    if one.content.digest and other.content.digest:
        return one.content.digest == other.content.digest
    return (one.stamp.size, one.stamp.modified) == (other.stamp.size, other.stamp.modified)


class Copies:
    """A private folder for one kernel's copies. It goes when the kernel does."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._folder: Path | None = None
        self._numbers = count()

    def copy(self, path: Path) -> Path:
        """Copy a file into the private folder, and return the copy's path. Raises OSError."""
        return Path(shutil.copyfile(path, self._new_place()))

    def link(self, path: Path) -> Path:
        """Hard-link a file into the private folder, and return the link's path.

        Raises OSError. A link costs nothing, and outlives a removal of the file, but not a write to
        it.
        """
        place = self._new_place()
        place.hardlink_to(path)
        return place

    def _new_place(self) -> Path:
        """Return an unused path in the private folder, making that folder if it is missing."""
        if not (self._folder and self._folder.exists()):
            self._home.mkdir(parents=True, exist_ok=True)
            _remove_folders_of_dead_kernels(self._home)
            self._folder = Path(
                tempfile.mkdtemp(prefix=f"{_host()}-{os.getpid()}-", dir=self._home)
            )
            weakref.finalize(self, _remove_if_ours, self._folder, os.getpid())
        return self._folder / str(next(self._numbers))


def _host() -> str:
    """Return a short tag for this machine, which starts the names of its kernels' folders.

    A home folder may be shared with other machines, whose processes we cannot see.
    """
    return digest(platform.node())[:8]


def _remove_if_ours(folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # And not a child that the user's code has forked.
        shutil.rmtree(folder, ignore_errors=True)


def _remove_folders_of_dead_kernels(home: Path) -> None:
    """Delete the folders of copies that were left by this machine's kernels that have ended."""
    for each in home.glob(f"{_host()}-*"):
        with suppress(ValueError):
            pid = int(each.name.split("-")[1])  # The name is host-pid-random.
            if not psutil.pid_exists(pid):
                shutil.rmtree(each, ignore_errors=True)

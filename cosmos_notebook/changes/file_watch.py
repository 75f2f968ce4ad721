"""Notices the files that a turn changes, whatever program writes them, and keeps copies.

A "stamp" is a path's mode, inode, size and time, and a `Listing` has the stamps of a whole folder.
A `Version` is what was at one path: its stamp and, if we made one, a copy of the file.
"""

import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from .files import FileChanges
from .listing import PASSED_OVER, Listing, stamp_of
from .named_paths import paths_named_in, project_folders_named_in
from .versions import Copies, PathChange, Version, are_alike

MAX_COPIED_BYTES = 2**30
MAX_GUESSED_BYTES = 2**28  # For files that a call only names, and may well only read.
_MAX_GUESSING_SECONDS = 0.25
_QUICK_SECONDS = 0.02
_MAX_NAMED = 5000
_PATIENCE_OUTSIDE = 0.25


class FileWatch:
    """Watches the files for one turn.

    Listings of the folder show what has changed. It is listed around each call or, if that is slow,
    only at the first call and at the end. Copies for undo are made beforehand, of the files that a
    call is known to write (`will_write`) or only names (`may_write`).
    """

    def __init__(self, folder: Path, copies: Copies) -> None:
        self._folder = folder
        self._copies = copies
        self._before: dict[Path, Version | None] = {}  # By real path. None if nothing was there.
        self._touched: set[Path] = set()  # Written by the turn, so their `_before` is final.
        self._ignored: set[Path] = set()
        self._listing: Listing | None = None
        self._copied_bytes = 0
        self._guessing_seconds = 0.0  # The time that `may_write` has taken so far.
        self._listings_outside: dict[Path, Listing] = {}  # Of named folders, before the calls.
        # Files outside that changed during a call which did not name them. We cannot tell by whom.
        self.unclaimed: set[Path] = set()
        self.saw_all = True  # False once a listing has run out of time.

    def ignore(self, path: Path) -> None:
        """Leave out a file that another program saves meanwhile, and its `.~` temporary twin."""
        self._ignored |= {_real(path), _real(path.with_name(f".~{path.name}"))}

    def begin(self) -> None:
        """List the folder before a call, unless an earlier listing is still waiting for `end`."""
        self._listing = self._listing or Listing.of(self._folder)

    def end(self, *, even_if_slow: bool = False) -> list[Path]:
        """List the folder again, and return the paths that have changed since `begin`.

        For a folder that is slow to list, it returns none and leaves the comparison for later,
        unless `even_if_slow` is set.
        """
        self._end_outside()
        then = self._listing
        if not then:
            return []
        if then.seconds >= _QUICK_SECONDS and not even_if_slow:
            return []
        self._listing = None
        # With more time, so that it reaches every folder that the first listing did.
        now = Listing.of(self._folder, patience=1.3)
        self.saw_all = self.saw_all and then.is_whole and now.is_whole
        differences = then.differences(now)
        old_stamps = {path: stamp for path, stamp in differences if path not in self._ignored}
        for path, stamp in old_stamps.items():
            if path not in self._touched and not self._kept_version_matches(path, stamp):
                # It changed before we could copy it, so all that we have is its old stamp.
                self._before[path] = Version(stamp) if stamp else None
            self._touched.add(path)
        return sorted(old_stamps)

    def will_write(self, path: Path) -> None:
        """Keep what is at a path that is about to be written.

        That is the file, a link and what it leads to, or all that is in a folder.
        """
        for each in _all_at(path):
            self._keep_version(each, limit=MAX_COPIED_BYTES)
            self._touched.add(each)

    def may_write(self, texts: Sequence[str], here: Path) -> None:
        """Keep the files that a command or some code names, within a budget for the whole turn.

        Relative names start from `here`.
        """
        began = time.monotonic()
        named = (each for path in paths_named_in(texts, here) for each in _all_at(path))
        for path in islice(named, _MAX_NAMED):
            if self._guessing_seconds + time.monotonic() - began > _MAX_GUESSING_SECONDS:
                break
            self._keep_version(path, limit=MAX_GUESSED_BYTES)
        self._guessing_seconds += time.monotonic() - began
        for folder in project_folders_named_in(texts, here):
            if folder not in self._listings_outside:
                self._listings_outside[folder] = Listing.of(folder, _PATIENCE_OUTSIDE)

    def conclude(self) -> FileChanges:
        """End the watch, and return the changes to files that are the turn's work."""
        self.end(even_if_slow=True)
        changes = []
        for path, before in sorted(self._before.items()):
            after = Version.of(path)
            was_listed = path.is_relative_to(self._folder) and self.saw_all
            # If the listings cover a path and no call was seen to change it, the user did that
            # between the calls. Where they do not cover it, we cannot tell.
            may_be_its_work = path in self._touched or not was_listed
            if path not in self._ignored and may_be_its_work and not are_alike(before, after):
                changes.append(PathChange(path, before, after))
        for version in self._before.values():
            _drop_if_overwritten(version)
        kept = [version.content for version in self._before.values() if version]
        self._before = {}
        return FileChanges(self._folder, changes, kept)  # It deletes the copies that it can spare.

    def _end_outside(self) -> None:
        """Take stock outside the folder once the calls have ended.

        All that is in a named folder which they made is new. A named path that they did not make
        is forgotten, since only the user could make it now.
        """
        absent = [path for path, version in self._before.items() if version is None]
        for path in absent:
            if path.is_relative_to(self._folder) or path in self._touched:
                continue
            if stamp_of(path) is None:
                del self._before[path]
                continue
            made = [path] if path.is_symlink() else list(_all_at(path))
            self._before |= {each: None for each in made if each not in self._before}
            self._touched.update(made)
        for folder, then in self._listings_outside.items():
            differences = then.differences(Listing.of(folder, 2 * _PATIENCE_OUTSIDE))
            self.unclaimed |= {path for path, _ in differences} - self._before.keys()
        self._listings_outside = {}

    def _kept_version_matches(self, path: Path, stamp: object) -> bool:
        """Whether we have recorded the path with this stamp, where None means that it is absent."""
        if path not in self._before:
            return False
        version = self._before[path]
        return (version.stamp if version else None) == stamp

    def _keep_version(self, path: Path, limit: int) -> None:
        """Record what a path holds now as its state before the turn, with a copy if it is a file.

        Past `limit` bytes of copies in this turn, the file is only hard-linked.
        """
        is_too_late = path in self._touched or self._has_changed_since_listing(path)
        if is_too_late or self._is_kept_already(path):
            return
        with suppress(OSError):
            version = Version.of(path)
            self._before[path] = version
            if version and version.is_file:
                version.content.copy = self._copy_of(path, version.stamp.size, limit)

    def _is_kept_already(self, path: Path) -> bool:
        """Whether we hold what the path holds now. For a file, that takes a real copy."""
        if not self._kept_version_matches(path, stamp_of(path)):
            return False
        return not _lacks_a_copy(self._before[path])

    def _has_changed_since_listing(self, path: Path) -> bool:
        """Whether a path has changed since the folder was listed, before the call began."""
        siblings = self._listing.folders.get(str(path.parent)) if self._listing else None
        return siblings is not None and siblings.get(path.name) != stamp_of(path)

    def _copy_of(self, path: Path, size: int, limit: int) -> Path:
        """Copy a file, or only hard-link it if the turn's copies would pass `limit` bytes."""
        if self._copied_bytes + size > limit:
            return self._copies.link(path)
        self._copied_bytes += size
        return self._copies.copy(path)


def _lacks_a_copy(version: Version | None) -> bool:
    """Whether a file has no real copy. A hard link does not count: a write changes that too."""
    if not (version and version.is_file):
        return False
    return version.content.copy is None or _is_a_link_to(version)


def _is_a_link_to(version: Version) -> bool:
    """Whether the version's copy is only a hard link to the original file."""
    stamp = stamp_of(version.content.copy) if version.content.copy else None
    return stamp is not None and stamp.inode == version.stamp.inode


def _drop_if_overwritten(version: Version | None) -> None:
    """Delete a hard-linked copy if its file was written to, since the old bytes are then gone."""
    copy = version.content.copy if version else None
    if version and copy and _is_a_link_to(version):
        now = stamp_of(copy)
        if not now or now.identity != version.stamp.identity:
            copy.unlink()


def _real(path: Path) -> Path:
    """Resolve the links in a path's folders, so that a file has one name. A link stays itself."""
    return Path(os.path.realpath(path.parent), path.name)


def _all_at(path: Path) -> Iterator[Path]:
    """Yield the path, and then a link's target or everything under a folder."""
    path = _real(path)
    yield path
    stamp = stamp_of(path)
    if stamp and stat.S_ISLNK(stamp.mode):
        yield Path(os.path.realpath(path))
    elif stamp and stat.S_ISDIR(stamp.mode):
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = [each for each in subfolders if each not in PASSED_OVER]
            yield from (Path(folder, name) for name in [*subfolders, *names])

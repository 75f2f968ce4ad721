"""Notices the files that a turn changes, whatever program writes them, and keeps copies."""

import glob
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from ..turns.paths import read_path
from .files import FileChanges
from .listing import PASSED_OVER, Listing, stamp_of
from .versions import Copies, PathChange, Version, are_alike

MAX_COPIED_BYTES = 2**30
MAX_GUESSED_BYTES = 2**28  # For files that a call only names, and may well only read.
_MAX_GUESSING_SECONDS = 0.25
_QUICK_SECONDS = 0.02
_MAX_NAMED = 5000
_WORD = re.compile(r"""'([^'\n]*)'|"([^"\n]*)"|([^\s'"<>|;&=(),]+)""")


class FileWatch:
    """One turn's. It lists the folder around each call, or if that is slow, just twice."""

    def __init__(self, folder: Path, copies: Copies) -> None:
        self._folder = folder
        self._copies = copies
        self._before: dict[Path, Version | None] = {}  # By real path.
        self._touched: set[Path] = set()
        self._ignored: set[Path] = set()
        self._listing: Listing | None = None
        self._copied_bytes = 0
        self._guessing_seconds = 0.0
        self.saw_all = True

    def ignore(self, path: Path) -> None:
        """For a file that another program saves meanwhile."""
        self._ignored |= {_real(path), _real(path.with_name(f".~{path.name}"))}

    def begin(self) -> None:
        self._listing = self._listing or Listing.of(self._folder)

    def end(self, *, finally_: bool = False) -> list[Path]:
        """Returns the paths that have changed since `begin`."""
        then = self._listing
        if not then or not (finally_ or then.seconds < _QUICK_SECONDS):
            return []
        self._listing = None
        now = Listing.of(self._folder, patience=1.3)
        self.saw_all = self.saw_all and then.is_whole and now.is_whole
        changed = {path: was for path, was in then.differences(now) if path not in self._ignored}
        for path, stamp in changed.items():
            if path not in self._touched and not self._still_had(path, stamp):
                self._before[path] = Version(stamp) if stamp else None
            self._touched.add(path)
        return sorted(changed)

    def will_write(self, path: Path) -> None:
        """Keep what is there: the file, a link and what it leads to, or all that is in a folder."""
        for each in _all_at(path):
            self._keep(each, MAX_COPIED_BYTES)
            self._touched.add(each)

    def may_write(self, texts: Iterable[str], here: Path) -> None:
        """Keep the files that a command or some code names."""
        began = time.monotonic()
        named = (each for path in _named_in(texts, here) for each in _all_at(path))
        for path in islice(named, _MAX_NAMED):
            if self._guessing_seconds + time.monotonic() - began > _MAX_GUESSING_SECONDS:
                break
            self._keep(path, MAX_GUESSED_BYTES)
        self._guessing_seconds += time.monotonic() - began

    def conclude(self) -> FileChanges:
        self.end(finally_=True)
        changes = []
        for path, before in sorted(self._before.items()):
            after = Version.of(path)
            is_inside = path.is_relative_to(self._folder) and self.saw_all
            # A file that it only named may have been changed by the user, between its calls.
            may_be_its_work = path in self._touched or not is_inside
            if path not in self._ignored and may_be_its_work and not are_alike(before, after):
                changes.append(PathChange(path, before, after))
        for version in self._before.values():
            _drop_if_overwritten(version)
        kept = [each.content for each in self._before.values() if each]
        self._before = {}
        return FileChanges(self._folder, changes, kept)

    def _still_had(self, path: Path, stamp: object) -> bool:
        """Whether the version that we have of a path was still there when the call began."""
        known = self._before.get(path)
        return path in self._before and (known.stamp if known else None) == stamp

    def _keep(self, path: Path, limit: int) -> None:
        known = self._before.get(path)
        is_current = self._still_had(path, stamp_of(path))
        if path in self._touched or (is_current and not _lacks_a_copy(known)):
            return
        if self._has_changed_unseen(path):
            return
        with suppress(OSError):
            version = self._before[path] = Version.of(path)
            if version and version.is_file:
                version.content.copy = self._copy_of(path, version.stamp.size, limit)

    def _has_changed_unseen(self, path: Path) -> bool:
        """Then a copy would not be of what it held before. The listing's stamp stands for that."""
        siblings = self._listing.folders.get(str(path.parent)) if self._listing else None
        return siblings is not None and siblings.get(path.name) != stamp_of(path)

    def _copy_of(self, path: Path, size: int, limit: int) -> Path:
        if self._copied_bytes + size > limit:
            return self._copies.link(path)
        self._copied_bytes += size
        return self._copies.copy(path)


def _lacks_a_copy(version: Version | None) -> bool:
    """A link to the file is none: a write would change that too."""
    if not (version and version.is_file):
        return False
    return version.content.copy is None or _is_a_link_to(version)


def _is_a_link_to(version: Version) -> bool:
    stamp = stamp_of(version.content.copy) if version.content.copy else None
    return stamp is not None and stamp.inode == version.stamp.inode


def _drop_if_overwritten(version: Version | None) -> None:
    if version and (copy := version.content.copy) and _is_a_link_to(version):
        now = stamp_of(copy)
        if not now or now.content != version.stamp.content:
            copy.unlink()


def _real(path: Path) -> Path:
    """One name for a thing, however it was reached. A link stays itself."""
    return Path(os.path.realpath(path.parent), path.name)


def _all_at(path: Path) -> Iterator[Path]:
    path = _real(path)
    yield path
    stamp = stamp_of(path)
    if stamp and stat.S_ISLNK(stamp.mode):
        yield Path(os.path.realpath(path))
    elif stamp and stat.S_ISDIR(stamp.mode):
        for folder, subfolders, names in os.walk(path):
            subfolders[:] = [each for each in subfolders if each not in PASSED_OVER]
            yield from (Path(folder, name) for name in [*subfolders, *names])


def _named_in(texts: Iterable[str], here: Path) -> Iterator[Path]:
    """Paths and patterns, standing alone or as the words of a command or a query."""
    words: dict[str, None] = {}
    for text in texts:
        words[text] = None
        words |= dict.fromkeys("".join(groups) for groups in _WORD.findall(text))
    for word in words:
        if not word.strip("./~") or len(word) > 255 or "\0" in word:
            continue
        path = read_path(word, here)
        if glob.has_magic(word) and path.is_relative_to(here):
            yield from map(Path, glob.iglob(os.path.join(glob.escape(str(here)), word)))  # noqa: PTH118, PTH207
        if (stamp := stamp_of(path)) and (path.is_relative_to(here) or stat.S_ISREG(stamp.mode)):
            yield path

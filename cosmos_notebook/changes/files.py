"""What a turn did to files, links and folders, and the way back and forth.

A `PathChange` has a path's `Version` before the turn, after it and `now`, or None where nothing is
there. A version's `content` stands for a file's bytes, and knows where any `copy` of them is. It
`is_kept` while that copy exists, which has nothing to do with the fate KEPT.

To "move" is to undo or redo. A `Move` reports one path's `Fate`: MOVED, LOST (it cannot be
restored), FAILED (it can be tried again) or KEPT (the user has changed it since).
"""

import filecmp
import os
import shutil
import stat
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import psutil

from ..turns.paths import name_of
from .change import Change, Fate, Move, Side
from .databases import database_of_log, is_a_log, is_database_in_use
from .path_names import PathNames
from .summary import Deed
from .trash import Bin
from .versions import FileContent, PathChange, Version, are_alike

_STILL_OPEN = "it is still open in this kernel: close it"
_IN_USE = "a database in use: take the change back with SQL"


class FileChanges(Change):
    """All of one turn's changed paths.

    They move together, because after a rename one path holds what another needs. `kept` has the
    earlier content of every watched path, changed or not. Copies that are not needed are deleted.
    """

    def __init__(
        self, folder: Path, changes: list[PathChange], kept: Sequence[FileContent]
    ) -> None:
        self._folder = folder
        _join_versions_of_one_file(changes)
        changes, self._databases = _without_databases_in_use(changes)
        self._changes = changes
        self._names = PathNames(folder, changes)
        needed = {change.before.content for change in changes if change.before}
        _delete([content.copy for content in kept if content.copy and content not in needed])
        self._copies = [content.copy for content in needed if content.copy and content.is_kept]
        self.disk = sum(copy.stat().st_size for copy in self._copies)

    @property
    def names(self) -> list[str]:
        """The names of the changed paths, without folders that have a changed path in them."""
        paths = [*(each.path for each in self._names.leaves), *self._databases]
        return [name_of(each, self._folder) for each in paths]

    def deeds(self) -> Iterator[Deed]:
        yield from (Deed("wrote", self._names.label(each)) for each in self._databases)
        yield from self._names.deeds()

    def trash_replaced(self, trash: Bin) -> None:
        """Copy to the trash what each file held before the turn, if it now holds something else."""
        for change in self._changes:
            if not (change.before and change.before.is_file):
                continue
            copy = change.before.content.copy
            if copy and copy.exists() and not _holds_the_same(change.path, copy):
                trash.take_copy(change.path, content=copy)

    def release(self) -> None:
        _delete(self._copies)

    def move(self, to: Side, trash: Bin) -> list[Move]:
        """Move each path that is not yet on side `to`, unless it is in use or was changed since."""
        moves = self._planned_moves(to)
        _Mover(moves, to, trash).move_all()
        # Databases that were written through a log never move, and an undo must say so.
        staying = self._databases if to == Side.BEFORE else []
        lost = [Move(self._names.label(path), Fate.LOST, _IN_USE) for path in staying]
        return [*lost, *self._names.summarise(moves)]

    def _planned_moves(self, to: Side) -> dict[PathChange, Move]:
        """Return a move for each path not yet on side `to`. MOVED means that it may go on."""
        for change in self._changes:
            if change.at(to) is None and not os.path.lexists(change.path):
                change.now = None  # The user has already removed what this move would.
        due = [change for change in self._changes if change.now is not change.at(to)]
        open_files = _open_for_writing() if due else set()
        moving = {change.path for change in due}
        moves = {}
        for change in due:
            move = Move(self._names.label(change.path), is_gone=change.at(to) is None)
            if is_database_in_use(change.path, open_files, moving):
                move = replace(move, fate=Fate.LOST, why=_IN_USE)
            elif not are_alike(Version.of(change.path), change.now):
                move = replace(move, fate=Fate.KEPT)
            elif str(change.path) in open_files:
                move = replace(move, fate=Fate.FAILED, why=_STILL_OPEN)
            moves[change] = move
        return moves


class _Mover:
    """Carries out one undo or redo of some paths, and writes any setback into `moves`.

    First all that is in the way goes out to the trash, and then what is wanted comes in. In that
    order, a renamed file can come back from the trash under its other name.
    """

    def __init__(self, moves: dict[PathChange, Move], to: Side, trash: Bin) -> None:
        self._moves = moves
        self._to = to
        self._trash = trash
        present = [each.now for each in self._still_moving() if each.now]
        wanted = [each.at(to) for each in self._still_moving()]
        # How many paths are to get each content, and how many are now hard links to each inode.
        self._paths_wanting = Counter(version.content for version in wanted if version)
        self._names_of_inode = Counter(version.stamp.inode for version in present)
        # The contents that are now at one path and are wanted at a path too.
        self._renamed = {version.content for version in present} & self._paths_wanting.keys()

    def move_all(self) -> None:
        for each in reversed(self._still_moving()):  # What is in a folder comes before the folder.
            self._attempt(self._take_out, each)
        for each in self._still_moving():
            self._attempt(self._bring_in, each)
        for each in reversed(self._still_moving()):  # Last, as a read-only folder takes no files.
            self._attempt(self._set_mode_of_folder, each)

    def _still_moving(self) -> list[PathChange]:
        """Return the changes that nothing has stopped so far."""
        return [each for each, move in self._moves.items() if move.fate == Fate.MOVED]

    def _attempt(self, step: Callable[[PathChange], None], change: PathChange) -> None:
        """Take one step for a path. An OSError marks that path as failed, and the rest go on."""
        try:
            step(change)
        except OSError as error:
            self._set_fate(change, Fate.FAILED, error.strerror or type(error).__name__)

    def _set_fate(self, change: PathChange, fate: Fate, why: str = "") -> None:
        self._moves[change] = replace(self._moves[change], fate=fate, why=why)

    def _can_restore(self, version: Version | None) -> bool:
        """Whether a version can be made again.

        A file needs a copy, or its bytes at another path.
        """
        if version is None or version.is_folder or version.link:
            return True
        return version.content.is_kept or version.content in self._renamed

    def _take_out(self, change: PathChange) -> None:
        """Clear a path for the version that is wanted, keeping what was there in the trash.

        If that version cannot be restored, the path is left as it is, unless another path needs its
        file.
        """
        now = change.now
        wanted = change.at(self._to)
        is_needed_elsewhere = now is not None and now.content in self._renamed
        if not self._can_restore(wanted):
            self._set_fate(change, Fate.LOST, "there is no copy")
            if not is_needed_elsewhere:
                return
        if now is None:
            return
        if now.is_folder:
            if not (wanted and wanted.is_folder):
                self._remove_folder_if_empty(change)
        elif now.is_file and wanted and wanted.is_file and not is_needed_elsewhere:
            # It stays, to be overwritten, so that it keeps its owner and its hard links.
            now.content.copy = self._trash.take_copy(change.path)
        else:
            self._remove_to_trash(change, now)

    def _remove_folder_if_empty(self, change: PathChange) -> None:
        if any(change.path.iterdir()):
            self._set_fate(change, Fate.KEPT)  # It holds something that is not moving.
        else:
            change.path.rmdir()
            change.now = None

    def _remove_to_trash(self, change: PathChange, now: Version) -> None:
        """Take the file or link that is `now` at a path to the trash, which then has its copy."""
        if now.is_file and self._names_of_inode[now.stamp.inode] > 1:
            # If it were moved, overwriting its other hard link would still change it in the trash.
            now.content.copy = self._trash.take_copy(change.path)
            change.path.unlink()
        else:
            now.content.copy = self._trash.take(change.path)
        change.now = None

    def _bring_in(self, change: PathChange) -> None:
        """Make the wanted link, folder or file at a path that `_take_out` has dealt with."""
        path = change.path
        if wanted := change.at(self._to):
            path.parent.mkdir(parents=True, exist_ok=True)
            if wanted.link:
                path.symlink_to(wanted.link)
            elif wanted.is_folder:
                path.mkdir(exist_ok=True)
                path.chmod(stat.S_IMODE(wanted.stamp.mode) | stat.S_IRWXU)  # Until it is filled.
            else:
                self._write(change, wanted)
        change.now = wanted

    def _set_mode_of_folder(self, change: PathChange) -> None:
        if change.now and change.now.is_folder:
            change.path.chmod(stat.S_IMODE(change.now.stamp.mode))

    def _write(self, change: PathChange, version: Version) -> None:
        """Give a path a version's bytes, mode and time. A renamed file is moved, and not copied."""
        path = change.path
        copy = version.content.copy
        if copy is None:  # It was renamed, and `_take_out` failed at its other path.
            raise OSError(0, "the file that it became could not be moved")
        is_the_only_taker = self._paths_wanting[version.content] == 1
        path_is_free = change.now is None
        if version.content in self._renamed and is_the_only_taker and path_is_free:
            shutil.move(copy, path)
        else:
            if change.now and change.now.stamp.mode != version.stamp.mode:
                path.chmod(0o600)  # The turn may have made it read-only.
            shutil.copyfile(copy, path)
        if version.is_file:  # It may instead be a link whose target is not known, or a pipe.
            path.chmod(stat.S_IMODE(version.stamp.mode))
            os.utime(path, ns=(version.stamp.modified, version.stamp.modified))


def _without_databases_in_use(changes: list[PathChange]) -> tuple[list[PathChange], list[Path]]:
    """Return the changes that can move, and the databases that were written through a log.

    Such a database cannot be restored as a file. The log and index files that lie beside a
    database are left out of both lists, unless the database was only renamed.
    """
    earlier = {change.before.content for change in changes if change.before}
    renamed = {each.path for each in changes if each.after and each.after.content in earlier}
    logs_and_indexes = set()
    written = set()
    for change in changes:
        database = database_of_log(change.path)  # It finds the database of an index too.
        if not database or database in renamed:
            continue
        logs_and_indexes.add(change)
        # Merely reading a SQLite database makes an index and an empty log.
        has_bytes = any(version.stamp.size for version in (change.before, change.after) if version)
        if is_a_log(change.path) and has_bytes:
            written.add(database)
    movable = [
        each for each in changes if each not in logs_and_indexes and each.path not in written
    ]
    return movable, sorted(written)


def _join_versions_of_one_file(changes: list[PathChange]) -> None:
    """Make the versions that are the same file on disk share one `FileContent`, in place.

    A file that was renamed, or that has two names, then needs no copy for each.
    """
    earlier = _earlier_contents_by_file(changes)
    for change in changes:
        if change.before and not change.before.is_folder:
            change.before = replace(change.before, content=earlier[change.before.stamp.identity])
        if not change.after:
            continue
        content = earlier.get(change.after.stamp.identity)
        # A stamp can miss a quick rewrite, so the digests must agree too, where there was one.
        if content and content.digest in (None, change.after.content.digest):
            content.digest = change.after.content.digest
            change.after = replace(change.after, content=content)
            change.now = change.after


def _earlier_contents_by_file(changes: list[PathChange]) -> dict[tuple[int, ...], FileContent]:
    """Return one content for each file from before the turn, by its stamp's identity.

    Where several paths were the same file, a content that has a copy is preferred.
    """
    contents: dict[tuple[int, ...], FileContent] = {}
    for change in changes:
        if change.before and not change.before.is_folder:
            identity = change.before.stamp.identity
            chosen = contents.get(identity)
            if not (chosen and chosen.is_kept):
                contents[identity] = change.before.content
    return contents


def _holds_the_same(path: Path, copy: Path) -> bool:
    return path.is_file() and filecmp.cmp(path, copy, shallow=False)


def _open_for_writing() -> set[str]:
    """Return the paths that this process has open for writing.

    Those cannot be moved: what is written through the handle later would undo our work, or be lost.
    """
    with suppress(psutil.Error):
        return {f.path for f in psutil.Process().open_files() if getattr(f, "mode", "w") != "r"}
    return set()


def _delete(copies: Sequence[Path]) -> None:
    for each in copies:
        with suppress(OSError):
            each.unlink()

"""Names changed paths as a person would: a folder that came or went stands for what is in it.

A `PathChange` has a path's version `before` and `after` the turn, or None where nothing was there.
A `Deed` is a phrase for the turn's footer. A `Move` reports how one thing fared in an undo or redo.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ..text import count
from ..turns.paths import name_of
from .change import Fate, Move
from .summary import Deed
from .versions import FileContent, PathChange


class PathNames:
    """Words for a turn's changed paths, which must be given sorted by path.

    A "leaf" is a changed path with no changed path directly in it. Leaves are grouped under a
    "top": the outermost folder above them that was made or deleted, or else the leaf itself.
    """

    def __init__(self, folder: Path, changes: Sequence[PathChange]) -> None:
        self._folder = folder
        parents = {each.path.parent for each in changes}
        # A folder with a changed path in it is left out, since naming that path implies it.
        self.leaves = [each for each in changes if each.path not in parents]
        folders = {each.path: each for each in changes if _is_a_made_or_deleted_folder(each)}
        self._groups: dict[PathChange, list[PathChange]] = {}  # The leaves, by their top.
        for leaf in self.leaves:
            outermost_first = reversed(leaf.path.parents)
            tops = (folders[above] for above in outermost_first if above in folders)
            self._groups.setdefault(next(tops, leaf), []).append(leaf)

    def label(self, path: Path) -> str:
        return f"`{name_of(path, self._folder)}`"

    def deeds(self) -> Iterator[Deed]:
        """Yield what the footer says of each group. A rename is one deed, and not two."""
        renamed = self._renamed()
        new_names = set(renamed.values())
        for top, leaves in self._groups.items():
            if top in renamed:
                yield Deed("moved", f"{self.label(top.path)} to {self.label(renamed[top].path)}")
            elif top in new_names:
                continue  # It is reported with the path that it was moved from.
            elif len(leaves) > 1:
                yield Deed("wrote" if top.after else "deleted", self._folder_label(top, leaves))
            else:
                yield Deed(_verb_for(leaves[0]), self.label(leaves[0].path))

    def summarise(self, moves: Mapping[PathChange, Move]) -> Iterator[Move]:
        """Yield the moves to report for an undo or a redo, with a folder in place of its files.

        A folder that is not a leaf is reported by itself only if it was not undone or redone.
        """
        for top, leaves in self._groups.items():
            yield from self._summarise_group(top, leaves, moves)
        folders = moves.keys() - set(self.leaves)
        for change, move in moves.items():
            if change in folders and move.fate != Fate.MOVED:
                yield move

    def _summarise_group(
        self, top: PathChange, leaves: list[PathChange], moves: Mapping[PathChange, Move]
    ) -> Iterator[Move]:
        """Yield a group's moves, with one move for the folder in place of several that fared alike.

        That one stands for all the leaves if all had one result, and else for those that were
        undone or redone, whose fate is MOVED.
        """
        attempted = [leaf for leaf in leaves if leaf in moves]
        results = {(moves[leaf].fate, moves[leaf].why) for leaf in attempted}
        if attempted == leaves and len(results) == 1:
            alike = attempted
        else:
            alike = [leaf for leaf in attempted if moves[leaf].fate == Fate.MOVED]
        covered_by_folder: set[PathChange] = set()
        if len(alike) > 1:
            move = moves[alike[0]]
            folder_fared_alike = top not in moves or moves[top].fate == move.fate
            label = self._folder_label if folder_fared_alike else self._files_label
            yield replace(move, what=label(top, alike))
            covered_by_folder = set(alike)
        yield from (moves[leaf] for leaf in attempted if leaf not in covered_by_folder)

    def _folder_label(self, top: PathChange, leaves: Sequence[PathChange]) -> str:
        return f"`{name_of(top.path, self._folder)}/` ({_count_of_files(leaves)})"

    def _files_label(self, top: PathChange, leaves: Sequence[PathChange]) -> str:
        return f"{_count_of_files(leaves)} in `{name_of(top.path, self._folder)}/`"

    def _renamed(self) -> dict[PathChange, PathChange]:
        """Map each file or folder that has gone to a new one that holds just what it held."""
        new = {self._held_by(top): top for top in self._groups if not top.before}
        gone = {self._held_by(top): top for top in self._groups if not top.after}
        return {top: new[held] for held, top in gone.items() if held and held in new}

    def _held_by(self, top: PathChange) -> frozenset[tuple[Path, FileContent]]:
        """Return the files under a top that came or went, as relative paths with their contents."""
        files = set()
        for leaf in self._groups[top]:
            version = leaf.before or leaf.after
            if version and not version.is_folder:
                files.add((leaf.path.relative_to(top.path), version.content))
        return frozenset(files)


def _count_of_files(changes: Sequence[PathChange]) -> str:
    return count(sum(not _is_a_folder(each) for each in changes), "file")


def _is_a_folder(change: PathChange) -> bool:
    return all(each.is_folder for each in (change.before, change.after) if each)


def _is_a_made_or_deleted_folder(change: PathChange) -> bool:
    return _is_a_folder(change) and not (change.before and change.after)


def _verb_for(change: PathChange) -> str:
    if change.after and change.after.is_folder:
        return "changed" if change.before else "made"
    return "wrote" if change.after else "deleted"
